"""Opening an ONNX file, and getting at its tensors."""

import contextlib
import math
import os
import re
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ... import _limits
from ..._errors import ModelError, listing
from ..._ir.schema import Array
from ..._ir.storage import MAPPED_FROM, store
from .wire import parse_in_place

_LFS = b"version https://git-lfs"
_IMPOSTORS = {
    _LFS: "it is a Git LFS pointer; fetch the real file with `git lfs pull`",
    b"PK\x03\x04": "it is a zip archive, but neither TorchScript nor a .pt2 file; unpack it, if it holds a model",
    b"<": "it is a web page; download the raw file instead",
    b"7767517": "it is a .param file, which cannot be verified or cut; give the ONNX model for that. "
    "pnnx's graph can be converted whole, under a name that ends in .param",
}


def load_model(path: Path, *, in_place: bool = False) -> onnx.ModelProto:
    """`in_place` leaves large weights in the file, where only `array_of` finds them."""
    try:
        large = in_place and path.stat().st_size >= MAPPED_FROM
        data = store.bytes_of(path).data if large else memoryview(path.read_bytes())
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    why = next((why for start, why in _IMPOSTORS.items() if data[: len(start)] == start), "") if data else "it is empty"
    if not why:
        with contextlib.suppress(DecodeError):
            model: onnx.ModelProto = parse_in_place(data) if large else onnx.ModelProto.FromString(data)
            if model.HasField("graph"):
                return model
    raise ModelError(f"{path} is not an ONNX model: {why or 'it is truncated, damaged or of another format'}")


def dtype_of(code: int) -> np.dtype[np.generic]:
    try:
        return onnx.helper.tensor_dtype_to_np_dtype(code)
    except KeyError:
        raise ModelError(f"{code} is no ONNX element type") from None


def array_of(tensor: onnx.TensorProto, model_path: Path | None) -> Array:
    try:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            return _external(tensor, model_path)
        return onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise ModelError(f"the tensor {listing([tensor.name])} is damaged: {error}") from error
    except OSError as error:
        raise ModelError(f"cannot read the external data of {listing([tensor.name])}: {error}") from error


def dense_array_of(sparse: onnx.SparseTensorProto, model_path: Path | None) -> Array:
    values, indices = array_of(sparse.values, model_path), array_of(sparse.indices, model_path)
    _limits.check(math.prod(sparse.dims) * values.itemsize, _limits.CONSTANT_BYTES, "bytes in a sparse tensor")
    try:
        dense = np.zeros(sparse.dims, values.dtype)
        np.put(dense, np.ravel_multi_index(indices.T, dense.shape) if indices.ndim == 2 else indices, values)
    except (ValueError, TypeError, IndexError) as error:
        raise ModelError(f"the sparse tensor {listing([sparse.values.name])} is damaged: {error}") from error
    return dense


def _external(tensor: onnx.TensorProto, model_path: Path | None) -> Array:
    """The file is mapped, not read, so a model may be larger than memory."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    path, offset = _data_file(entries.get("location", ""), model_path), int(entries.get("offset", 0))
    dtype, whole = dtype_of(tensor.data_type), store.bytes_of(path)
    if whole[: len(_LFS)].tobytes() == _LFS:
        raise ModelError(f"the external data file {path} holds no weights: {_IMPOSTORS[_LFS]}")
    size = int(entries.get("length", 0)) or math.ceil(math.prod(tensor.dims) * _bits(dtype) / 8)
    data = whole[offset : offset + size]
    if len(data) < size or offset < 0:
        raise ModelError(f"the external data file {path} is truncated: {tensor.name!r} ends at byte {offset + size:,}")
    if _bits(dtype) < 8:
        packed = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data.tobytes())
        return onnx.numpy_helper.to_array(packed)
    return data.view(dtype).reshape(tensor.dims)


def _bits(dtype: np.dtype[np.generic]) -> int:
    narrow = re.match(r"(?:u?int|float)([246])(?!\d)", dtype.name)
    return int(narrow[1]) if narrow else 8 * dtype.itemsize


def _data_file(location: str, model_path: Path | None) -> Path:
    """A model must not copy other files into its weights. In a cache, links may lead as far as the model's does."""
    if model_path is None:
        raise ModelError(f"the model's weights are in {location!r}; give its path, or load it with its external data")
    if not location:
        return model_path
    path, root = model_path.parent / location, os.path.commonpath([model_path.parent.resolve(), model_path.resolve()])
    if ".." in Path(location).parts or not Path(os.path.realpath(path)).is_relative_to(root):
        raise ModelError(f"the external data {location!r} lies outside the model's folder; move it beside the model")
    if not path.is_file():
        raise ModelError(f"the external data file {path} is missing; keep it beside the model")
    return path
