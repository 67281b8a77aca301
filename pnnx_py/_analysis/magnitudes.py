"""How large a tensor's elements are likely to be, as far as the graph alone shows.

A span is certain, and so mostly unbounded. This is an estimate: inputs and activations count as ordinary, of size 1,
until a constant or a long sum scales them. Only samples can tell more.
"""

import math
from functools import partial

import numpy as np

from .._ir.graph import Graph, Operand, Operator
from .._ir.precision import FP16_LEAST, FP16_MAX
from .._ir.storage import peak
from .._ir.traits import Span, Trait
from .._sizes.dims import bounds
from .dataflow import forward
from .ranges import span, transferred

ORDINARY = 1.0
AS_IF_INFINITE = 1e30  # what masks use for infinity
_SPREAD = 16  # Nearer to 1 than this is ordinary, so that rough factors do not pile up over a deep net.
_PEAK_OVER_MEAN = 4  # among weights


def magnitude(graph: Graph, x: Operand) -> float:
    """Of the largest finite elements."""
    known: dict[Operand, float] = graph.analyses.setdefault(magnitude, {})
    return known.get(x) or forward(x, known, _sources, partial(_estimated, graph))


def _sources(y: Operand) -> list[Operand]:
    return y.producer.operands if y.producer else []


def _estimated(graph: Graph, y: Operand, sizes: list[float]) -> float:
    if y.value is not None and y.value.dtype != object:
        return (y.value.size and peak(y.value)) or ORDINARY
    if y.dtype.kind != "f" or not (y.producer and sizes):
        return span(graph, y).peak if y.dtype.itemsize <= 2 else ORDINARY
    if Trait.MIXES in (traits := y.producer.traits):
        return _mixed(y.producer, sizes)
    if Trait.MOVES in traits:
        return max(sizes) if y.producer.schema and y.producer.schema.variadic else sizes[0]
    if not y.producer.params and all(size == ORDINARY for size in sizes):
        return ORDINARY
    certain = span(graph, y)
    if AS_IF_INFINITE <= certain.peak < math.inf and span(graph, y.producer.operands[0]).infinite:
        return certain.peak  # infinities that were clamped
    return _rounded(min(_unmixed(graph, y, y.producer, sizes), certain.peak))


def _mixed(operator: Operator, sizes: list[float]) -> float:
    """Trained weights keep activations ordinary, so only numbers that fp16 cannot hold are followed through them."""
    data, weights, *_ = [ORDINARY if size >= AS_IF_INFINITE else size for size in (*sizes, ORDINARY)]
    if Trait.COMPRESSES in operator.traits:
        data = ORDINARY
    if _fits(data) and _fits(weights):
        return ORDINARY
    result = data * _rounded(weights * max(math.sqrt(_least_terms(operator)) / _PEAK_OVER_MEAN, 1))
    return result if not _fits(result * _SPREAD) or not _fits(result) else ORDINARY


def _unmixed(graph: Graph, y: Operand, operator: Operator, sizes: list[float]) -> float:
    traits = operator.traits
    if Trait.ACCUMULATES in traits:
        terms, one_sign = _least_terms(operator), span(graph, y).low >= 0
        return sizes[0] * (terms if one_sign else math.sqrt(terms))
    if Trait.CANCELS in traits:
        return max(sizes)
    likely = [_within(span(graph, x), size) for x, size in zip(operator.operands, sizes)]
    if Trait.POLE in traits:
        likely[-1] = Span(sizes[-1], sizes[-1])
    with np.errstate(all="ignore"):
        result = float(transferred(y, likely).peak)
    return result if math.isfinite(result) else sizes[0]


def _within(certain: Span, size: float) -> Span:
    low, high = (min(max(end, certain.low), certain.high) for end in (-size, size))
    return Span(low, high)


def _least_terms(operator: Operator) -> float:
    return max(float(bounds(operator.terms)[0]), 1)


def _fits(size: float) -> bool:
    return FP16_LEAST <= size <= FP16_MAX


def _rounded(size: float) -> float:
    return ORDINARY if not size or 1 / _SPREAD <= size <= _SPREAD else size
