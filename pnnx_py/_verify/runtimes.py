"""onnxruntime and ncnn, set up for comparing numbers."""

import importlib
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import RunError
from .._ir.schema import Array


def require(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise RunError(f"checking numbers needs {package}: pip install onnxruntime ncnn") from error


def run_onnx(model: bytes | Path, feeds: Mapping[str, Array]) -> list[Array]:
    """Feeds are cast to the types that the model declares."""
    runtime = require("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        floats = {"tensor(float16)": np.float16, "tensor(double)": np.float64}
        types = {value.name: floats.get(value.type) for value in session.get_inputs()}
        return list(session.run(None, {name: np.asarray(feed, types.get(name)) for name, feed in feeds.items()}))
    except Exception as error:  # onnxruntime's errors have no common base
        raise RunError(f"onnxruntime cannot run the model: {error}") from error


def run_ncnn(
    param: Path, weights: Path, feeds: Mapping[str, Array], blobs: Sequence[str], **options: bool
) -> list[Array]:
    """Computes in fp32, unless `options` turn something on. Feeds are float32 or int32, in the Mats' shapes."""
    ncnn = require("ncnn")
    net = ncnn.Net()
    net.opt.num_threads = 1
    exact = (
        "use_fp16_packed",
        "use_fp16_storage",
        "use_fp16_arithmetic",
        "use_bf16_storage",
        "use_winograd_convolution",
    )
    for name, value in (dict.fromkeys(exact, False) | options).items():
        setattr(net.opt, name, value)
    if net.load_param(str(param)) or net.load_model(str(weights)):
        raise RunError("ncnn cannot load the files")
    with net.create_extractor() as extractor:
        arrays = {name: np.ascontiguousarray(feed) for name, feed in feeds.items()}  # a Mat only borrows them
        for name, array in arrays.items():
            extractor.input(name, ncnn.Mat(array).clone())
        results = [extractor.extract(blob) for blob in blobs]
        if any(status or mat.empty() for status, mat in results):
            raise RunError("ncnn cannot run the model")
        return [np.array(mat) for _, mat in results]


def run_ncnn_text(param: str, weights: bytes, feeds: Mapping[str, Array], blobs: Sequence[str]) -> list[Array]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "param").write_text(param)
        Path(folder, "bin").write_bytes(weights)
        return run_ncnn(Path(folder, "param"), Path(folder, "bin"), feeds, blobs)
