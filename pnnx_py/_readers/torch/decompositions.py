"""Operators that an exporter lacks or gets wrong, spelled in those that it gets right.

Each function takes the arguments of its `aten` operator, and gives `NotImplemented` to leave a call to the exporter.
It is traced, so it may branch on ranks, weights' shapes and options, but not on an input's sizes. In a trace a size is
a tensor, which `torch.ops.aten` would take as a constant; so these call the functions of `torch` and `F`.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch.nn import functional as F

from . import own_functions

Tensor: TypeAlias = Any
Ints: TypeAlias = list[int]
Decomposition: TypeAlias = Callable[..., Any]
DECOMPOSITIONS: dict[str, Decomposition] = {}  # for TorchScript's exporter
FOR_PROGRAMS: dict[str, Decomposition] = {}  # those that the other needs too
_END = 2**63 - 1


def decomposes(*names: str, programs: bool = False) -> Callable[[Decomposition], Decomposition]:
    def register(function: Decomposition) -> Decomposition:
        for table in (DECOMPOSITIONS, FOR_PROGRAMS)[: 1 + programs]:
            table.update({f"aten::{name}": function for name in names})
        return function

    return register


def _pool(pool: Decomposition, n: int, x: Tensor, kernel: Ints, stride: Any = (), *rest: Any) -> Any:
    """The stride is the kernel's by default, and the batch axis may be missing."""
    if x.dim() == n + 1:
        found = pool(x[None], kernel, stride or kernel, *rest)
        return tuple(part[0] for part in found) if isinstance(found, tuple) else found[0]
    if len(rest) == 4 and (divisor := rest[3]) is not None:  # both exporters ignore it
        kernel, stride, pads = ((list(sizes) * n)[:n] for sizes in (kernel, stride or kernel, rest[0]))
        return _window_sums(pool, x, kernel, stride, pads, rest[1]) / divisor
    return NotImplemented if stride else pool(x, kernel, kernel, *rest)


def _window_sums(pool: Decomposition, x: Tensor, kernel: Ints, stride: Ints, pads: Ints, ceil: bool) -> Tensor:
    if not ceil:
        return pool(x, kernel, stride, pads) * math.prod(kernel)
    sides = [side for pad, step in zip(pads[::-1], stride[::-1]) for side in (pad, pad + step - 1)]
    y = pool(F.pad(x, sides), kernel, stride) * math.prod(kernel)
    for axis, (size, step, pad) in enumerate(zip(kernel, stride, pads), 2):
        if size - pad < step:  # the last window may start in the padding, and is then left out
            y = along(y, axis, 0, (x.size(axis) + pad + step - 1) // step)
    return y


for _n in (1, 2, 3):
    for _name in (f"avg_pool{_n}d", f"max_pool{_n}d", f"max_pool{_n}d_with_indices"):
        _function = getattr(torch, _name, None) or getattr(torch._C._nn, _name)
        decomposes(_name, programs="avg" in _name)(functools.partial(_pool, _function, _n))


@decomposes("_convolution_mode", "conv1d", "conv2d", "conv3d")
def _convolution(
    x: Tensor, weight: Tensor, bias: Tensor, stride: Ints, padding: Any, dilation: Ints, groups: int
) -> Any:
    """`same` puts the odd element of padding at the end."""
    convolve, n = getattr(F, f"conv{weight.dim() - 2}d"), weight.dim() - 2
    if x.dim() == n + 1:
        return convolve(x[None], weight, bias, stride, padding, dilation, groups)[0]
    if not isinstance(padding, str):
        return NotImplemented
    totals = [(int(size) - 1) * step * (padding == "same") for size, step in zip(weight.shape[2:], dilation * n)]
    padded = F.pad(x, [side for total in reversed(totals) for side in (total // 2, total - total // 2)])
    return convolve(padded, weight, bias, stride, 0, dilation, groups)


@decomposes("upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d", programs=True)
def _nearest(x: Tensor, size: Ints | None, *scales: Any) -> Any:
    factors = scales[0] if scales and isinstance(scales[0], list | tuple) else scales
    if not any(factors):
        return _resized(x, size or [], is_new=False)
    size = []
    for axis, factor in enumerate(factors, 2):
        if factor == int(factor):
            size.append(x.size(axis) * int(factor))
        elif math.log2(factor).is_integer():  # the elements that are left over are never read
            size.append(x.size(axis) // int(1 / factor))
            x = along(x, axis, 0, size[-1] * int(1 / factor))
        else:
            size.append(_scaled(x.size(axis), factor))
            x = x.index_select(axis, (torch.arange(size[-1]).float() * (1 / factor)).long().clamp(max=x.size(axis) - 1))
    return _resized(x, size)


@decomposes("_upsample_nearest_exact1d", "_upsample_nearest_exact2d", "_upsample_nearest_exact3d", programs=True)
def _nearest_exact(x: Tensor, size: Ints | None, *scales: Any) -> Any:
    factors = scales[0] if scales and isinstance(scales[0], list | tuple) else scales
    if any(factors) and all(factor == int(factor) for factor in factors):
        return _nearest(x, size, factors)
    for axis in range(2, x.dim()):
        factor, old = factors[axis - 2] if any(factors) else None, x.size(axis)
        new = size[axis - 2] if size else _scaled(old, factor)
        ratio = 1 / factor if factor else (torch.ones(1) * old) / (torch.ones(1) * new)
        x = x.index_select(axis, ((torch.arange(new).float() + 0.5) * ratio).long().clamp(max=old - 1))
    return x


def _scaled(size: Any, factor: Any) -> Any:
    length = size * factor
    return length.floor().long() if isinstance(length, torch.Tensor) else math.floor(length)


def _resized(x: Tensor, size: Ints, is_new: bool = True) -> Any:
    """By sizes alone, and two axes at a time."""
    if len(size) == 1:
        return _resized(x[:, :, None], [1, *size])[:, :, 0]
    if len(size) == 3:
        planes = _resized(x.flatten(1, 2), size[1:]).reshape(x.size(0), x.size(1), x.size(2), -1)
        return _resized(planes, [size[0], planes.size(3)]).reshape(x.size(0), x.size(1), *size)
    if not torch.jit.is_tracing():
        return own_functions.call("upsample_nearest2d", x, size)
    return F.interpolate(x, size) if is_new else NotImplemented


@decomposes("instance_norm")
def _instance_norm(
    x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, own: bool, *rest: Any
) -> Any:
    """Without a weight and a bias the exporter needs a fixed number of channels."""
    _momentum, eps, _cudnn = rest
    if own and mean is None and weight is not None and bias is not None:
        return NotImplemented
    weight, bias = torch.ones(x.size(1)) if weight is None else weight, torch.zeros(x.size(1)) if bias is None else bias
    if own:
        return torch.instance_norm(x, weight, bias, None, None, True, 0.0, eps, False)
    return torch.batch_norm(x, weight, bias, mean, variance, False, 0.0, eps, False)


@decomposes("rms_norm")
def _rms_norm(x: Tensor, shape: Ints, weight: Tensor, eps: float | None) -> Tensor:
    squares = (x * x).mean(list(range(-len(shape), 0)), keepdim=True)
    y = x * torch.rsqrt(squares + (torch.finfo(x.dtype).eps if eps is None else eps))
    return y if weight is None else y * weight


@decomposes("linalg_vector_norm")
def _norm(x: Tensor, order: float, dims: Ints | None, keepdim: bool, _dtype: Any) -> Any:
    """Over all axes, the exporter ignores `keepdim`."""
    return torch.linalg.vector_norm(x, order, list(range(x.dim())), True) if keepdim and not dims else NotImplemented


decomposes("trunc", "fix")(lambda x: x.sign() * x.abs().floor())
decomposes("expm1")(lambda x: (x * 0.5).tanh() * (x.exp() + 1))  # exp(x) - 1 would lose the small results
decomposes("positive")(lambda x: x.clone())


@decomposes("cumprod", programs=True)
def _cumulative_product(x: Tensor, dim: int, dtype: Any = None) -> Any:
    """Logarithms would lose digits, and zeros."""
    if not x.dim() or not x.is_floating_point():
        return NotImplemented
    places, rows = torch.arange(x.size(dim)), x.transpose(dim, -1).unsqueeze(-2)
    return torch.where(places <= places[:, None], rows, 1.0).prod(-1).transpose(dim, -1)


@decomposes("lgamma", programs=True)
def _log_gamma(x: Tensor) -> Tensor:
    """Stirling's series, four steps further on, where it is exact enough. Negative numbers are reflected."""
    size = x.float().abs()
    z = size + 4
    series = (1 / 12 - (1 / 360 - 1 / 1260 / z / z) / z / z) / z + 0.5 * math.log(2 * math.pi)
    y = (size - 0.5) * z.log() - z + series - sum(((size + step) / z).log() for step in range(4))
    sine = (math.pi * (size - size.round()).abs()).sin()
    return torch.where(x < 0, math.log(math.pi) - (size * sine).log() - y, y)


@decomposes("__lshift__", "bitwise_left_shift", programs=True)
def _shift_left(x: Any, steps: Any) -> Any:
    """One exporter takes signed numbers as unsigned ones, and the other rounds towards 0."""
    return x * 2**steps if isinstance(x, torch.Tensor) else NotImplemented


@decomposes("__rshift__", "bitwise_right_shift", programs=True)
def _shift_right(x: Any, steps: Any) -> Any:
    return (x - x % 2**steps) // 2**steps if isinstance(x, torch.Tensor) else NotImplemented


@decomposes("channel_shuffle", "native_channel_shuffle")
def _channel_shuffle(x: Tensor, groups: int) -> Tensor:
    return x.reshape(x.size(0), groups, -1, *x.shape[2:]).transpose(1, 2).reshape(x.shape)


@decomposes("diag")
def _diag(x: Tensor, offset: int) -> Tensor:
    above, below = max(offset, 0), max(-offset, 0)
    if x.dim() == 2:
        x = x[below:, above:]
        return x.flatten()[:: x.size(1) + 1][: x.size(1)]
    places = torch.arange(x.size(0))
    return F.pad(torch.where(places[:, None] == places, x, 0.0), (above, below, below, above))


def along(x: Tensor, dim: int, start: Any, end: Any, step: int = 1) -> Tensor:
    return x[(slice(None),) * (dim % x.dim()) + (slice(start, end, step),)]


@decomposes("slice_scatter")
def _slice_scatter(x: Tensor, source: Tensor, dim: int, start: Any, end: Any, step: int) -> Tensor:
    if step != 1:
        return x.index_copy(dim, torch.arange(x.size(dim))[start:end:step], source)
    is_edge = [bound is None or (isinstance(bound, int) and bound == edge) for bound, edge in ((start, 0), (end, _END))]
    before = [] if is_edge[0] else [along(x, dim, None, start)]
    after = [] if is_edge[1] else [along(x, dim, end, None)]
    return torch.cat([*before, source, *after], dim)


@decomposes("select_scatter")
def _select_scatter(x: Tensor, source: Tensor, dim: int, index: Any) -> Tensor:
    index = index % x.size(dim) if isinstance(index, torch.Tensor) else index
    end = None if isinstance(index, int) and index == -1 else index + 1
    return _slice_scatter(x, source.unsqueeze(dim), dim, index, end, 1)


@decomposes("scaled_dot_product_attention")
def _grouped_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, _dropout: float, causal: bool, scale: Any, grouped: bool = False
) -> Any:
    if not grouped:
        return NotImplemented

    def repeated(x: Tensor) -> Tensor:
        return x.unsqueeze(-3).expand(*[-1] * (x.dim() - 2), q.size(-3) // x.size(-3), -1, -1).flatten(-4, -3)

    return F.scaled_dot_product_attention(q, repeated(k), repeated(v), mask, is_causal=causal, scale=scale)


@decomposes("_native_multi_head_attention")
def _fast_attention(q: Tensor, k: Tensor, v: Tensor, width: int, heads: int, *rest: Any) -> tuple[Tensor, Tensor]:
    """What nn.MultiheadAttention runs when no gradients are needed. Any entry of the mask but 0 hides its key."""
    weight, bias, out_weight, out_bias, mask, _wants_weights, averages, mask_type = rest
    q, k, v = (
        F.linear(x, w, b).reshape(x.size(0), -1, heads, width // heads).transpose(1, 2)
        for x, w, b in zip((q, k, v), weight.split(width), bias.split(width))
    )
    scores = q @ k.transpose(2, 3) * (width // heads) ** -0.5
    if mask is not None:
        scores = scores.masked_fill((mask[:, None, None] if mask_type == 1 else mask).bool(), -math.inf)
    shares = scores.softmax(-1)
    y = F.linear((shares @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    return y, shares.mean(1) if averages else shares


@decomposes("_transformer_encoder_layer_fwd")
def _fast_encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    attention, (is_gelu, norm_first, eps), norms, linears, (mask, mask_type) = (
        rest[start:end] for start, end in ((0, 4), (4, 7), (7, 11), (11, 15), (15, 17))
    )

    def attend(x: Tensor) -> Tensor:
        return _fast_attention(x, x, x, width, heads, *attention, mask, False, False, mask_type)[0]

    def feed(x: Tensor) -> Tensor:
        return F.linear((F.gelu if is_gelu else F.relu)(F.linear(x, *linears[:2])), *linears[2:])

    for block, affine in ((attend, norms[:2]), (feed, norms[2:])):
        if norm_first:
            x = x + block(F.layer_norm(x, [width], *affine, eps))
        else:
            x = F.layer_norm(x + block(x), [width], *affine, eps)
    return x


@decomposes("lstm", programs=True)
def _projected_lstm(x: Tensor, states: Any, weights: Any, *options: Any) -> Any:
    """With h = P m, the layer is a plain LSTM on m whose recurrent weights are R P.

    No m gives the first h, so that enters as further features of the first step, with R as their weights.
    """
    if not isinstance(states, list | tuple) or states[0].size(-1) == states[1].size(-1):
        return NotImplemented
    (has_biases, layers, _dropout, _train, bidirectional, batch_first), (first_h, first_c) = options, states
    ways, count = 1 + bidirectional, 3 + 2 * has_biases
    x, last_h, last_c = x.transpose(0, 1) if batch_first else x, [], []
    for layer in range(layers):
        cells = [weights[n * count : (n + 1) * count] for n in range(layer * ways, (layer + 1) * ways)]
        steps = [(0, x.size(0) - 1), (x.size(0) - 1, 0)][:ways]
        starts = [F.pad(first_h[layer * ways + way][None], (0, 0, 0, 0, *pads)) for way, pads in enumerate(steps)]
        plain = []
        for way, (w, r, *biases, p) in enumerate(cells):
            plain += [torch.cat([w, *(r * float(way == other) for other in range(ways))], 1), r @ p, *biases]
        c = first_c[layer * ways : (layer + 1) * ways]
        y, m, c = torch.lstm(
            torch.cat([x, *starts], 2), (torch.zeros_like(c), c), plain, has_biases, 1, 0.0, False, bidirectional, False
        )
        x = torch.cat([F.linear(part, cell[-1]) for part, cell in zip(y.chunk(ways, 2), cells)], 2)
        last_h += [F.linear(m[way], cell[-1]) for way, cell in enumerate(cells)]
        last_c.append(c)
    return x.transpose(0, 1) if batch_first else x, torch.stack(last_h), torch.cat(last_c)
