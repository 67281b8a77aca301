"""How far apart two tensors are."""

import math
from typing import NamedTuple

import numpy as np

from .._ir.schema import Array


class Difference(NamedTuple):
    absolute: float
    relative: float
    cosine: float


def relative_error(got: Array, want: Array) -> float:
    """The worst error, relative to the element's magnitude plus the tensor's mean magnitude."""
    got, want = np.asarray(got, np.float64), np.asarray(want, np.float64)
    if got.shape != want.shape:
        return math.inf
    finite = np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True) or not np.isfinite(got[finite]).all():
        return math.inf
    return float((np.abs(got[finite] - want[finite]) / _scale(want[finite])).max()) if finite.any() else 0.0


def outliers(got: Array, want: Array, slack: Array, tolerance: float) -> int:
    """How many elements are further off than the tolerance and their own slack together."""
    got, want, slack = (np.asarray(array, np.float64)[np.isfinite(want)] for array in (got, want, slack))
    return int((np.abs(got - want) > slack + tolerance * _scale(want)).sum())


def _scale(want: Array) -> Array:
    return np.asarray(np.abs(want) + np.abs(want).mean() + 1e-4)


def difference(got: Array, want: Array) -> Difference:
    relative = relative_error(got, want)
    if relative == math.inf:
        return Difference(math.inf, math.inf, math.nan)
    a, b = (np.asarray(x, np.float64)[np.isfinite(want)] for x in (got, want))
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    cosine = a @ b / lengths if lengths else np.array_equal(a, b)
    return Difference(float(np.abs(a - b).max(initial=0)), relative, float(cosine))
