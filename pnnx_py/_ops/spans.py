"""Interval arithmetic: the span of an operator's result, from those of its inputs.

A NaN or an infinity that an input may hold is carried over by the analysis, so these tell only of new ones.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._ir.traits import ANYTHING, Span


def within(low: float, high: float = math.inf) -> Callable[..., Span]:
    return lambda *_, **__: Span(low, high)


unbounded = within(-math.inf)
POSITIONS = Span(0)


def first(x: Span, *_: Span, **__: Any) -> Span:
    return x


def hull(*spans: Span, **_: Any) -> Span:
    return Span(min(x.low for x in spans), max(x.high for x in spans))


def first_or_zero(x: Span, *_: Span, **__: Any) -> Span:
    return hull(x, Span(0, 0))


def negated(x: Span) -> Span:
    return x._replace(low=-x.high, high=-x.low)


def added(a: Span, b: Span) -> Span:
    opposed = any(x.low == -math.inf and y.high == math.inf for x, y in [(a, b), (b, a)])
    return Span(a.low + b.low, a.high + b.high, nan=a.infinite and b.infinite and opposed)


def subtracted(a: Span, b: Span) -> Span:
    return added(a, negated(b))


def larger(a: Span, b: Span) -> Span:
    return Span(max(a.low, b.low), max(a.high, b.high))


def smaller(a: Span, b: Span) -> Span:
    return Span(min(a.low, b.low), min(a.high, b.high))


def summed(x: Span, **_: Any) -> Span:
    return Span(x.low if x.low >= 0 else -math.inf, x.high if x.high <= 0 else math.inf)


def multiplied(a: Span, b: Span) -> Span:
    corners = [p * q if p and q else 0 for p in a[:2] for q in b[:2]]
    zero_times_infinity = any(x.infinite and not y.least for x, y in [(a, b), (b, a)])
    return Span(min(corners), max(corners), nan=zero_times_infinity)


def magnitude(x: Span) -> Span:
    return Span(x.least, x.peak)


def squared(x: Span) -> Span:
    return multiplied(magnitude(x), magnitude(x))


def inverted(x: Span) -> Span:
    return Span(1 / x.high, 1 / x.low) if x.least else ANYTHING


def divided(a: Span, b: Span, *, rounding_mode: str | None) -> Span:
    inverse = inverted(b)
    low, high = multiplied(a, inverse)[:2]
    if rounding_mode:
        low, high = np.floor(max(low, 0) if min(a.low, b.low) >= 0 else low), np.ceil(high)
    return Span(low, high, inverse.nan, inverse.infinite)


def remainder(*, sign_of: int) -> Callable[[Span, Span], Span]:
    def transfer(*sides: Span) -> Span:
        a, b = sides
        return Span(0 if sides[sign_of].low >= 0 else -b.peak, b.peak, nan=a.infinite or not b.least)

    return transfer


def power(base: Span, exponent: Span) -> Span:
    if exponent[:2] == (2, 2):
        return squared(base)
    return Span(0, infinite=base.low == 0) if base.low >= 0 else ANYTHING


def clamped(x: Span, **bounds: Any) -> Span:
    return Span(*np.clip(x[:2], bounds["min"], bounds["max"]))


def rising(function: Callable[[Any], Any], start: float = -math.inf) -> Callable[[Span], Span]:
    """For a function that never falls, and is not defined below `start`."""

    def transfer(x: Span) -> Span:
        low = function(max(x.low, start))
        return Span(low, function(max(x.high, start)), x.low < start, low == -math.inf != start)

    return transfer


root = rising(np.sqrt, 0)
