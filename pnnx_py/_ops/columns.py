"""Between an image `[c, h, w]` and its windows as columns, `[c * kernel, windows]`."""

from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import Array, Descriptor
from .._ir.traits import Trait
from .._sizes.constraints import unify
from .._sizes.dims import Shape, product
from . import spans
from .define import define_operator, expect
from .window import Ints, padding_of, per_axis, window_counts, windows

_SPELL = {"kernel_size": per_axis(2), "dilation": per_axis(2, 1), "padding": padding_of(2), "stride": per_axis(2, 1)}


def _columns_of(image: Shape, *, kernel_size: Ints, dilation: Ints, padding: Shape, stride: Ints) -> Shape:
    expect(len(image) == 3, f"{list(image)} should be channels, height and width")
    return image[0] * product(kernel_size), product(window_counts(image[1:], kernel_size, stride, dilation, padding))


def _unfolded(x: Operand, **window: Any) -> Descriptor:
    return Descriptor(x.dtype, _columns_of(x.shape, **window))


def _folded(x: Operand, *, output_size: Shape, **window: Any) -> Descriptor:
    expect(x.rank == 2, f"{list(x.shape)} should be a matrix of columns")
    image = (x.shape[0] // product(window["kernel_size"]), *output_size)
    for given, needed in zip(x.shape, _columns_of(image, **window)):
        unify(given, needed, f"the columns {list(x.shape)} and the image {list(image)}")
    return Descriptor(x.dtype, image)


@define_operator("F.unfold", _unfolded, spell=_SPELL, traits=Trait.MOVES, span=spans.first_or_zero)
def unfold(input: Array, *, kernel_size: Ints, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> Array:
    seen = windows(input, kernel_size, stride, dilation, padding, False, 0)
    return seen.transpose(0, 3, 4, 1, 2).reshape(-1, seen.shape[1] * seen.shape[2])


@define_operator(
    "F.fold", _folded, spell=_SPELL | {"output_size": per_axis(2)}, traits=Trait.LINEAR, span=spans.unbounded
)
def fold(
    input: Array, *, output_size: Ints, kernel_size: Ints, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Array:
    """Adds each element to the place that `unfold` would take it from. Place 0 stands for the padding."""
    image = np.zeros((len(input) // np.prod(kernel_size), *output_size), input.dtype)
    places = np.arange(1, image.size + 1).reshape(image.shape)
    places = unfold(places, kernel_size=kernel_size, dilation=dilation, padding=padding, stride=stride)
    return np.bincount(places.ravel(), input.ravel(), image.size + 1)[1:].reshape(image.shape).astype(input.dtype)
