"""Checks converted models against a sample, or prints their latencies on one thread.

python benchmarks/latency.py check|time SAMPLE.npz FOLDER...

An .onnx file in place of a folder runs on onnxruntime, with all its optimisations.
"""

import json
import sys
import time
from pathlib import Path

import ncnn
import numpy as np
import onnxruntime

TOLERANCE, LOADS, LEAST_ROUNDS, LEAST_SECONDS = 1e-2, 6, 7, 1


def as_mats(inputs: list[np.ndarray]) -> list[np.ndarray]:
    """Both converters drop a leading batch of 1, and take integers as int32."""
    samples = [x[0] if x.ndim > 1 and len(x) == 1 else x for x in inputs]
    return [np.ascontiguousarray(x, np.int32 if x.dtype.kind in "iu" else np.float32) for x in samples]


class Model:
    def __init__(self, folder: Path, inputs: list[np.ndarray]) -> None:
        self.net = ncnn.Net()
        self.net.opt.num_threads = 1
        self.net.load_param(str(folder / "model.ncnn.param"))
        self.net.load_model(str(folder / "model.ncnn.bin"))
        self.inputs = as_mats(inputs)

    def run(self, outputs: int) -> tuple[float, list[np.ndarray]]:
        extractor = self.net.create_extractor()
        for n, array in enumerate(self.inputs):
            extractor.input(f"in{n}", ncnn.Mat(array).clone())
        start = time.perf_counter()
        mats = [extractor.extract(f"out{n}")[1] for n in range(outputs)]
        return time.perf_counter() - start, [np.array(mat) for mat in mats]


class Session:
    def __init__(self, model: Path, inputs: list[np.ndarray]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(model, options)
        self.feeds = {port.name: array for port, array in zip(self.session.get_inputs(), inputs)}

    def run(self, _outputs: int) -> tuple[float, list[np.ndarray]]:
        start = time.perf_counter()
        results = self.session.run(None, self.feeds)
        return time.perf_counter() - start, results


def load(path: Path, inputs: list[np.ndarray]) -> Model | Session:
    return Model(path, inputs) if path.is_dir() else Session(path, inputs)


def rounds(models: list[Model | Session], outputs: int) -> np.ndarray:
    """Seconds by round and model, less the first round, which fills ncnn's pools."""
    seconds, end = [], time.perf_counter() + LEAST_SECONDS
    while len(seconds) <= LEAST_ROUNDS or time.perf_counter() < end:
        seconds.append([model.run(outputs)[0] for model in models])
    return np.array(seconds[1:])


def latencies(folders: list[Path], inputs: list[np.ndarray], outputs: int) -> np.ndarray:
    """A shared machine's speed changes by the moment, so a run is compared only with those of its own round.

    Where the weights land in memory matters too, so the models are loaded several times, in both orders.
    """
    steps = [1, -1] * (LOADS // 2)
    seconds = np.concat([rounds([load(f, inputs) for f in folders[::step]], outputs)[:, ::step] for step in steps])
    return np.median(seconds[:, 0]) * np.median(seconds / seconds[:, :1], axis=0)


def main() -> None:
    task, sample, folders = sys.argv[1], np.load(sys.argv[2]), list(map(Path, sys.argv[3:]))
    inputs, outputs = ([sample[name] for name in sample if name.startswith(start)] for start in ("in", "out"))
    if task == "time":
        print(json.dumps(latencies(folders, inputs, len(outputs)).tolist()))
        return
    for folder in folders:
        for got, want in zip(Model(folder, inputs).run(len(outputs))[1], outputs):
            if not np.abs(got.reshape(want.shape) - want).max() <= TOLERANCE * np.abs(want).max():
                sys.exit("the result is wrong")


if __name__ == "__main__":
    main()
