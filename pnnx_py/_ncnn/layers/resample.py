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


def _may_be_below_kernel(x: Shape, *_: Shape, resize_type: int, **__: Any) -> bool:
    """Older releases read outside such an axis."""
    taps = 4 if resize_type == Resize.BICUBIC else 2 if resize_type == Resize.BILINEAR else 0
    return not all(known_at_least(size, taps) for size in x[1:])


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
    since=[Since(20261020, "on an axis that may be shorter than its kernel", _may_be_below_kernel)],
)
