"""Stock layers that no built-in rule chooses, for users' rules."""

from typing import Any

from ..._ops.define import expect
from ..._sizes.constraints import unify
from ..._sizes.dims import Shape
from ..layer import RAW, define_layer, has, integer, real, size_of, unchanged
from .enums import Combine


def _alike(*xs: Shape, **_: Any) -> Shape:
    expect(len(set(xs)) == 1, "Eltwise does not broadcast")
    return xs[0]


def _scaled(x: Shape, *, scale_data_size: int, **_: Any) -> Shape:
    unify(x[0], scale_data_size, "the channels and their factors")
    return x


define_layer("AbsVal", unchanged)
define_layer("Softplus", unchanged)
define_layer("CELU", unchanged, alpha=real(0, 1.0))
define_layer("SELU", unchanged, alpha=real(0, 1.67326324), scale=real(1, 1.050700987))
define_layer("Dropout", unchanged, scale=real(0, 1.0))
define_layer("Eltwise", _alike, op_type=integer(0, Combine.PROD), coeffs=real(1))
define_layer(
    "Scale",
    _scaled,
    scale_data_size=integer(0, size_of("scale_data")),
    bias_term=integer(1, has("bias_data")),
    scale_data=RAW,
    bias_data=RAW,
)
