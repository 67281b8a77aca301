"""How far apart two tensors are."""

import math

import numpy as np

from .._ir.schema import Array

TOLERANCE = 1e-3


def relative_error(got: Array, want: Array) -> float:
    """The worst error, relative to the element's magnitude plus the tensor's mean magnitude."""
    got, want = np.asarray(got, np.float64), np.asarray(want, np.float64)
    if got.shape != want.shape:
        return math.inf
    finite = np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True) or not np.isfinite(got[finite]).all():
        return math.inf
    scale = np.abs(want[finite])
    return float((np.abs(got[finite] - want[finite]) / (scale + scale.mean() + 1e-4)).max()) if scale.size else 0.0
