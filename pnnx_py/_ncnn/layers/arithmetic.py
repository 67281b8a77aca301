"""Elementwise layers and reductions."""

from typing import Any

from ..._ir.schema import FLT_MAX
from ..._ops.define import axes, axis, expect
from ..._sizes.constraints import broadcast
from ..._sizes.dims import Shape
from ..layer import RAW, Since, define_layer, four_axes, integer, real, size_of, unchanged
from .enums import Binary, Reduce, Unary


def _binary(a: Shape, b: Shape | None = None, /, *, with_scalar: int, **_: Any) -> Shape:
    """A lower rank aligns with the outer axes; only a vector that does not fit there goes to the innermost."""
    expect((b is None) == bool(with_scalar), "BinaryOp takes two blobs, or one and a scalar")
    if b is None:
        return a
    small, large = sorted((a, b), key=len)
    ones = (1,) * (len(large) - len(small))
    return broadcast(large, ones + small if len(small) == 1 and small[0] != large[0] else small + ones)


def _reduction(x: Shape, *, reduce_all: int, keepdims: int, **params: Any) -> Shape:
    reduced = axes(None if reduce_all else params["axes"], len(x))
    return tuple(1 if a in reduced else n for a, n in enumerate(x) if keepdims or a not in reduced) or (1,)


def _types_from(first: int, release: int) -> list[Since]:
    return [Since(release, f"with an op_type from {first}", lambda *_, op_type, **__: op_type >= first)]


def _along(x: Shape, **params: Any) -> Shape:
    axis(params["axis"], len(x))
    return x


# From 20250428 on, the threads shared their running maxima and sums.
_ACROSS_ROWS = Since(20260114, "on any axis but the last", lambda x, *, axis, **_: axis not in (-1, len(x) - 1))

for _name in ("Sigmoid", "TanH", "Swish", "Mish"):
    define_layer(_name, unchanged)
for _name in ("Erf", "Exp", "Log"):
    define_layer(_name, unchanged, since=four_axes(20260526))
define_layer("ReLU", unchanged, slope=real(0, 0.0))
define_layer("ELU", unchanged, alpha=real(0, 0.1))
define_layer("GELU", unchanged, fast_gelu=integer(0, 0))
for _name in ("HardSigmoid", "HardSwish"):  # only the Vulkan code ignored the depth
    define_layer(_name, unchanged, alpha=real(0, 0.2), beta=real(1, 0.5), since=four_axes(20250916))
define_layer("Clip", unchanged, min=real(0, -FLT_MAX), max=real(1, FLT_MAX))
define_layer("Threshold", unchanged, threshold=real(0, 0.0), since=four_axes(20260526))
define_layer("Power", unchanged, power=real(0, 1.0), scale=real(1, 1.0), shift=real(2, 0.0), since=four_axes(20260526))
define_layer("UnaryOp", unchanged, op_type=integer(0, Unary.ABS), since=_types_from(Unary.SIGN, 20260526))
define_layer(
    "BinaryOp",
    _binary,
    op_type=integer(0, Binary.ADD),
    with_scalar=integer(1, 0),
    b=real(2),
    since=_types_from(Binary.FMOD, 20260526),
)
define_layer(
    "Dequantize",
    unchanged,
    int32_input=True,
    since=four_axes(20260526),
    scale_data_size=integer(0, size_of("scale_data")),
    scale_data=RAW,
)
define_layer("Quantize", unchanged, scale_data_size=integer(0, size_of("scale_data")), scale_data=RAW)
define_layer("Softmax", _along, axis=integer(0, 0), fixbug0=integer(1, 1), since=[*four_axes(20250428), _ACROSS_ROWS])
define_layer("CumulativeSum", _along, axis=integer(0, 0), since=four_axes(20260526))
define_layer(
    "Reduction",
    _reduction,
    operation=integer(0, Reduce.SUM),
    reduce_all=integer(1, 0),
    coeff=real(2, 1.0),
    axes=integer(3),
    keepdims=integer(4, 0),
    fixbug0=integer(5, 1),
)
