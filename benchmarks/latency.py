"""Checks converted models against a sample, and prints their best latencies, taken in turns on one thread.

python benchmarks/latency.py SAMPLE.npz FOLDER...
"""

import json
import math
import sys
import time
from pathlib import Path

import ncnn
import numpy as np

TOLERANCE, LEAST_ROUNDS, LEAST_SECONDS = 1e-2, 7, 2


class Model:
    def __init__(self, folder: Path, inputs: list[np.ndarray]) -> None:
        self.net = ncnn.Net()
        self.net.opt.num_threads = 1
        self.net.load_param(str(folder / "model.ncnn.param"))
        self.net.load_model(str(folder / "model.ncnn.bin"))
        # Both converters drop a leading batch of 1, and take integers as int32.
        samples = [x[0] if x.ndim > 1 and len(x) == 1 else x for x in inputs]
        self.inputs = [np.ascontiguousarray(x, np.int32 if x.dtype.kind in "iu" else np.float32) for x in samples]

    def run(self, outputs: int) -> tuple[float, list[np.ndarray]]:
        extractor = self.net.create_extractor()
        for n, array in enumerate(self.inputs):
            extractor.input(f"in{n}", ncnn.Mat(array).clone())
        start = time.perf_counter()
        mats = [extractor.extract(f"out{n}")[1] for n in range(outputs)]
        return time.perf_counter() - start, [np.array(mat) for mat in mats]


def main() -> None:
    sample = np.load(sys.argv[1])
    inputs, outputs = ([sample[name] for name in sample if name.startswith(start)] for start in ("in", "out"))
    models = [Model(Path(folder), inputs) for folder in sys.argv[2:]]
    for model in models:
        for got, want in zip(model.run(len(outputs))[1], outputs):
            if not np.abs(got.reshape(want.shape) - want).max() <= TOLERANCE * np.abs(want).max():
                sys.exit("the result is wrong")
    best, rounds, end = [math.inf] * len(models), 0, time.perf_counter() + LEAST_SECONDS
    while (rounds := rounds + 1) <= LEAST_ROUNDS or time.perf_counter() < end:
        best = [min(seconds, model.run(len(outputs))[0]) for seconds, model in zip(best, models)]
    print(json.dumps(best))


if __name__ == "__main__":
    main()
