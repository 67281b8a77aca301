"""Max, average and adaptive pooling, 1d to 3d. Global pooling is adaptive pooling to size 1."""

import itertools
import math
from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.needs import Sample
from .._ir.schema import INT, Array, Descriptor
from .._ir.traits import Trait
from .._sizes.constraints import at_least
from .._sizes.dims import Shape, product
from . import spans
from .define import define_operator
from .window import RANKS, Ints, both_ends, padding_of, per_axis, spatial_shape, window_counts, windows


def _described(x: Operand, sizes: Shape, return_indices: bool) -> Descriptor | list[Descriptor]:
    shape = (*x.shape[: -len(sizes)], *sizes)
    return [Descriptor(x.dtype, shape), Descriptor(INT, shape)] if return_indices else Descriptor(x.dtype, shape)


def _pooled(x: Operand, *, kernel_size: Ints, stride: Ints | None, padding: Shape, ceil_mode: bool, **more: Any) -> Any:
    n = len(kernel_size)
    dilation = more.get("dilation", (1,) * n)
    sizes = window_counts(spatial_shape(x, n), kernel_size, stride or kernel_size, dilation, padding, ceil_mode)
    return _described(x, sizes, more.get("return_indices", False))


def _adapted(x: Operand, *, output_size: Ints, return_indices: bool = False) -> Any:
    spatial_shape(x, len(output_size))
    return _described(x, tuple(at_least(size, 1, "the output size") for size in output_size), return_indices)


def _positions(x: Array, n: int) -> Array:
    """Indices count within one channel."""
    return np.broadcast_to(np.arange(math.prod(x.shape[-n:])).reshape(x.shape[-n:]), x.shape)


def _largest(values: Array, positions: Array, n: int) -> tuple[Array, Array]:
    values, positions = (array.reshape(*array.shape[:-n], -1) for array in (values, positions))
    return values.max(-1), np.take_along_axis(positions, values.argmax(-1, keepdims=True), -1)[..., 0]


def max_pool(
    input: Array,
    *,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    n, window = len(kernel_size), (kernel_size, stride or kernel_size, dilation, padding, ceil_mode)
    result = _largest(windows(input.astype(float), *window, -np.inf), windows(_positions(input, n), *window, -1), n)
    return result if return_indices else result[0]


def avg_pool(
    input: Array,
    *,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """Padding may count towards the divisor; the overhang of a last, rounded-up window never does."""
    n = len(kernel_size)
    steps, inner = (kernel_size, stride or kernel_size, (1,) * n), tuple(range(-n, 0))
    total = windows(input, *steps, padding, ceil_mode, 0).sum(inner)
    ends = np.array(both_ends(padding, n)).T
    counted = np.pad(np.ones(input.shape[-n:]), ends, constant_values=count_include_pad)
    counts = windows(counted, *steps, (0,) * n, ceil_mode, 0).sum(inner)
    return total / (divisor_override or counts[tuple(slice(size) for size in total.shape[-n:])])


def _regions(x: Array, output_size: Ints) -> list[tuple[Any, ...]]:
    sizes = zip(x.shape[-len(output_size) :], output_size)
    cuts = [[slice(i * size // count, -(-(i + 1) * size // count)) for i in range(count)] for size, count in sizes]
    return [(..., *region) for region in itertools.product(*cuts)]


def _assembled(parts: Any, output_size: Ints) -> Array:
    return np.stack(parts, -1).reshape(*parts[0].shape, *output_size)


def adaptive_avg_pool(input: Array, *, output_size: Ints) -> Array:
    inner = tuple(range(-len(output_size), 0))
    return _assembled([input[region].mean(inner) for region in _regions(input, output_size)], output_size)


def adaptive_max_pool(input: Array, *, output_size: Ints, return_indices: bool = False) -> Any:
    n = len(output_size)
    found = [_largest(input[region], _positions(input, n)[region], n) for region in _regions(input, output_size)]
    result = tuple(_assembled(parts, output_size) for parts in zip(*found))
    return result if return_indices else result[0]


def _window_size(_: Operand, *, kernel_size: Ints, **__: Any) -> Any:
    return product(kernel_size)


def _window_flops(y: Operand, _: Operand, *, kernel_size: Ints, **__: Any) -> Any:
    return product(y.shape) * product(kernel_size)


def _adaptive_flops(y: Operand, x: Operand, *, output_size: Ints, **_: Any) -> Any:
    kernel = [(size + count - 1) // count for size, count in zip(x.shape[-len(output_size) :], output_size)]
    return product(y.shape) * product(kernel)


_MAXIMUM: Any = {"traits": Trait.LINEAR, "span": lambda x, **_: [x, spans.POSITIONS]}
_AVERAGE: Any = {"traits": Trait.LINEAR, "span": spans.summed}

for _n in RANKS:
    _window = {"kernel_size": per_axis(_n), "stride": per_axis(_n), "padding": padding_of(_n)}
    # Indices, which are mostly unread, must not keep the values out of 16-bit storage.
    _sliding: Any = {"layout": Sample(_n, channelwise=True), "flops": _window_flops, "exact": False}
    _adaptive: Any = _sliding | {"spell": {"output_size": per_axis(_n)}, "flops": _adaptive_flops}
    define_operator(f"F.max_pool{_n}d", _pooled, spell=_window | {"dilation": per_axis(_n, 1)}, **_sliding, **_MAXIMUM)(
        max_pool
    )
    define_operator(f"F.avg_pool{_n}d", _pooled, spell=_window, terms=_window_size, **_sliding, **_AVERAGE)(avg_pool)
    define_operator(f"F.adaptive_max_pool{_n}d", _adapted, **_adaptive, **_MAXIMUM)(adaptive_max_pool)
    define_operator(f"F.adaptive_avg_pool{_n}d", _adapted, **_adaptive, **_AVERAGE)(adaptive_avg_pool)
