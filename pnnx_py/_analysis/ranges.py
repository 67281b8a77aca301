"""What is known of a tensor's values. Rules ask, to guard a layer only where it could go wrong.

Each answer is kept until the pass ends, as rewrites change no value. So all the questions of a pass take linear time.
"""

import math
from typing import Any

import numpy as np

from .._ir.graph import Graph, Operand, Operator
from .._ir.storage import extremes
from .._ir.traits import ANYTHING, Span, Trait
from .._sizes.dims import bounds
from .dataflow import forward

_WIDEST_WRAPPING = 2  # bytes of an integer type


def span(graph: Graph, x: Operand) -> Span:
    known: dict[Operand, Span] = graph.analyses.setdefault(span, {})
    return known.get(x) or forward(x, known, _sources, _span_from)


def transferred(y: Operand, inputs: list[Span]) -> Span:
    """The span of `y` if its producer's inputs had these."""
    source = y.producer
    if not (source and source.schema and source.schema.span):
        return ANYTHING
    result = source.schema.span(*inputs, **source.params)
    return result if isinstance(result, Span) else result[source.outputs.index(y)]


def _sources(y: Operand) -> list[Operand]:
    source = y.producer
    return source.operands if source and source.schema and source.schema.span else []


def _span_from(y: Operand, inputs: list[Span]) -> Span:
    if y.value is not None:
        return _of_constant(y)
    with np.errstate(all="ignore"):
        return _fitted(_computed(y, inputs), y.dtype) if y.descriptor else ANYTHING


def _computed(y: Operand, inputs: list[Span]) -> Span:
    if any(map(_tests_for_nan, y.readers)):
        return ANYTHING
    if y.producer and Trait.MIXES in y.producer.traits:
        return Span()
    spans = [result := transferred(y, inputs), *inputs]
    return Span(result.low, result.high, any(each.nan for each in spans), any(each.infinite for each in spans))


def _of_constant(x: Operand) -> Span:
    value: Any = x.value
    if not value.size:
        return _fitted(ANYTHING, x.dtype)
    if value.dtype == object:
        lows, highs = zip(*(bounds(size) if hasattr(size, "terms") else (size, size) for size in value.flat))
        low, high = float(min(lows)), float(max(highs))
    else:
        low, high = extremes(value)
    return _fitted(Span(low, high, math.isnan(low), math.isinf(low) or math.isinf(high)), x.dtype)


def _tests_for_nan(operator: Operator) -> bool:
    return operator.type == "torch.isnan" or (operator.type == "torch.eq" and len(set(operator.inputs)) == 1)


def _fitted(known: Span, dtype: np.dtype[Any]) -> Span:
    """Within what the type holds."""
    if dtype.kind == "b":
        return Span(0, 1)
    if dtype.kind in "iu":
        whole = Span(np.iinfo(dtype).min, np.iinfo(dtype).max)
        low, high = max(known.low, whole.low), min(known.high, whole.high)
        wraps = dtype.itemsize <= _WIDEST_WRAPPING and (low, high) != known[:2]
        return Span(float(low), float(high)) if low <= high and not wraps else whole
    if not known.low <= known.high:
        return ANYTHING
    return Span(float(known.low), float(known.high), known.nan, known.infinite and known.peak == math.inf)
