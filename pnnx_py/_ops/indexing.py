"""Operators that read or write at positions given by a tensor. Negative positions count from the end."""

from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import Array, Descriptor
from .._ir.traits import Trait
from .._sizes.constraints import at_least, broadcast
from .._sizes.dims import Dim, Shape, known_at_least
from . import spans
from .define import always, axis, define_operator, expect, resized

_SAME_VALUES, _LONGEST_CHAIN = ("Tensor.reshape", "Tensor.permute", "Tensor.expand", "Tensor.to"), 12


def _check_positions(index: Operand, size: Dim) -> None:
    expect(index.dtype.kind in "iu", f"indices must be integers, not {index.dtype}")
    if index.value is not None and index.value.dtype != object and index.value.size:
        needed = max(int(index.value.max()) + 1, -int(index.value.min()))
        expect(not known_at_least(needed - 1, size), f"an index is outside an axis of {size}")
        at_least(size, needed, "the axis")
    elif (last := _last_of_range(index)) is not None and not known_at_least(last, size):
        at_least(size, last + 1, "the axis")


def _last_of_range(index: Operand) -> Any:
    """The largest of positions that count up from a known start, such as `past + arange(n)`."""
    start = 0
    for _ in range(_LONGEST_CHAIN):
        if (source := index.producer) is None:
            break
        if source.type == "torch.arange":
            return start + source.params["end"] - 1
        index, *others = sorted(source.operands, key=lambda x: x.value is not None) or [index]
        constant = others[0].value if others else None
        amount = constant.item() if constant is not None and constant.size == 1 else None
        if source.type == "torch.add" and amount is not None:
            start += amount
        elif not (source.type in _SAME_VALUES or (source.type == "torch.mul" and amount == 1)):
            break
        if index.dtype.kind not in "iu":
            break
    return None


def _selected(x: Operand, index: Operand, *, dim: int) -> Descriptor:
    """Unlike PyTorch's, the index may have any rank, as in ONNX's Gather."""
    _check_positions(index, x.shape[dim])
    return Descriptor(x.dtype, x.shape[:dim] + index.shape + x.shape[dim + 1 :])


@define_operator(
    "torch.index_select", _selected, symbolic=True, spell={"dim": axis}, traits=Trait.MOVES, span=spans.first
)
def index_select(input: Array, index: Array, *, dim: int) -> Array:
    return np.asarray(np.take(input, index.astype(np.int64), dim), input.dtype)


@define_operator(
    "F.embedding", lambda ids, weight: _selected(weight, ids, dim=0), traits=Trait.NONE, span=lambda _, weight: weight
)
def embedding(input: Array, weight: Array) -> Array:
    """Here no position is negative."""
    return np.take(weight, input, 0)


def _addressed(x: Operand, index: Operand, dim: int) -> Shape:
    """Unlike PyTorch's, the index spans each of the other axes, or is broadcast along it."""
    _check_positions(index, x.shape[dim])
    expect(index.rank == x.rank, f"indices of rank {index.rank} cannot address data of rank {x.rank}")
    return broadcast(resized(x.shape, dim, 1), index.shape)


def _gathered(x: Operand, index: Operand, *, dim: int) -> Descriptor:
    return Descriptor(x.dtype, _addressed(x, index, dim))


@define_operator("torch.gather", _gathered, symbolic=True, spell={"dim": axis}, traits=Trait.MOVES, span=spans.first)
def gather(input: Array, index: Array, *, dim: int) -> Array:
    return np.take_along_axis(input, index.astype(np.int64), dim)


_COMBINERS: dict[str, Any] = {"sum": np.add, "prod": np.multiply, "amax": np.maximum, "amin": np.minimum}


def _scattered(x: Operand, index: Operand, src: Operand, *, dim: int, reduce: str | None) -> Descriptor:
    expect(reduce is None or reduce in _COMBINERS, f"there is no reduction {reduce!r}")
    broadcast(_addressed(x, index, dim), src.shape)
    return Descriptor(x.dtype, x.shape)


@define_operator(
    "torch.scatter",
    _scattered,
    symbolic=True,
    spell={"dim": axis},
    traits=Trait.LINEAR,
    of_nothing=lambda x, *_, **__: x,
)
def scatter(input: Array, index: Array, src: Array, *, dim: int, reduce: str | None = None) -> Array:
    """Without a reduction, the last write to a position stays."""
    result = np.array(input, np.result_type(input, src))
    positions = resized(np.indices(src.shape, sparse=True), dim, index.astype(np.int64))
    if reduce:
        _COMBINERS[reduce].at(result, positions, src)
    else:
        result[positions] = src
    return result


def _picked(x: Operand, columns: Operand, rows: Operand | None = None) -> Descriptor:
    shape = broadcast(columns.shape, rows.shape if rows else ())
    expect(x.rank == 3 and len(shape) == 2, "Tensor.pick takes [c, h, w] data, and positions of rank 2")
    expect(rows or x.shape[1] == 1, "Tensor.pick needs the rows")
    return Descriptor(x.dtype, (x.shape[0], *shape))


@define_operator(
    "Tensor.pick",
    _picked,
    exact=True,
    traits=Trait.MOVES | Trait.SAMPLES,
    span=spans.first_or_zero,
    of_nothing=always(0),
)
def pick(input: Array, columns: Array, rows: Array | None = None) -> Array:
    """`input[:, rows, columns]`, but zero outside the image, where negative positions are too."""
    _, height, width = input.shape
    x, y = np.broadcast_arrays(columns.astype(np.int64), 0 if rows is None else rows.astype(np.int64))
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    return np.where(inside, input[:, y * inside, x * inside], input.dtype.type(0))
