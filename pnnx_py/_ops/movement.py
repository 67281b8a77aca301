"""Operators that move elements without computing."""

import math
from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.needs import Along, Elementwise
from .._ir.schema import FLOAT, INT, Array, Descriptor
from .._ir.traits import Span, Trait
from .._sizes.constraints import broadcast, length, reshaped, unify
from .._sizes.dims import LARGEST_SIZE, Dim, Shape, known_at_least
from . import spans
from .define import along, axes, axis, define_operator, expect, like_input, resized

_move = partial(define_operator, traits=Trait.MOVES, span=spans.first)


def _reshaped(x: Operand, *, shape: Shape) -> Descriptor:
    expect(shape.count(-1) + (0 in shape) < 2, f"the shape {list(shape)} is ambiguous")
    expect(all(dim >= -1 for dim in shape if isinstance(dim, int)), f"the shape {list(shape)} has a negative size")
    return Descriptor(x.dtype, reshaped(x.shape, shape))


@_move("Tensor.reshape", _reshaped, symbolic=True)
def reshape(input: Array, *, shape: tuple[int, ...]) -> Array:
    return input.reshape(shape)


def _permuted(x: Operand, *, dims: tuple[int, ...]) -> Descriptor:
    expect(sorted(dims) == list(range(x.rank)), f"{list(dims)} is no order of {x.rank} axes")
    return Descriptor(x.dtype, tuple([x.shape[dim] for dim in dims]))


def _order(dims: tuple[int, ...], rank: int) -> tuple[int, ...]:
    return tuple([dim + rank if dim < 0 else dim for dim in dims])


@_move("Tensor.permute", _permuted, symbolic=True, spell={"dims": _order})
def permute(input: Array, *, dims: tuple[int, ...]) -> Array:
    return input.transpose(dims)


def _expanded(x: Operand, *, shape: Shape) -> Descriptor:
    expect(all(dim >= 0 for dim in shape if isinstance(dim, int)), f"the shape {list(shape)} has a negative size")
    return Descriptor(x.dtype, broadcast(x.shape, shape))


@_move("Tensor.expand", _expanded, symbolic=True, layout=Elementwise())
def expand(input: Array, *, shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(input, np.broadcast_shapes(input.shape, shape))


def _sliced(x: Operand, *, dim: int, start: Any, end: Any, step: int) -> Descriptor:
    """Bounds count from the front and lie within the axis; the step is positive."""
    outside = known_at_least(-1, start) or known_at_least(end, x.shape[dim] + 1) or known_at_least(start, end + 1)
    expect(step > 0 and not outside, f"{start}:{end}:{step} is no slice of {x.shape[dim]} elements")
    size = (end - start + step - 1) // step
    return Descriptor(x.dtype, resized(x.shape, dim, length(size, "the slice")))


@_move("Tensor.slice", _sliced, symbolic=True, spell={"dim": axis}, layout=along())
def slice_(input: Array, *, dim: int, start: int, end: int, step: int = 1) -> Array:
    return input[(slice(None),) * dim + (slice(start, end, step),)]


def _joined(*xs: Operand, dim: int) -> Descriptor:
    what = f"the shapes {', '.join(str(list(x.shape)) for x in xs[:8])}, joined on axis {dim},"
    expect(len({x.rank for x in xs}) == 1, f"{what} differ in rank")
    columns: list[Any] = list(zip(*(x.shape for x in xs)))
    shape = [sum(c) if a == dim else reduce(lambda p, q: unify(p, q, what), c) for a, c in enumerate(columns)]
    return Descriptor(FLOAT if any(x.dtype == FLOAT for x in xs) else xs[0].dtype, tuple(shape))


@_move("torch.cat", _joined, symbolic=True, span=spans.hull, spell={"dim": axis}, layout=along())
def cat(*tensors: Array, dim: int) -> Array:
    return np.concatenate(tensors, dim)


@_move("torch.flip", like_input, symbolic=True, spell={"dims": axes}, layout=along("dims"))
def flip(input: Array, *, dims: tuple[int, ...]) -> Array:
    return np.flip(input, dims)


def pad_pairs(pad: tuple[Any, ...], rank: int) -> list[tuple[Any, Any]]:
    """PyTorch lists the last axis first, and may stop early. This gives (before, after) for each axis in order."""
    expect(len(pad) % 2 == 0 and len(pad) <= 2 * rank, f"{len(pad)} pads do not fit rank {rank}")
    return [(0, 0)] * (rank - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2]))


def _padded(x: Operand, *, pad: Shape, mode: str, value: float) -> Descriptor:
    expect(mode in _PAD_MODES, f"there is no padding mode {mode!r}")
    expect(all(amount >= 0 for amount in pad if isinstance(amount, int)), "pads must not be negative; slice instead")
    return Descriptor(x.dtype, tuple(size + a + b for size, (a, b) in zip(x.shape, pad_pairs(pad, x.rank))))


def _padded_axes(params: Mapping[str, Any], rank: int) -> tuple[int, ...]:
    return tuple(dim for dim, pair in enumerate(pad_pairs(params["pad"], rank)) if pair != (0, 0))


def _moved_pads(params: Mapping[str, Any], moved: dict[int, int], rank: int) -> dict[str, Any]:
    pairs = pad_pairs(params["pad"], len(params["pad"]) // 2)
    placed = {new: pairs[old] for old, new in moved.items()}
    return {"pad": [amount for dim in reversed(range(rank)) for amount in placed.get(dim, (0, 0))]}


def _with_fill(x: Span, *, value: float, **_: Any) -> Span:
    return spans.hull(x, Span(value, value))._replace(nan=math.isnan(value), infinite=math.isinf(value))


def _all_pads(pad: Shape, rank: int) -> Shape:
    return pad + (0,) * (2 * rank - len(pad))


_PAD_MODES: dict[str, Any] = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@_move(
    "F.pad",
    _padded,
    symbolic=True,
    span=_with_fill,
    spell={"pad": _all_pads},
    layout=Along(_padded_axes, _moved_pads),
    of_nothing=lambda _, value, **__: value,
)
def pad_(input: Array, *, pad: tuple[int, ...], mode: str = "constant", value: float = 0.0) -> Any:
    whole = input.dtype == object and float(value).is_integer()  # sizes stay integers
    fill: Any = {"constant_values": np.array(int(value), object) if whole else value} if mode == "constant" else {}
    return np.pad(input, pad_pairs(pad, input.ndim), _PAD_MODES[mode], **fill)


def _vector(dtype: np.dtype[Any], size: Dim) -> Descriptor:
    return Descriptor(dtype, (length(size, "the length"),))


@define_operator(
    "torch.arange", lambda *, end: _vector(INT, end), traits=Trait.EXPANDS, span=spans.within(0, LARGEST_SIZE)
)
def arange(*, end: int) -> Array:
    return np.arange(end)


@define_operator("torch.ones", lambda *, size: _vector(FLOAT, size), traits=Trait.LINEAR, span=spans.within(1, 1))
def ones(*, size: int) -> Array:
    return np.ones(size, FLOAT)


# Only the layout pass makes the shuffles, from the reshapes and permutes that spell them. They take [c, h, w].
def _shuffled(x: Operand, *, upscale_factor: int, channels_last: bool) -> Descriptor:
    c, h, w = x.shape
    return Descriptor(x.dtype, (c // upscale_factor**2, h * upscale_factor, w * upscale_factor))


@_move("F.pixel_shuffle", _shuffled)
def pixel_shuffle(input: Array, *, upscale_factor: int, channels_last: bool = False) -> Array:
    r, (_, h, w) = upscale_factor, input.shape
    blocks = input.reshape(r, r, -1, h, w).transpose(2, 0, 1, 3, 4) if channels_last else input.reshape(-1, r, r, h, w)
    return blocks.transpose(0, 3, 1, 4, 2).reshape(-1, h * r, w * r)


def _unshuffled(x: Operand, *, downscale_factor: int, channels_last: bool) -> Descriptor:
    c, h, w = x.shape
    return Descriptor(x.dtype, (c * downscale_factor**2, h // downscale_factor, w // downscale_factor))


@_move("F.pixel_unshuffle", _unshuffled)
def pixel_unshuffle(input: Array, *, downscale_factor: int, channels_last: bool = False) -> Array:
    r, (c, h, w) = downscale_factor, input.shape
    blocks = input.reshape(c, h // r, r, w // r, r)
    return blocks.transpose((2, 4, 0, 1, 3) if channels_last else (0, 2, 4, 1, 3)).reshape(-1, h // r, w // r)


def _regrouped(x: Operand, *, groups: int) -> Descriptor:
    expect(x.rank == 3, f"{list(x.shape)} should be channels, height and width; nn.ChannelShuffle takes a batch")
    return like_input(x)


@_move("F.channel_shuffle", _regrouped)
def channel_shuffle(input: Array, *, groups: int) -> Array:
    return input.reshape(groups, -1, *input.shape[1:]).swapaxes(0, 1).reshape(input.shape)
