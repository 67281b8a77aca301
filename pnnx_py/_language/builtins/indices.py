"""Indices: what can be found out about a tensor of positions."""

import itertools
from typing import Any

import numpy as np

from ..._ir.graph import Operand
from ..._ir.schema import Array
from ..._sizes.constraints import at_least, unify
from ..._sizes.dims import LARGEST_SIZE, Dim, Sym, minimum, product, respelled, substitute
from ..values import Builder
from .registry import building, define_function


@define_function
def runs(positions: Array, most: int) -> tuple[tuple[int, int], ...] | None:
    """The start and end of each stretch of consecutive positions, or None if there are more than `most`."""
    breaks = np.flatnonzero(np.diff(positions) != 1) + 1
    if len(breaks) >= most:
        return None
    spans = itertools.pairwise([0, *breaks, len(positions)])
    return tuple((int(positions[first]), int(positions[end - 1]) + 1) for first, end in spans)


def keeps_order(x: Operand) -> bool:
    """Whether it is its producer's input in another shape, or in the same."""
    move = x.producer
    if move is None or move.type not in ("Tensor.reshape", "Tensor.expand"):
        return False
    return move.type == "Tensor.reshape" or bool(product(move.operands[0].shape) == product(x.shape))


@define_function
def progression(x: Operand) -> tuple[Dim, Dim, int] | None:
    """The start, end and step of positions that are cut from an open range, as exporters write a slice's."""
    while x.producer and keeps_order(x):
        x = x.producer.operands[0]
    if (source := x.producer) and source.type == "Tensor.slice":
        whole = source.operands[0].producer
        cut = source.params["start"], source.params["end"], source.params["step"]
        return cut if whole and whole.type == "torch.arange" else None
    return (0, x.shape[0], 1) if source and source.type == "torch.arange" else None


@define_function
def adjoining_ends(parts: tuple[Operand, ...], x: Operand, axis: int, start: Dim) -> tuple[Dim, ...]:
    """Where each of the first parts ends, for as long as they are slices of `x` that follow on from `start`."""
    ends = [start]
    for cut in (part.producer for part in parts):
        if not (cut and cut.type == "Tensor.slice" and cut.inputs == (x,)):
            break
        if (cut.params["dim"], cut.params["start"], cut.params["step"]) != (axis, ends[-1], 1):
            break
        ends.append(cut.params["end"])
    return tuple(ends[1:])


@define_function
def running_sums(sizes: tuple[Dim, ...]) -> tuple[Dim, ...]:
    """The sum of the first size, of the first two, and so on."""
    return tuple(itertools.accumulate(sizes))


@building
def coordinates(builder: Builder, points: Operand) -> tuple[Operand, ...]:
    """The entries along the last axis, each `unexpanded`. Exporters broadcast them, and then join them."""
    source, last = points.producer, points.rank - 1
    count: Any = points.shape[last]
    if source and source.type == "torch.cat" and source.params["dim"] == last and len(source.inputs) == count:
        columns = source.operands
    elif count == 1:
        columns = [points]
    else:
        columns = [builder.graph.add("Tensor.slice", points, dim=last, start=n, end=n + 1) for n in range(count)]
    small = [unexpanded(builder, column) for column in columns]
    return tuple(builder.graph.add("Tensor.reshape", x, shape=x.shape[:last]) for x in small)


@building
def unexpanded(builder: Builder, x: Operand) -> Any:
    """A tensor of the same rank that broadcasts to `x`, and is as small as can be seen."""
    graph, source = builder.graph, x.producer
    if (array := x.value) is not None:
        for axis in range(array.ndim if array.size else 0):
            if (array == (first := array.take([0], axis))).all():
                array = first
        return graph.constant(array, x.dtype)
    if source and source.type == "Tensor.expand":
        inner = unexpanded(builder, source.operands[0])
        return graph.add("Tensor.reshape", inner, shape=(1,) * (x.rank - inner.rank) + inner.shape)
    if source and source.type == "Tensor.reshape":
        whole = source.operands[0]
        if [size for size in whole.shape if size != 1] == [size for size in x.shape if size != 1]:
            inner = unexpanded(builder, whole)
            sizes = (new for new, old in zip(inner.shape, whole.shape) if old != 1)
            shape = tuple([1 if size == 1 else next(sizes) for size in x.shape])
            return x if shape == x.shape else graph.add("Tensor.reshape", inner, shape=shape)
    return x


@define_function
def cropped(end: Any) -> Any:
    """`c`, where a slice ends at `-c`, or at the largest integer if `c` is 0. tf2onnx undoes an open padding so."""
    if not isinstance(end, Sym) or end.denominator != 1:
        return None
    whole: Any = sum(round(f / LARGEST_SIZE) * (Sym({m: 1}) if m else 1) for m, f in end.terms.items())
    crop = whole * LARGEST_SIZE - end
    if not isinstance(whole, Sym) or np.any(substitute(crop, end.symbols[0].scope.points) < 0):
        return None
    # The crop may come multiplied by `min(crop, 1)`.
    simple = respelled(crop, {atom: 1 for monomial in whole.terms for atom in monomial})
    if not np.any(substitute(simple - crop, end.symbols[0].scope.points)):
        crop = unify(crop, simple, "two forms of a crop")
    at_least(crop, 0, "a crop")
    unify(whole, 1 - minimum(crop, 1), "the mark of an empty crop")
    return crop


@define_function
def offsets(x: Operand, depth: int = 8) -> tuple[tuple[Operand | None, int, Any], ...]:
    """Each element as `(tensor, n, offset)`: the n-th element of that tensor plus a constant, or a constant alone."""
    if x.value is not None:
        return tuple((None, 0, value) for value in x.value.ravel().tolist())
    source = x.producer
    if source and depth and x.rank <= 1 and all(operand.dtype.kind == "i" for operand in source.operands):
        parts = [offsets(operand, depth - 1) for operand in source.operands]
        if source.type in ("Tensor.reshape", "Tensor.to", "torch.cat"):
            return tuple(itertools.chain(*parts))
        if source.type in ("torch.add", "torch.sub"):
            sign = 1 if source.type == "torch.add" else -1
            for moving, fixed in (parts, parts[::-1])[: 1 + (sign > 0)]:
                if len(moving) >= len(fixed) and all(tensor is None for tensor, _, _ in fixed):
                    return tuple((t, n, a + sign * b) for (t, n, a), (_, _, b) in zip(moving, itertools.cycle(fixed)))
    return tuple((x, n, 0) for n in range(int(product(x.shape))))
