"""Normalisation layers, and others with a weight for each channel."""

from collections.abc import Callable
from typing import Any

from ..._sizes.constraints import unify
from ..._sizes.dims import Shape
from ..layer import RAW, Since, define_layer, four_axes, has, integer, real, size_of, unchanged


def _may_be_packed(x: Shape, **_: Any) -> bool:
    """On x86, packed rows got an approximate square root, with errors of 0.0002 that add up in a transformer."""
    return len(x) > 1 and (not isinstance(x[0], int) or x[0] % 4 == 0)


def _sized(dim: int, name: str) -> Callable[..., Shape]:
    def shape(x: Shape, **params: Any) -> Shape:
        unify(x[dim], params[name], f"the input and {name}")
        return x

    return shape


define_layer(
    "BatchNorm",
    _sized(0, "channels"),
    channels=integer(0, size_of("slope_data")),
    eps=real(1, 0.0),
    slope_data=RAW,
    mean_data=RAW,
    var_data=RAW,
    bias_data=RAW,
)
define_layer("PReLU", _sized(0, "num_slope"), num_slope=integer(0, size_of("slope_data")), slope_data=RAW)
define_layer(
    "GroupNorm",
    _sized(0, "channels"),
    group=integer(0, 1),
    channels=integer(1, 0),
    eps=real(2, 0.001),
    affine=integer(3, has("gamma_data")),
    gamma_data=RAW,
    beta_data=RAW,
)
_ROW_NORM: Any = {
    "affine_size": integer(0, 0),
    "eps": real(1, 0.001),
    "affine": integer(2, has("gamma_data")),
    "since": [*four_axes(20260526), Since(20261020, "on packed rows", _may_be_packed, only_rounding=True)],
}
define_layer("LayerNorm", _sized(-1, "affine_size"), **_ROW_NORM, gamma_data=RAW, beta_data=RAW)
define_layer("RMSNorm", _sized(-1, "affine_size"), **_ROW_NORM, gamma_data=RAW)
define_layer("LRN", unchanged, local_size=integer(1, 5), alpha=real(2, 1.0), beta=real(3, 0.75), bias=real(4, 1.0))
define_layer(
    "Normalize",
    unchanged,
    across_spatial=integer(0, 0),
    channel_shared=integer(1, lambda _: 1),
    eps=real(2, 0.0001),
    scale_data_size=integer(3, size_of("scale_data")),
    across_channel=integer(4, 1),
    eps_mode=integer(9, lambda _: 1),  # the length is at least eps
    scale_data=RAW,
)
