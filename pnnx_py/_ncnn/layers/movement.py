"""Layers that hold or move data."""

import itertools
from functools import reduce
from typing import Any

from ..._ops.define import axis, expect, resized
from ..._sizes.constraints import reshaped, unify
from ..._sizes.dims import Shape, is_static, known_at_least
from ..._sizes.expression import axis_names
from ..layer import RAW, Since, define_layer, integer, real, sizes, unchanged
from .enums import Border

UNSET = -233
# Permute numbers the orders of a Mat's axes lexicographically.
ORDERS = {rank: list(itertools.permutations(range(rank))) for rank in (1, 2, 3, 4)}
_MAT_IDS = {"w": 0, "h": 1, "d": 11, "c": 2}


def _stored_axis(name: str) -> Any:
    return lambda params: dict(zip(axis_names(params["data"].ndim), params["data"].shape)).get(name)


def _reshape(x: Shape, *_: Shape, shape_expr: Shape | None, **named: Any) -> Shape:
    """-1 takes up the rest. Outside an expression, 0 keeps the size of the axis of the same name."""
    own = dict(zip(axis_names(len(x)), x))
    plain = tuple(own.get(name, 0) if named[name] == 0 else named[name] for name in "cdhw" if named[name] is not None)
    shape = shape_expr[::-1] if shape_expr else plain
    expect(shape and 0 not in shape, "Reshape needs sizes, and none of them 0")
    return reshaped(x, shape)


def _permute(x: Shape, *, order_type: int) -> Shape:
    return tuple(x[n] for n in ORDERS[len(x)][order_type])


def _crop(x: Shape, *_: Shape, **params: Any) -> Shape:
    """A negative bound counts from the end, and so does an end of 0."""
    if params["woffset"] == UNSET:  # the second blob holds the offsets and the sizes, as int32
        return tuple(params["found"])
    for dim, start, end in zip(*(params[f"{name}_expr"] or params[name] for name in ("axes", "starts", "ends"))):
        expect(UNSET not in (start, end), f"Crop takes {UNSET} to mean unset")
        start = start + x[dim] if is_static([start]) and start < 0 else start
        end = end + x[dim] if is_static([end]) and end <= 0 else end
        expect(not known_at_least(start, end) and not known_at_least(end, x[dim] + 1), "Crop is empty or too long")
        x = resized(x, dim, end - start)
    return x


def _slice(x: Shape, *, slices: tuple[int, ...], axis: int) -> list[Shape]:
    unify(sum(slices), x[axis], "the slices and their axis")
    return [resized(x, axis, size) for size in slices]


def _concat(*xs: Shape, **params: Any) -> Shape:
    expect(len(set(map(len, xs))) == 1, "Concat needs equal ranks")
    joined, columns = axis(params["axis"], len(xs[0])), zip(*xs)
    return tuple(sum(column) if a == joined else reduce(unify, column) for a, column in enumerate(columns))


def _padding(x: Shape, **p: Any) -> Shape:
    """Front and behind pad the channels of a 3-D Mat, but the depth of a 4-D one."""
    growth = (0, p["front"] + p["behind"], p["top"] + p["bottom"], p["left"] + p["right"])
    return tuple(size + more for size, more in zip(x, growth[-len(x) :]))


def _tile(x: Shape, *, repeats: tuple[int, ...]) -> Shape:
    expect(len(repeats) == len(x), "Tile misplaces axes when it raises the rank")
    return tuple(size * times for size, times in zip(x, repeats))


def _pixel_shuffle(x: Shape, *, upscale_factor: int, mode: int) -> Shape:
    c, h, w = x
    return c // upscale_factor**2, h * upscale_factor, w * upscale_factor


def _reorg(x: Shape, *, stride: int, mode: int) -> Shape:
    c, h, w = x
    return c * stride**2, h // stride, w // stride


define_layer(
    "MemoryData",
    lambda *, data, **_: tuple(data.shape),
    **{name: integer(id_, _stored_axis(name)) for name, id_ in _MAT_IDS.items()},
    data=RAW,
)
define_layer("Split", lambda x, *, copies: [x] * copies, copies=integer(-1))
define_layer("Reshape", _reshape, w=integer(0), h=integer(1), d=integer(11), c=integer(2), shape_expr=sizes(6))
define_layer("Permute", _permute, order_type=integer(0, 0))
define_layer(
    "Crop",
    _crop,
    starts=integer(9),
    ends=integer(10),
    axes=integer(11),
    starts_expr=sizes(19),
    ends_expr=sizes(20),
    axes_expr=sizes(21),
    woffset=integer(0),
    found=integer(-1),
)
define_layer("Slice", _slice, slices=integer(0), axis=integer(1, 0))
define_layer("Concat", _concat, axis=integer(0, 0))
define_layer("Flip", unchanged, axes=integer(0), since=20250916)
define_layer("ExpandDims", lambda x, *, axes: (1,) * len(axes) + x, axes=integer(3))  # in front only
define_layer("Squeeze", unchanged)  # of no axes
define_layer(
    "Tile",
    _tile,
    repeats=integer(2),
    since=[Since(20260114, "along the depth", lambda x, repeats: len(x) == 4 and repeats[1] != 1)],
)
define_layer(
    "Padding",
    _padding,
    top=integer(0, 0),
    bottom=integer(1, 0),
    left=integer(2, 0),
    right=integer(3, 0),
    type=integer(4, Border.CONSTANT),
    value=real(5, 0.0),
    front=integer(7, 0),
    behind=integer(8, 0),
    # Only the Vulkan code lacked this.
    since=[Since(20260526, "by copies on four axes", lambda x, **p: len(x) == 4 and p["type"] != Border.CONSTANT)],
)
define_layer("PixelShuffle", _pixel_shuffle, upscale_factor=integer(0, 1), mode=integer(1, 0))
define_layer("Reorg", _reorg, stride=integer(0, 1), mode=integer(1, 0))
define_layer("ShuffleChannel", unchanged, group=integer(0, 1))
