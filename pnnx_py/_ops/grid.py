"""Reading an image at the points of a grid."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import FLOAT, Array, Descriptor
from .._ir.traits import Trait
from .._sizes.constraints import unify
from .._sizes.dims import product
from .define import define_operator, expect
from .resample import cubic

_OFFSETS = {"nearest": (0,), "bilinear": (0, 1), "bicubic": (-1, 0, 1, 2)}


def _sampled(x: Operand, grid: Operand, *, mode: str, padding_mode: str, planar: bool, **_: Any) -> Descriptor:
    expect(mode in _OFFSETS, f"there is no sampling mode {mode!r}")
    expect(padding_mode in ("zeros", "border", "reflection"), f"there is no padding mode {padding_mode!r}")
    fits = x.rank == grid.rank and grid.shape[0 if planar else -1] == x.rank - (1 if planar else 2)
    expect(fits, f"a grid of {list(grid.shape)} does not fit an image of {list(x.shape)}")
    if planar:
        return Descriptor(FLOAT, (x.shape[0], *grid.shape[1:]))
    return Descriptor(FLOAT, (unify(x.shape[0], grid.shape[0], "the batches"), x.shape[1], *grid.shape[1:-1]))


def _taps(g: Array, size: int, mode: str, padding_mode: str, align_corners: bool) -> Iterator[tuple[Array, Array]]:
    """Along one axis: the pixels that each point reads, and their weights."""
    centre = (g + 1) / 2 * (size - 1) if align_corners else ((g + 1) * size - 1) / 2
    for offset in _OFFSETS[mode]:
        pixel = (np.rint if mode == "nearest" else np.floor)(centre) + offset
        distance = np.abs(centre - pixel)
        weight = cubic(distance) if mode == "bicubic" else 1 - distance * (mode == "bilinear")
        if padding_mode == "reflection":
            low, span = (0, max(size - 1, 1)) if align_corners else (-0.5, size)
            pixel = low + span - np.abs((pixel - low) % (2 * span) - span)
        inside = np.clip(pixel, 0, size - 1)
        yield inside.astype(np.int64), weight * (inside == pixel) if padding_mode == "zeros" else weight


@define_operator(
    "F.grid_sample", _sampled, exact=True, traits=Trait.SAMPLES, flops=lambda y, *_, **__: product(y.shape)
)
def grid_sample(
    input: Array,
    grid: Array,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    planar: bool = False,
) -> Any:
    """`planar` is the layer's form: there is no batch axis, and the grid's coordinates come first."""

    def sample(image: Array, planes: Array) -> Any:
        axes = [_taps(g, size, mode, padding_mode, align_corners) for g, size in zip(planes[::-1], image.shape[1:])]
        corners = (zip(*corner) for corner in itertools.product(*axes))
        return sum(image[:, *pixels] * np.prod(weights, 0) for pixels, weights in corners)

    return sample(input, grid) if planar else np.stack(list(map(sample, input, np.moveaxis(grid, -1, 1))))
