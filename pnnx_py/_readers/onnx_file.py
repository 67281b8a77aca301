"""Opening an ONNX file, and getting at its tensors."""

import math
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from .._errors import ModelError, listing
from .._ir.schema import Array

_IMPOSTORS = {
    b"version https://git-lfs": "it is a Git LFS pointer; fetch the real file with `git lfs pull`",
    b"PK\x03\x04": "it is a zip archive, such as a TorchScript file; export the model with torch.onnx.export",
}


def load_model(path: Path) -> onnx.ModelProto:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    why = next((why for start, why in _IMPOSTORS.items() if data.startswith(start)), None if data else "it is empty")
    try:
        model: onnx.ModelProto | None = None if why else onnx.ModelProto.FromString(data)
    except DecodeError:
        model = None
    if model is None or not model.HasField("graph"):
        raise ModelError(f"{path} is not an ONNX model: {why or 'it is truncated, damaged or of another format'}")
    return model


def dtype_of(code: int) -> np.dtype[np.generic]:
    try:
        return onnx.helper.tensor_dtype_to_np_dtype(code)
    except KeyError:
        raise ModelError(f"{code} is no ONNX element type") from None


def array_of(tensor: onnx.TensorProto, folder: Path | None) -> Array:
    try:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            return _external(tensor, folder)
        return onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise ModelError(f"the tensor {listing([tensor.name])} is damaged: {error}") from error


def _external(tensor: onnx.TensorProto, folder: Path | None) -> Array:
    """The file is mapped, not read, so a model may be larger than memory."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location, offset, dtype = entries.get("location", ""), int(entries.get("offset", 0)), dtype_of(tensor.data_type)
    if folder is None:
        raise ModelError(f"the model's weights are in {location!r}; give its path, or load it with its external data")
    if Path(location).is_absolute() or ".." in Path(location).parts:
        raise ModelError(f"the external data {location!r} lies outside the model's folder")
    path, size = folder / location, math.prod(tensor.dims) * dtype.itemsize
    if not path.is_file():
        raise ModelError(f"the external data file {path} is missing; keep it beside the model")
    if path.stat().st_size < offset + size:
        raise ModelError(f"the external data file {path} is truncated: {tensor.name!r} ends at byte {offset + size:,}")
    return (
        np.memmap(path, dtype, "r", offset, tuple(tensor.dims) or (1,)).reshape(tensor.dims)
        if size
        else np.empty(tensor.dims, dtype)
    )
