"""Operators that read at positions given by a tensor. Negative positions count from the end."""

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import Array, Descriptor
from .define import axis, define_operator, expect


def _selected(x: Operand, index: Operand, *, dim: int) -> Descriptor:
    """Unlike PyTorch's, the index may have any rank, as in ONNX's Gather."""
    size = x.shape[dim]
    if index.value is not None and index.value.dtype != object and index.value.size and isinstance(size, int):
        expect(-size <= index.value.min() and index.value.max() < size, f"an index is outside an axis of {size}")
    return Descriptor(x.dtype, x.shape[:dim] + index.shape + x.shape[dim + 1 :])


@define_operator("torch.index_select", _selected, symbolic=True, spell={"dim": axis})
def index_select(input: Array, index: Array, *, dim: int) -> Array:
    return np.asarray(np.take(input, index.astype(np.int64), dim), input.dtype)
