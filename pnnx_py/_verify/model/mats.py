"""Between a model's tensors and Mats, as a manifest says."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._errors import RunError
from ..._ir.schema import Array


def _groups(entry: Mapping[str, Any]) -> list[list[int]]:
    groups: list[list[int]] = entry["mat_axes"] or []
    return groups if entry.get("batch_axis") is None else [[entry["batch_axis"]], *groups]


def _axes_in_mat_order(entry: Mapping[str, Any], rank: int) -> list[int]:
    listed = [axis for group in _groups(entry) for axis in group]
    return [axis for axis in range(rank) if axis not in listed] + listed


def _mat_shape(entry: Mapping[str, Any], shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis] for axis in group) for group in _groups(entry)) or (1,)


def to_mat(entry: Mapping[str, Any], tensor: Array) -> Array:
    ordered = tensor.transpose(_axes_in_mat_order(entry, tensor.ndim))
    return ordered.reshape(_mat_shape(entry, tensor.shape)).astype(entry["dtype"])


def blobs_of(entry: Mapping[str, Any]) -> list[str]:
    """An input's or output's blob, and that of its count if its length depends on data."""
    return [entry["blob"], *([entry["count"]["blob"]] if entry.get("count") else [])]


def from_mats(entry: Mapping[str, Any], mats: Mapping[str, Array], shape: Sequence[int]) -> Array:
    """An output of this shape, but as long as its count says. A Mat cannot be empty, so at 0 it holds one filler."""
    if not (count := entry.get("count")):
        return from_mat(entry, mats[entry["blob"]], shape)
    axis, length = count["axis"], mats[count["blob"]]
    if length.size != 1 or not (length.item() >= 0 and length.item().is_integer()):
        raise RunError(f"{count['blob']} holds no count, but {np.array2string(length.ravel(), threshold=4)}")
    filled = from_mat(entry, mats[entry["blob"]], (*shape[:axis], max(int(length.item()), 1), *shape[axis + 1 :]))
    return filled if length.item() else filled.take([], axis)


def from_mat(entry: Mapping[str, Any], mat: Array, shape: Sequence[int]) -> Array:
    if entry["mat_axes"] is None:  # only the order of the elements is known
        if mat.size != math.prod(shape):
            raise RunError(f"{entry['blob']} has {mat.size} elements, not the {math.prod(shape)} of {list(shape)}")
        batch = entry["batch_axis"] if entry["batch_axis"] in range(len(shape)) else 0
        return np.moveaxis(mat.reshape(-1, *shape[:batch], *shape[batch + 1 :]), 0, batch).reshape(shape)
    if len(shape) != len(entry["shape"]) or mat.shape != _mat_shape(entry, shape):
        raise RunError(f"{entry['blob']} has the shape {list(mat.shape)}, which does not hold {list(shape)}")
    order = _axes_in_mat_order(entry, len(shape))
    return mat.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))
