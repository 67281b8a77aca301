"""Operators that find positions by comparing elements. Among equals, the earlier one comes first."""

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import INT, Array, Descriptor
from .._ir.traits import Trait
from .._sizes.constraints import at_least
from .._sizes.dims import Dim
from . import spans
from .define import axis, define_operator, expect, resized


def _best(x: Operand, *, dim: int) -> Descriptor:
    at_least(x.shape[dim], 1, "the searched axis")
    return Descriptor(INT, resized(x.shape, dim, 1))


@define_operator("torch.argmax", _best, spell={"dim": axis}, traits=Trait.NONE, span=spans.within(0))
def argmax(input: Array, *, dim: int) -> Array:
    """The axis is kept."""
    return np.asarray(np.argmax(input, dim, keepdims=True))


def _top(x: Operand, *, k: Dim, dim: int, largest: bool) -> list[Descriptor]:
    at_least(x.shape[dim], at_least(k, 0, "k"), "the searched axis")
    return [Descriptor(dtype, resized(x.shape, dim, k)) for dtype in (x.dtype, INT)]


@define_operator("torch.topk", _top, spell={"dim": axis}, traits=Trait.LINEAR, span=lambda x, **_: [x, spans.POSITIONS])
def topk(input: Array, *, k: int, dim: int = -1, largest: bool = True) -> tuple[Array, Array]:
    keys = input if not largest else -input if input.dtype.kind == "f" else ~input
    positions = np.argsort(keys, dim, stable=True).take(np.arange(k), dim)
    return np.take_along_axis(input, positions, dim), positions


def _searched(rows: Operand, queries: Operand) -> Descriptor:
    expect(rows.rank == queries.rank == 2 and queries.shape[0] in (1, rows.shape[0]), "each row needs its queries")
    return Descriptor(INT, (rows.shape[0], queries.shape[1]))


@define_operator("torch.searchsorted", _searched, traits=Trait.STEP, span=spans.within(0))
def searchsorted(sorted_sequence: Array, input: Array) -> Array:
    """For each query, how many elements of its row are less."""
    queries = np.broadcast_to(input, (len(sorted_sequence), input.shape[1]))
    return np.stack(list(map(np.searchsorted, sorted_sequence, queries)))
