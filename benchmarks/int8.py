"""Prints what --int8 saves on a folder of ONNX files, as ratios to their plain conversions.

python benchmarks/int8.py FOLDER

The samples are random and there is no budget, so this shows the most that can be gained, and nothing of accuracy.
"""

import math
import statistics
import sys
import tempfile
from pathlib import Path

from compare import sample_inputs
from latency import latencies

import pnnx_py

TARGETS, SAMPLES = (None, "x86"), 4


def ratios_of(model: Path, scratch: Path) -> list[float]:
    """Latencies for each target, and then sizes."""
    samples = [sample_inputs(model, seed) for seed in range(SAMPLES)]
    shapes = {name: array.shape for name, array in samples[0].items()}
    variants = [{}, *({"int8": True, "samples": samples, "int8_budget": math.inf, "target": t} for t in TARGETS)]
    folders, sizes = [scratch / str(n) for n in range(len(variants))], []
    for folder, options in zip(folders, variants):
        conversion = pnnx_py.convert(model, input_shapes=shapes, **options)
        sizes.append(conversion.save(folder)[1].stat().st_size)
    seconds = latencies(folders, list(samples[0].values()), len(conversion.manifest["outputs"]))
    return [figure / figures[0] for figures in (seconds, sizes) for figure in figures[1:]]


def print_row(title: str, ratios: list[float]) -> None:
    print(f"| {title} | {' | '.join(f'{ratio:.2f}' for ratio in ratios)} |", flush=True)


def main() -> None:
    print("| Model | Latency | with `--target x86` | Size | with `--target x86` |\n|---|--:|--:|--:|--:|")
    rows = []
    for model in sorted(Path(sys.argv[1]).glob("*.onnx")):
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(ratios_of(model, Path(scratch)))
        print_row(model.stem, rows[-1])
    for title, average in {"Geometric mean": statistics.geometric_mean, "Median": statistics.median}.items():
        print_row(f"**{title}**", list(map(average, zip(*rows))))


if __name__ == "__main__":
    main()
