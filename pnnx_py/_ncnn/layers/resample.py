"""Layers that read an image between its pixels."""

from typing import Any

from ..._ops.define import expect
from ..._sizes.dims import Shape, known_at_least
from ..layer import Since, define_layer, integer, real, sizes
from .enums import Resize


def _interp(x: Shape, *_: Shape, size_expr: Shape | None, **p: Any) -> Shape:
    """Of a 2-D Mat, only the width changes. Scales are whole numbers."""
    expect(len(x) in (2, 3), "Interp is used on [c, w] and [c, h, w] only")
    if p["height_scale"]:
        return (x[0], x[1] * int(p["height_scale"]), x[2] * int(p["width_scale"]))
    return (x[0], *(size_expr[::-1] if size_expr else (p["output_height"], p["output_width"]))[1 - len(x) :])


def _is_tiny_bicubic(x: Shape, *_: Shape, resize_type: int, **__: Any) -> bool:
    return resize_type == Resize.BICUBIC and any(known_at_least(3, size) for size in x[1:])


define_layer(
    "Interp",
    _interp,
    resize_type=integer(0, 0),
    height_scale=real(1),
    width_scale=real(2),
    output_height=integer(3),
    output_width=integer(4),
    align_corner=integer(6, 0),
    size_expr=sizes(9),
    since=[Since(20261020, "in bicubic mode on fewer than 4 pixels", _is_tiny_bicubic)],
)
