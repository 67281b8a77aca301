"""What is known of a tensor's values. Rules ask, to guard a layer only where it could go wrong."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._ir.graph import Operand, Operator
from .._sizes.dims import LARGEST_SIZE

_DEPTH = 12  # how far a question looks, so that it takes constant time
MOVES = {
    *(f"Tensor.{name}" for name in ("reshape", "permute", "slice", "expand")),
    *(f"torch.{name}" for name in ("flip", "index_select", "gather", "amax", "amin", "mean")),
}
_POOLS = [f"F.{kind}_pool{n}d" for kind in ("max", "avg", "adaptive_max", "adaptive_avg") for n in (1, 2, 3)]
# These mix many elements, so that one NaN or infinity spoils them all. No working model feeds them one.
MIXERS = (
    *("F.conv", "F.linear", "torch.matmul", "torch.rnn", "torch.gru", "torch.lstm"),
    *(f"F.{kind}_norm" for kind in ("batch", "group", "layer", "rms", "local_response")),
)


class Span(NamedTuple):
    """Bounds on the elements, and whether any may be NaN or infinite. Overflow is not counted."""

    low: float = -math.inf
    high: float = math.inf
    nan: bool = False
    infinite: bool = False


_ANYTHING = Span(nan=True, infinite=True)


def _hull(*spans: Span, **_: Any) -> Span:
    return Span(min(x.low for x in spans), max(x.high for x in spans))


def _product(a: Span, b: Span) -> Span:
    corners = [p * q if p and q else 0 for p in a[:2] for q in b[:2]]
    zero_times_infinity = any(x.infinite and y.low <= 0 <= y.high for x, y in [(a, b), (b, a)])
    return Span(min(corners), max(corners), nan=zero_times_infinity)


def _negated(x: Span) -> Span:
    return x._replace(low=-x.high, high=-x.low)


def _sum(a: Span, b: Span) -> Span:
    opposed = any(x.low == -math.inf and y.high == math.inf for x, y in [(a, b), (b, a)])
    return Span(a.low + b.low, a.high + b.high, nan=a.infinite and b.infinite and opposed)


def _magnitude(x: Span) -> Span:
    return Span(max(x.low, -x.high, 0), max(-x.low, x.high))


def _inverse(x: Span) -> Span:
    return Span(1 / x.high, 1 / x.low) if x.low > 0 or x.high < 0 else _ANYTHING


def _quotient(a: Span, b: Span, *, rounding_mode: str | None) -> Span:
    inverse = _inverse(b)
    low, high = _product(a, inverse)[:2]
    return Span(np.floor(low), np.ceil(high), *inverse[2:]) if rounding_mode else Span(low, high, *inverse[2:])


def _clamped(x: Span, **bounds: Any) -> Span:
    return Span(*np.clip(x[:2], bounds["min"], bounds["max"]))


def _rising(function: Any, start: float = -math.inf) -> Callable[[Span], Span]:
    def transfer(x: Span) -> Span:
        low = function(max(x.low, start))
        return Span(low, function(max(x.high, start)), x.low < start, low == -math.inf != start)

    return transfer


def _total(x: Span, **_: Any) -> Span:
    return Span(x.low if x.low >= 0 else -math.inf, x.high if x.high <= 0 else math.inf)


def _within(low: float, high: float = math.inf) -> Callable[..., Span]:
    return lambda *_, **__: Span(low, high)


_TRANSFER: dict[str, Callable[..., Span]] = {
    **dict.fromkeys(MOVES, lambda x, *_, **__: x),
    **dict.fromkeys(("torch.sum", "torch.cumsum"), _total),
    **dict.fromkeys(("F.sigmoid", "F.hardsigmoid"), _within(0, 1)),
    **dict.fromkeys(("torch.tanh", "torch.erf", "torch.sin", "torch.cos", "torch.sign"), _within(-1, 1)),
    **dict.fromkeys(("F.gelu", "F.silu", "F.mish", "F.elu", "F.leaky_relu", "F.hardswish"), _within(-math.inf)),
    **dict.fromkeys(("F.prelu", "F.interpolate", "F.rotary_embedding", "torch.prod", *_POOLS), _within(-math.inf)),
    **{f"torch.{name}": _rising(getattr(np, name)) for name in ("floor", "ceil", "trunc", "round")},
    "torch.exp": _rising(lambda x: float(np.exp(np.float32(x)))),
    "torch.sqrt": _rising(np.sqrt, 0),
    "torch.log": _rising(np.log, 0),
    "torch.add": _sum,
    "torch.sub": lambda a, b: _sum(a, _negated(b)),
    "torch.neg": _negated,
    "torch.mul": _product,
    "torch.div": _quotient,
    "torch.reciprocal": _inverse,
    "torch.rsqrt": lambda x: _inverse(_rising(np.sqrt, 0)(x)),
    "torch.abs": _magnitude,
    "torch.square": lambda x: _product(_magnitude(x), _magnitude(x)),
    "torch.pow": lambda a, _: Span(0, infinite=a.low == 0) if a.low >= 0 else _ANYTHING,
    "torch.maximum": lambda a, b: Span(max(a.low, b.low), max(a.high, b.high)),
    "torch.minimum": lambda a, b: Span(min(a.low, b.low), min(a.high, b.high)),
    "torch.clamp": _clamped,
    "torch.cat": _hull,
    "torch.ones": _within(1, 1),
    "torch.arange": _within(0, LARGEST_SIZE),
    "F.embedding": _within(-math.inf),
    "Tensor.pick": lambda x, *_: _hull(x, Span(0, 0)),
    "F.pad": lambda x, *, value, **_: _hull(x, Span(value, value))._replace(infinite=math.isinf(value)),
    "torch.where": lambda _, a, b: _hull(a, b),
    "F.relu": _rising(lambda x: max(x, 0)),
    "F.softplus": _within(0),
    "F.scaled_dot_product_attention": lambda *spans, **_: Span(nan=spans[-1].infinite),
    "F.softmax": lambda x, **_: Span(0, 1, nan=x.infinite),  # of a row that is all -inf
    "Tensor.to": lambda x, *, dtype: x if dtype == "float32" else Span(np.trunc(x.low), np.trunc(x.high)),
}


def span(x: Operand) -> Span:
    with np.errstate(all="ignore"):
        return _span(x, _DEPTH, {})


def _span(x: Operand, depth: int, seen: dict[Operand, Span]) -> Span:
    if x not in seen:
        seen[x] = _fitted(_computed(x, depth, seen), x.dtype)
    return seen[x]


def _computed(x: Operand, depth: int, seen: dict[Operand, Span]) -> Span:
    if x.value is not None and x.value.dtype != object and x.value.size:
        low, high = float(x.value.min()), float(x.value.max())
        return Span(low, high, math.isnan(low), math.isinf(low) or math.isinf(high))
    source = x.producer
    if any(map(_tests_for_nan, x.readers)):
        return _ANYTHING
    if source and source.type.startswith(MIXERS):
        return Span()
    if not source or source.type not in _TRANSFER or not depth:
        return _ANYTHING
    inputs = [_span(operand, depth - 1, seen) for operand in source.operands]
    result = _TRANSFER[source.type](*inputs, **source.params)
    spans = [result, *inputs]
    return result._replace(nan=any(each.nan for each in spans), infinite=any(each.infinite for each in spans))


def _tests_for_nan(operator: Operator) -> bool:
    return operator.type == "torch.isnan" or (operator.type == "torch.eq" and len(set(operator.inputs)) == 1)


def _fitted(known: Span, dtype: np.dtype[Any]) -> Span:
    if dtype.kind == "b":
        return Span(0, 1)
    whole = _ANYTHING if dtype.kind == "f" else Span(np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not whole.low <= known.low <= known.high <= whole.high:
        return whole
    unbounded = math.isinf(known.low) or math.isinf(known.high)
    return Span(float(known.low), float(known.high), known.nan and whole.nan, known.infinite and unbounded)
