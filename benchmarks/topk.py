"""The time and memory that ncnn needs for a converted TopK. Run `python benchmarks/topk.py` on Linux."""

import multiprocessing
import re
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import onnx.parser

import pnnx_py
from pnnx_py._verify.runtimes import load_ncnn, require

# Rows, k, n, and whether n is left open.
CASES = [
    (1, 300, 8_400, False),
    (1, 300, 24_000, False),
    (1, 300, 24_000, True),
    (1, 50, 150_000, False),
    (1_024, 20, 1_024, False),
    (1, 8_400, 8_400, False),
]


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(param: Path, weights: Path, shape: tuple[int, int], k: int) -> tuple[float, float]:
    """The least CPU time of a run in milliseconds, and how far loading and running raise the peak memory."""
    x = np.random.default_rng(0).random(shape, np.float32).squeeze()
    mat = require("ncnn").Mat(x).clone()
    before = megabytes("VmHWM")
    net = load_ncnn(param, weights, {})

    def run() -> np.ndarray:
        extractor = net.create_extractor()
        extractor.input("in0", mat)
        extractor.extract("out0")
        return np.array(extractor.extract("out1")[1])

    seconds = min(timeit.repeat(run, timer=time.process_time, repeat=50, number=1))
    memory = megabytes("VmHWM") - before
    np.testing.assert_array_equal(run(), np.argsort(-x, stable=True)[..., :k])
    return 1000 * seconds, memory


def main() -> None:
    print("| TopK | Layers | Time | Memory |\n|---|--:|--:|--:|")
    for rows, k, n, is_open in CASES:
        model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
            top (float[{rows},{"n" if is_open else n}] x) => (v, i) <int64[1] k = {{{k}}}> {{ v, i = TopK(x, k) }}""")
        conversion = pnnx_py.convert(model)
        # A fresh process has no freed memory that could hide the peak.
        with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
            param, weights, *_ = conversion.save(folder)
            milliseconds, memory = pool.apply(measure, (param, weights, (rows, n), k))
        name = f"{k:,} of {n:,}" + ", length open" * is_open + f", in {rows:,} rows" * (rows > 1)
        print(f"| {name} | {len(conversion.graph):,} | {milliseconds:.1f} ms | {memory:.0f} MB |")


if __name__ == "__main__":
    main()
