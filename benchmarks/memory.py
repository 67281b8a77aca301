"""Prints how much memory ncnn takes for each converted model, with its default options on one thread. Needs Linux.

python benchmarks/memory.py MODEL.ncnn.param... [--sample FILE.npz]

The inputs are those of layers.py. Each model gets a process, and the figures are the growth of its resident memory.
"""

import argparse
import multiprocessing
import os
import re
from pathlib import Path
from typing import NamedTuple

import ncnn
import numpy as np
from layers import random_inputs, read_layers

# ncnn's pools hand out any free block that is large enough, so they go on growing after the first run.
RUNS = 3


class Memory(NamedTuple):
    loaded: float
    peak: float


def resident(field: str) -> float:
    """In megabytes. Pages of ncnn's own code are left out, as all models share them."""
    status = dict(re.findall(r"(\w+):\s+(\d+) kB", Path("/proc/self/status").read_text()))
    return (int(status[field]) - int(status["RssFile"])) / 1024


def _measure(param: Path, inputs: dict[str, np.ndarray]) -> Memory:
    outputs = sorted(blob for layer in read_layers(param) for blob in layer.outputs if blob.startswith("out"))
    before, net = resident("VmRSS"), ncnn.Net()
    net.opt.num_threads = 1
    if net.load_param(str(param)) or net.load_model(str(param.with_suffix(".bin"))):
        raise RuntimeError(f"ncnn cannot load {param}")
    loaded = resident("VmRSS")
    for _ in range(RUNS):
        with net.create_extractor() as extractor:
            for blob, array in inputs.items():
                extractor.input(blob, ncnn.Mat(array).clone())
            if any(extractor.extract(blob)[0] for blob in outputs):
                raise RuntimeError(f"ncnn cannot run {param}")
    return Memory(loaded - before, resident("VmHWM") - before)


def measure(param: Path, inputs: dict[str, np.ndarray]) -> Memory:
    # Otherwise glibc keeps the holes that repacked weights leave, which add up to half, depending on their order.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = str(16 << 10)
    with multiprocessing.get_context("spawn").Pool(1) as process:
        return process.apply(_measure, (param, inputs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("params", type=Path, nargs="+")
    parser.add_argument("--sample", type=Path)
    options = parser.parse_args()
    print("| Model | .bin | Loaded | Peak |\n|---|--:|--:|--:|")
    for param in options.params:
        memory = measure(param, dict(np.load(options.sample)) if options.sample else random_inputs(param))
        sizes = param.with_suffix(".bin").stat().st_size / 2**20, *memory
        print(f"| {param} | {' | '.join(f'{size:.1f} MB' for size in sizes)} |", flush=True)


if __name__ == "__main__":
    main()
