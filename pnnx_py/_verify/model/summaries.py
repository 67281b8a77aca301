"""What a worker can send in place of a whole blob. Each function travels alone, so it uses nothing but `np`."""

import numpy as np

from ..._ir.schema import Array


def nothing(mat: Array) -> tuple[()]:
    """For a run that only times the layers, or looks for the one that fails."""
    return ()


def peak(mat: Array) -> float:
    """The largest finite magnitude."""
    return float(np.abs(mat).max(initial=0, where=np.isfinite(mat)))


def peak_and_longest_row(mat: Array) -> list[float]:
    """The largest finite magnitude, and the largest Euclidean length along the last axis."""
    finite = np.where(np.isfinite(mat), mat, 0)
    return [np.abs(finite).max(), np.sqrt(np.square(finite, dtype=np.float64).sum(axis=-1).max())]
