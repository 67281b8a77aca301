"""Reading an image between its pixels."""

from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.needs import Sample
from .._ir.schema import Array, Descriptor
from .._ir.traits import Trait
from .._sizes.constraints import at_least
from .._sizes.dims import Shape, may_be_empty, product
from . import spans
from .define import define_operator, expect
from .window import spatial_shape


def cubic(distance: Array) -> Array:
    a = -0.75  # as in PyTorch and ncnn
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def _nearest(old: int, new: int) -> Array:
    """In float32, as PyTorch and ncnn compute it: at some ratios that is a pixel off."""
    positions = np.arange(new, dtype=np.float32) * (np.float32(old) / np.float32(new))
    return np.minimum(positions.astype(np.int64), old - 1)


def _weights(old: int, new: int, mode: str, align_corners: bool) -> Array:
    """`[new, old]`: how much each output pixel takes of each input pixel."""
    index = np.arange(new)
    centre = index * (old - 1) / max(new - 1, 1) if align_corners else (index + 0.5) * old / new - 0.5
    taps = np.arange(-2, old + 2)
    distance = np.abs(centre[:, None] - taps)
    shares = cubic(distance) if mode == "bicubic" else np.maximum(1 - distance, 0)
    return shares @ np.eye(old)[np.clip(taps, 0, old - 1)]


def _interpolated(x: Operand, *, size: Shape, mode: str, align_corners: bool) -> Descriptor:
    expect(mode in ("nearest", "bilinear", "bicubic") and len(size) == 2, f"cannot resize to {size} in mode {mode!r}")
    spatial_shape(x, 2)
    return Descriptor(
        x.dtype, (*x.shape[:-2], *(n if may_be_empty(n) else at_least(n, 1, "the output size") for n in size))
    )


@define_operator(
    "F.interpolate",
    _interpolated,
    layout=Sample(2, channelwise=True),
    flops=lambda y, *_, **__: product(y.shape),
    traits=Trait.LINEAR,
    span=lambda x, *, mode, **_: spans.unbounded() if mode == "bicubic" else spans.summed(x),
)
def interpolate(input: Array, *, size: tuple[int, int], mode: str = "nearest", align_corners: bool = False) -> Any:
    if mode == "nearest":
        return input[..., _nearest(input.shape[-2], size[0]), :][..., _nearest(input.shape[-1], size[1])]
    rows, columns = (_weights(old, new, mode, align_corners) for old, new in zip(input.shape[-2:], size))
    return rows @ input @ columns.T
