"""How far apart two tensors are."""

import math
from typing import NamedTuple

import numpy as np

from .._ir.schema import Array


class Difference(NamedTuple):
    absolute: float
    relative: float
    cosine: float


def relative_error(got: Array, want: Array, slack: Array | float = 0.0) -> float:
    """The worst error beyond `slack`, relative to the element's magnitude plus the tensor's mean magnitude."""
    got, want = np.asarray(got, np.float64), np.asarray(want, np.float64)
    if got.shape != want.shape:
        return math.inf
    finite = np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True) or not np.isfinite(got[finite]).all():
        return math.inf
    errors = np.abs(got[finite] - want[finite]) - np.broadcast_to(slack, want.shape)[finite]
    scale = np.abs(want[finite])
    return float((errors / (scale + scale.mean() + 1e-4)).max(initial=0)) if scale.size else 0.0


def difference(got: Array, want: Array) -> Difference:
    relative = relative_error(got, want)
    if relative == math.inf:
        return Difference(math.inf, math.inf, math.nan)
    a, b = (np.asarray(x, np.float64)[np.isfinite(want)] for x in (got, want))
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    cosine = a @ b / lengths if lengths else np.array_equal(a, b)
    return Difference(float(np.abs(a - b).max(initial=0)), relative, float(cosine))
