"""Convolution and its transpose, 1d to 3d. As in PyTorch, the batch axis may be left out."""

from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.needs import Sample
from .._ir.schema import Array, Descriptor
from .._ir.traits import Trait
from .._sizes.constraints import at_least, unify
from .._sizes.dims import Shape, product
from .define import define_operator, expect
from .window import RANKS, Ints, both_ends, padding_of, per_axis, spatial_shape, window_counts, windows


def _described(x: Operand, weight: Operand, bias: Operand | None, channels: Shape, sizes: Shape) -> Descriptor:
    taken, given = channels
    unify(x.shape[-len(sizes) - 1], taken, f"the channels of {list(x.shape)} and the weight {list(weight.shape)}")
    expect(bias is None or bias.shape == (given,), f"the bias needs {given} values")
    return Descriptor(x.dtype, (*x.shape[: -len(sizes) - 1], given, *sizes))


def _check_weight(weight: Operand, n: int, groups: int) -> None:
    fits = weight.rank == n + 2 and groups > 0 and weight.shape[0] % groups == 0
    expect(fits, f"the weight {list(weight.shape)} does not fit {n} spatial axes and {groups} group(s)")


def _convolved(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: Ints,
    padding: Shape,
    dilation: Ints,
    groups: int,
) -> Descriptor:
    _check_weight(weight, len(stride), groups)
    sizes = window_counts(spatial_shape(x, len(stride)), weight.shape[2:], stride, dilation, padding)
    return _described(x, weight, bias, (weight.shape[1] * groups, weight.shape[0]), sizes)


def transposed_sizes(sizes: Any, kernel: Any, stride: Ints, dilation: Ints, padding: Any, extra: Ints) -> Shape:
    axes: Any = zip(sizes, kernel, stride, dilation, *both_ends(padding, len(sizes)), extra)
    return tuple(
        at_least((n - 1) * s + d * (k - 1) + 1 - a - b + e, 1, "the output size") for n, k, s, d, a, b, e in axes
    )


def _transposed(x: Operand, weight: Operand, bias: Operand | None = None, *, groups: int, **window: Any) -> Descriptor:
    stride, dilation, padding, extra = (window[name] for name in ("stride", "dilation", "padding", "output_padding"))
    _check_weight(weight, len(stride), groups)
    sizes = transposed_sizes(spatial_shape(x, len(stride)), weight.shape[2:], stride, dilation, padding, extra)
    return _described(x, weight, bias, (weight.shape[0], weight.shape[1] * groups), sizes)


def _taps_on_one_place(_: Operand, weight: Operand, *__: Operand, stride: Ints, groups: int, **window: Any) -> Any:
    return (
        weight.shape[0] // groups * product((size + step - 1) // step for size, step in zip(weight.shape[2:], stride))
    )


def conv(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    n = len(stride)
    seen = windows(input, weight.shape[2:], stride, dilation, padding, False, 0)
    sizes = seen.shape[-2 * n : -n]
    rows = seen.reshape(-1, groups, weight.shape[1], np.prod(sizes), weight[0, 0].size)
    result = np.einsum("bgcpk,gock->bgop", rows, weight.reshape(groups, -1, *rows.shape[2::2]), optimize=True)
    return result.reshape(*input.shape[: -n - 1], -1, *sizes) + (0 if bias is None else bias.reshape(-1, *[1] * n))


def conv_transpose(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    """A convolution, with the kernel turned round, of the input spread out with zeros."""
    n, kernel = len(stride), weight.shape[2:]
    spread = np.zeros((*input.shape[:-n], *[(m - 1) * s + 1 for m, s in zip(input.shape[-n:], stride)]), input.dtype)
    places: Any = (..., *[slice(None, None, s) for s in stride])
    spread[places] = input
    turned = np.flip(weight, tuple(range(2, n + 2))).reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    reach = [d * (k - 1) for k, d in zip(kernel, dilation)]
    pads = (*reach, *[r + extra for r, extra in zip(reach, output_padding)])
    turned = turned.reshape(-1, *turned.shape[2:])
    full = conv(spread, turned, bias, stride=(1,) * n, padding=pads, dilation=dilation, groups=groups)
    return full[(..., *[slice(a, m - b) for m, a, b in zip(full.shape[-n:], *both_ends(padding, n))])]


for _n in RANKS:
    _spell = {"stride": per_axis(_n, 1), "dilation": per_axis(_n, 1), "padding": padding_of(_n)}
    define_operator(
        f"F.conv{_n}d",
        _convolved,
        spell=_spell,
        layout=Sample(_n),
        flops=lambda y, x, weight, *_, **__: 2 * product(y.shape) * product(weight.shape[1:]),
        traits=Trait.MIXES,
        terms=lambda x, weight, *_, **__: product(weight.shape[1:]),
    )(conv)
    define_operator(
        f"F.conv_transpose{_n}d",
        _transposed,
        spell=_spell | {"output_padding": per_axis(_n, 0)},
        layout=Sample(_n),
        flops=lambda y, x, weight, *_, **__: 2 * product(x.shape) * product(weight.shape[1:]),
        traits=Trait.MIXES,
        terms=_taps_on_one_place,
    )(conv_transpose)
