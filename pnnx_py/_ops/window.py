"""Sliding windows, for convolution and pooling in any number of dimensions.

Padding is one amount for each axis or, where the ends differ, all the beginnings followed by all the ends.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import Array
from .._sizes.constraints import at_least
from .._sizes.dims import Dim, Shape, minimum
from .define import expect

RANKS = (1, 2, 3)
Ints = tuple[int, ...]


def per_axis(n: int, default: int | None = None) -> Callable[[Any, int], Any]:
    def spell(value: Any, _: int) -> Any:
        value = default if value is None else value
        value = value if value is None or isinstance(value, tuple) else (value,) * n
        expect(value is None or len(value) == n, f"{value} should have {n} value(s)")
        return value

    return spell


def padding_of(n: int) -> Callable[[Any, int], Any]:
    def spell(value: Any, _: int) -> Any:
        value = value if isinstance(value, tuple) else (value or 0,) * n
        expect(len(value) in (n, 2 * n), f"the padding {value} should have {n} or {2 * n} values")
        expect(all(p >= 0 for p in value if isinstance(p, int)), f"the padding {value} is negative")
        return value[:n] if value[:n] == value[n:] else value

    return spell


def both_ends(padding: Shape, n: int) -> tuple[Shape, Shape]:
    return padding[:n], padding[-n:]


def _window_count(size: Any, kernel: int, stride: int, dilation: int, before: Any, after: Any, *, ceil: bool) -> Dim:
    """How many windows fit along one axis. Rounding up adds none that would start past the data."""
    expect(kernel > 0 and stride > 0 and dilation > 0, "kernel, stride and dilation must be positive")
    reach = dilation * (kernel - 1)
    if ceil:
        after = minimum(after + stride - 1, reach)
    count = (size + before + after - reach - 1) // stride + 1
    if isinstance(count, int) and count > 0:
        return count
    return at_least(count, 1, f"the output size for an input of {size} and a kernel of {kernel}")


def spatial_shape(x: Operand, n: int) -> Shape:
    expect(x.rank in (n + 1, n + 2), f"{list(x.shape)} should have channels and {n} spatial axes")
    return x.shape[-n:]


def window_counts(sizes: Shape, kernel: Any, stride: Ints, dilation: Ints, padding: Shape, ceil: bool = False) -> Shape:
    axes = zip(sizes, kernel, stride, dilation, *both_ends(padding, len(sizes)))
    return tuple(_window_count(*axis, ceil=ceil) for axis in axes)


def windows(x: Array, kernel: Ints, stride: Ints, dilation: Ints, padding: Ints, ceil: bool, fill: Any) -> Array:
    """`[..., *output, *kernel]`: every window of `x`, with `fill` outside it."""
    n = len(kernel)
    counts: Any = window_counts(x.shape[-n:], kernel, stride, dilation, padding, ceil)
    spans = [d * (k - 1) + 1 for k, d in zip(kernel, dilation)]
    ends = [
        (p, max(0, (c - 1) * s + span - size - p))
        for p, c, s, span, size in zip(padding, counts, stride, spans, x.shape[-n:])
    ]
    padded = np.pad(x, [(0, 0)] * (x.ndim - n) + ends, constant_values=fill)
    every = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(-n, 0)))
    taken = [slice(0, c * s, s) for c, s in zip(counts, stride)] + [slice(None, None, d) for d in dilation]
    return every[(..., *taken)]
