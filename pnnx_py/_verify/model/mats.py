"""Between a model's tensors and Mats, as a manifest says."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._errors import RunError
from ..._ir.schema import Array
from ..._ncnn.manifest import counts_of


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
    """An input's or output's blob, and those of its counts."""
    return list(dict.fromkeys([entry["blob"], *(count["blob"] for count in counts_of(entry))]))


def from_mats(entry: Mapping[str, Any], mats: Mapping[str, Array], shape: Sequence[int]) -> Array:
    """An output of this shape, but as long as its count says. A Mat cannot be empty, so at 0 it holds one filler."""
    lengths = {count["axis"]: _length(count["blob"], mats[count["blob"]]) for count in counts_of(entry)}
    held = [max(lengths[axis], 1) if axis in lengths else size for axis, size in enumerate(shape)]
    filled = from_mat(entry, mats[entry["blob"]], held)
    return filled[(*(slice(lengths.get(axis)) for axis in range(filled.ndim)), ...)]


def _length(blob: str, count: Array) -> int:
    if count.size != 1 or not (count.item() >= 0 and count.item().is_integer()):
        raise RunError(f"{blob} holds no count, but {np.array2string(count.ravel(), threshold=4)}")
    return int(count.item())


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
