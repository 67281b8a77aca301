"""What calibration remembers of a layer's input. Its size does not grow with the number of samples."""

import numpy as np

from .._ir.schema import FLOAT, Array

FOLDS = 8
_TAIL = 16  # the extremes that are kept of each channel in each fold
_SPAN = 512  # the most weights of a row that make up for one another's rounding


class Channels:
    """The moments and the extremes of each channel. Samples fall into folds, so that a range can be tried on others."""

    def __init__(self, channels: int) -> None:
        self.samples = self.count = 0
        self._sums, self._squares = np.zeros((2, channels))
        self._tails = np.full((2, FOLDS, channels, _TAIL), -np.inf, FLOAT)

    def add(self, x: Array) -> None:
        """`x` is [channels, places]."""
        starts, fold = np.arange(0, x.shape[1], -(-x.shape[1] // _TAIL)), self.samples % FOLDS
        found = np.stack([-np.minimum.reduceat(x, starts, 1), np.maximum.reduceat(x, starts, 1)])
        self._tails[:, fold] = np.sort(np.concatenate([self._tails[:, fold], found], -1))[..., -_TAIL:]
        self._sums += x.sum(1)
        self._squares += np.einsum("cp,cp->c", x, x)
        self.samples, self.count = self.samples + 1, self.count + x.shape[1]

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self._squares).all())

    @property
    def lows(self) -> Array:
        """[folds, channels, tail]; infinite where there were too few."""
        return -self._tails[0, : self.samples]

    @property
    def highs(self) -> Array:
        return self._tails[1, : self.samples]

    @property
    def power(self) -> Array:
        return np.asarray(self._squares / self.count)

    @property
    def variance(self) -> Array:
        return np.asarray(np.maximum(self.power - (self._sums / self.count) ** 2, 0))


class Patches:
    """The mean of what a kernel sees, and its covariance within spans of columns."""

    def __init__(self, groups: int, columns: int) -> None:
        width = -(-columns // -(-columns // _SPAN))
        self.spans = [slice(start, min(start + width, columns)) for start in range(0, columns, width)]
        self.count = 0
        self._origin, self._sums = np.zeros((2, groups, columns), FLOAT)
        self._products = [np.zeros((groups, *[span.stop - span.start] * 2), FLOAT) for span in self.spans]

    def add(self, patches: Array) -> None:
        """`patches` is [groups, columns, places]. They are centred roughly, so that float32 holds the covariance."""
        if not self.count:
            self._origin = patches.mean(2)
        patches = patches - self._origin[..., None]
        self.count += patches.shape[2]
        self._sums += patches.sum(2)
        for span, products in zip(self.spans, self._products):
            products += patches[:, span] @ patches[:, span].mT

    @property
    def mean(self) -> Array:
        return np.asarray(self._origin + self._sums / self.count)

    def covariance(self, n: int) -> Array:
        """Of the span `n`."""
        mean = self._sums[:, self.spans[n], None].astype(float) / self.count
        return np.asarray(self._products[n] / self.count - mean * mean.mT)
