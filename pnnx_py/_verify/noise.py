"""The measure of what quantisation does: the root mean square error of a result, over its standard deviation."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from .._ir.schema import Array


class Noise:
    """Adds up over samples, for each result."""

    def __init__(self) -> None:
        self._errors, self._spreads = defaultdict[int, float](float), defaultdict[int, float](float)
        self._means = defaultdict[int, list[tuple[float, int]]](list)

    def add(self, got: Iterable[Array], want: Iterable[Array]) -> None:
        for n, (a, b) in enumerate(zip(got, want, strict=True)):
            if (right := b[finite := np.isfinite(b)].astype(float)).size:
                spread = right.var() * right.size
                # A length that depends on data may differ, and then nothing is taken to be right.
                self._errors[n] += np.square(a[finite] - right).sum() if a.shape == b.shape else spread
                self._spreads[n] += spread
                self._means[n].append((right.mean(), right.size))

    @property
    def error(self) -> float:
        """Of the worst result."""
        return max(map(self._error_of, self._errors), default=0.0)

    def _error_of(self, n: int) -> float:
        means, counts = np.array(self._means[n]).T
        spread = self._spreads[n] + counts @ (means - np.average(means, weights=counts)) ** 2
        error = math.sqrt(self._errors[n] / (spread or counts @ means**2 or 1))
        return math.inf if math.isnan(error) else error
