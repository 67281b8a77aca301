"""onnxruntime and ncnn, set up for comparing numbers."""

import importlib
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import RunError
from .._ir.schema import Array

_INEXACT = (
    "use_fp16_packed",
    "use_fp16_storage",
    "use_fp16_arithmetic",
    "use_bf16_storage",
    "use_winograd_convolution",
)
EXACT: Mapping[str, bool | int] = {**dict.fromkeys(_INEXACT, False), "num_threads": 1}
STORAGE = {
    "fp32": (),
    "fp16": ("use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic"),
    "bf16": ("use_bf16_storage",),
}


def require(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise RunError(
            f"checking numbers needs {package}, from the `verify` extra: pip install onnxruntime ncnn pillow"
        ) from error


def run_onnx(
    model: bytes | Path, feeds: Mapping[str, Array], weights: Mapping[str, Array] | None = None
) -> list[Array]:
    """Feeds are cast to the types that the model declares. `weights` stand in for external initializers."""
    runtime = require("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.enable_cpu_mem_arena = False  # it would keep the memory of every tensor
    try:
        if values := [runtime.OrtValue.ortvalue_from_numpy(array) for array in (weights or {}).values()]:
            options.add_external_initializers(list(weights or {}), values)
        session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        floats = {"tensor(float16)": np.float16, "tensor(double)": np.float64}
        types = {value.name: floats.get(value.type) for value in session.get_inputs()}
        return list(session.run(None, {name: np.asarray(feed, types.get(name)) for name, feed in feeds.items()}))
    except Exception as error:  # onnxruntime's errors have no common base
        raise RunError(f"onnxruntime cannot run the model: {error}") from error


def run_ncnn(
    param: Path, weights: Path, feeds: Mapping[str, Array], blobs: Sequence[str], **options: bool
) -> list[Array]:
    """Feeds are float32 or int32, in the Mats' shapes."""
    net = load_ncnn(param, weights, options)
    with extractor_for(net, feeds) as extractor:
        return [np.array(extract(extractor, blob)) for blob in blobs]


def load_ncnn(param: Path, weights: Path, options: Mapping[str, bool]) -> Any:
    """A net that computes in fp32, unless `options` turn something on."""
    ncnn = require("ncnn")
    net = ncnn.Net()
    for name, value in {**EXACT, **options}.items():
        setattr(net.opt, name, value)
    if net.opt.use_vulkan_compute and not ncnn.get_gpu_count():
        raise RunError("ncnn finds no Vulkan device")
    if net.load_param(str(param)):
        raise RunError(f"ncnn cannot load {param.name}")
    if net.load_model(str(weights)):
        raise RunError(f"ncnn cannot load {weights.name}")
    return net


def extractor_for(net: Any, feeds: Mapping[str, Array]) -> Any:
    extractor, mat = net.create_extractor(), require("ncnn").Mat
    for name, feed in feeds.items():
        array = np.ascontiguousarray(feed)  # a Mat only borrows it
        extractor.input(name, mat(array).clone())
    return extractor


def extract(extractor: Any, blob: str) -> Any:
    status, mat = extractor.extract(blob)
    if status or mat.empty():
        raise RunError(f"ncnn cannot compute the blob {blob}")
    return mat


def run_ncnn_text(param: str, weights: bytes, feeds: Mapping[str, Array], blobs: Sequence[str]) -> list[Array]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "param").write_text(param)
        Path(folder, "bin").write_bytes(weights)
        return run_ncnn(Path(folder, "param"), Path(folder, "bin"), feeds, blobs)
