"""Prints where a converted model spends its time on one thread: by type of layer, and the slowest layers.

python benchmarks/layers.py MODEL.ncnn.param [--top N] [--sample FILE.npz]

The sample has an array for each input blob, such as in0, in the Mat's shape. Without one, the inputs are random and
have the sizes in the manifest, an open one being 64. It needs only ncnn and NumPy, so it runs on a board too.
"""

import argparse
import json
import math
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import ncnn
import numpy as np

OPEN_SIZE, ROUNDS, AS_STORED = 64, 10, 1


class Layer(NamedTuple):
    type: str
    name: str
    inputs: list[str]
    outputs: list[str]
    parameters: str


class Step(NamedTuple):
    layer: Layer
    cost: float
    shape: list[int]


def read_layers(param: Path) -> list[Layer]:
    layers = []
    for kind, name, inputs, outputs, *rest in map(str.split, param.read_text().splitlines()[2:]):
        middle, end = int(inputs), int(inputs) + int(outputs)
        layers.append(Layer(kind, name, rest[:middle], rest[middle:end], " ".join(rest[end:])))
    return layers


def running_order(layers: list[Layer]) -> list[Layer]:
    """ncnn ignores the order in the file. It works back from each output, through each layer's inputs in turn."""
    producers = {blob: layer for layer in layers for blob in layer.outputs}
    order, pending = {}, [producers[blob] for blob in sorted(producers, reverse=True) if blob.startswith("out")]
    while pending:
        missing = [producers[blob] for blob in pending[-1].inputs if producers[blob].name not in order]
        if missing:
            pending.append(missing[0])
        else:
            layer = pending.pop()
            order[layer.name] = layer
    return [layer for layer in order.values() if layer.type != "Input"]


def random_inputs(param: Path) -> dict[str, np.ndarray]:
    random, inputs = np.random.default_rng(0), {}
    for port in json.loads(param.with_suffix(".json").read_text())["inputs"]:
        sizes = [size if isinstance(size, int) else OPEN_SIZE for size in port["shape"]]
        shape = [math.prod(sizes[axis] for axis in axes) for axes in port["mat_axes"]] or [1]
        values = random.standard_normal(shape) if port["dtype"] == "float32" else np.ones(shape)
        inputs[port["blob"]] = values.astype(port["dtype"])
    return inputs


def shape_of(mat: ncnn.Mat) -> list[int]:
    outer, *inner = {1: [mat.w], 2: [mat.h, mat.w], 3: [mat.c, mat.h, mat.w]}.get(
        mat.dims, [mat.c, mat.d, mat.h, mat.w]
    )
    return [outer * mat.elempack, *inner]


def profile(
    param: Path, inputs: dict[str, np.ndarray], rounds: int = ROUNDS, clock: Callable[[], float] = time.thread_time
) -> list[Step]:
    """Each layer's least cost, which includes repacking its inputs, in the order in which they run."""
    # From a pool of our own, ncnn hands out a blob without copying it.
    pool, net, order = ncnn.PoolAllocator(), ncnn.Net(), running_order(read_layers(param))
    net.opt.num_threads, net.opt.blob_allocator = 1, pool
    if net.load_param(str(param)) or net.load_model(str(param.with_suffix(".bin"))):
        raise SystemExit(f"ncnn cannot load {param}")
    steps: dict[str, Step] = {}
    for _ in range(rounds):
        with net.create_extractor() as extractor:
            for blob, array in inputs.items():
                extractor.input(blob, ncnn.Mat(array).clone())
            for layer in order:
                mat, start = ncnn.Mat(), clock()
                status = extractor.extract(layer.outputs[0], mat, AS_STORED)
                step = Step(layer, clock() - start, shape_of(mat))
                if status:
                    raise SystemExit(f"{layer.name} fails with status {status}")
                steps[layer.name] = min(step, steps.get(layer.name, step), key=lambda step: step.cost)
                # A layer that works in place would copy a blob that we still hold.
                mat.release()
    net.clear()
    return list(steps.values())


def report(steps: list[Step], top: int) -> None:
    total, costs, counts = sum(step.cost for step in steps), Counter(), Counter(step.layer.type for step in steps)
    for step in steps:
        costs[step.layer.type] += step.cost
    print(f"{1000 * total:9.3f} ms in {len(steps)} layers")
    for kind, cost in costs.most_common(top):
        print(f"{1000 * cost:9.3f} ms {cost / total:4.0%}  {counts[kind]} {kind}")
    print()
    for layer, cost, shape in sorted(steps, key=lambda step: -step.cost)[:top]:
        print(f"{1000 * cost:9.3f} ms {cost / total:4.0%}  {layer.type} {layer.name} {shape} {layer.parameters}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("param", type=Path)
    parser.add_argument("--top", type=int, default=10)
    parser.add_argument("--sample", type=Path)
    options = parser.parse_args()
    inputs = dict(np.load(options.sample)) if options.sample else random_inputs(options.param)
    report(profile(options.param, inputs), options.top)


if __name__ == "__main__":
    main()
