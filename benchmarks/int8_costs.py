"""Times layers in float and in int8 on one thread, and fits the table in pnnx_py/_quantise/costs.py.

python benchmarks/int8_costs.py

It needs only ncnn and NumPy, so it runs on a board too. Under an emulator, give `main` an instruction counter.
"""

import gc
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import ncnn
import numpy as np

Clock = Callable[[], float]
AS_STORED, MOST_PRODUCTS = 1, 3e7


class Case(NamedTuple):
    kind: str
    shape: tuple[int, ...]
    work: tuple[int, ...]  # products, inputs, outputs and weights
    in_float: list[str]  # each layer's type and parameters
    in_int8: list[str]


def convolution(kind: str, inputs: int, outputs: int, side: int, kernel: int, stride: int = 1, groups: int = 1) -> Case:
    weights, places = outputs * inputs // groups * kernel**2, (side // stride) ** 2
    layer = f"Convolution{'DepthWise' * (groups > 1)} 0={outputs} 1={kernel} 3={stride} 4={kernel // 2} 5=1"
    layer += f" 6={weights} 7={groups} 9=1"
    work = (weights * places, inputs * side**2, outputs * places, weights)
    return Case(kind, (inputs, side, side), work, [layer], [f"Quantize 0={inputs}", f"{layer} 8=1 31=64"])


def product(rows: int, inputs: int, outputs: int) -> Case:
    gemm = f"Gemm 3=1 5=1 6=1 8={outputs} 9={inputs} 10=4"
    in_float = gemm if rows > 1 else f"InnerProduct 0={outputs} 1=1 2={inputs * outputs}"
    work = (rows * inputs * outputs, rows * inputs, rows * outputs, inputs * outputs)
    return Case("product" if rows > 1 else "row", (rows, inputs), work, [in_float], [f"{gemm} 18=802"])


def cases() -> Iterator[Case]:
    widths = [
        (16, 16),
        (16, 96),
        (96, 24),
        (48, 48),
        (64, 64),
        (64, 256),
        (256, 64),
        (128, 128),
        (240, 240),
        (512, 512),
    ]
    for (inputs, outputs), side in itertools.product(widths, (6, 14, 28, 56)):
        yield convolution("pointwise", inputs, outputs, side, 1)
        yield convolution("3x3", inputs, outputs, side, 3)
        yield convolution("window", inputs, outputs, side, 3, 2)
    for outputs, kernel, side in itertools.product((16, 32, 64), (3, 7), (32, 112)):
        yield convolution("stem", 3, outputs, side, kernel, 2)
    for channels, side, (kernel, stride) in itertools.product((32, 240), (14, 56), ((3, 1), (3, 2), (5, 1))):
        yield convolution("depthwise", channels, channels, side, kernel, stride, channels)
    for channels, side, groups in itertools.product((128, 512), (14, 28), (2, 8, 32)):
        yield convolution("grouped", channels, channels, side, 3, 1, groups)
    for rows, (inputs, outputs) in itertools.product((1, 8, 40, 197), [*widths, (384, 1536), (120, 6625)]):
        yield product(rows, inputs, outputs)


def chosen_cases() -> Iterator[Case]:
    """Few are large, as an emulator is slow."""
    yield from (case for case in cases() if case.work[0] <= MOST_PRODUCTS)
    for channels, side in (64, 56), (128, 28), (256, 14), (512, 7):
        yield convolution("3x3", channels, channels, side, 3)


def cost(shape: tuple[int, ...], layers: list[str], weights: str, clock: Clock, rounds: int) -> float:
    """The ReLU gives the input the packing and the width that it has inside a model."""
    lines = [f"{len(layers) + 2} {len(layers) + 2}", "Input x 0 1 0"]
    for n, (kind, _, words) in enumerate(layer.partition(" ") for layer in ["ReLU", *layers]):
        lines.append(f"{kind} layer{n} 1 1 {n} {n + 1} {words}")
    pool, net, x, costs = ncnn.PoolAllocator(), ncnn.Net(), np.ones(shape, np.float32), []
    net.opt.num_threads, net.opt.blob_allocator = 1, pool
    if net.load_param_mem("\n".join(["7767517", *lines, ""])) or net.load_model(weights):
        raise SystemExit(f"ncnn cannot load {layers}")
    for _ in range(rounds):
        with net.create_extractor() as extractor:
            extractor.input("0", ncnn.Mat(x).clone())
            extractor.extract("1", type=AS_STORED)
            start = clock()
            extractor.extract(str(len(layers) + 1), type=AS_STORED)
            costs.append(clock() - start)
    net.clear()
    return min(costs)


def fitted(work: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Least relative squares, with no negative rate."""
    rates, kept = np.zeros(work.shape[1]), np.ones(work.shape[1], bool)
    while True:
        rates[kept] = np.linalg.lstsq(work[:, kept] / costs[:, None], np.ones(len(costs)), rcond=None)[0]
        if rates.min() >= 0:
            return rates
        kept[rates.argmin()], rates[rates.argmin()] = False, 0


def main(clock: Clock = time.thread_time_ns, rounds: int = 12) -> None:
    measured: dict[str, list[list[float]]] = {}
    gc.disable()
    with tempfile.NamedTemporaryFile() as zeros:
        zeros.truncate(1 << 26)
        for case in chosen_cases():
            costs = [cost(case.shape, layers, zeros.name, clock, rounds) for layers in (case.in_float, case.in_int8)]
            measured.setdefault(case.kind, []).append([*case.work, 1, *costs])
            print(
                f"{case.kind:10} {case.shape!s:16} {case.work[3]:8} weights: {costs[0]:9} to {costs[1]:9}", flush=True
            )
    for kind, rows in measured.items():
        work, costs = np.split(np.array(rows, float), [-2], axis=1)
        rates = [tuple(float(f"{rate:.3g}") for rate in fitted(work, column)) for column in costs.T]
        print(f'"{kind}": {tuple(rates)},')


if __name__ == "__main__":
    main()
