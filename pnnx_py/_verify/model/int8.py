"""Judging files with int8 layers. Single elements may be far off there, so errors are pooled over all samples."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._ir.schema import Array
from ..noise import Noise

_LEAST_TOLERANCE = 0.15
_MARGIN = 3  # over the error that calibration measured on other samples


def tolerance_for(manifest: Mapping[str, Any]) -> float:
    return max(_LEAST_TOLERANCE, _MARGIN * (manifest.get("int8", {}).get("error") or 0))


class Pool:
    """The error of each output. For integers it is the share that differ."""

    def __init__(self) -> None:
        self._noises = defaultdict[str, Noise](Noise)
        self._misses = defaultdict[str, list[float]](list)

    def add(self, name: str, got: Array, want: Array) -> float:
        """Gives the error on this sample alone."""
        if want.dtype.kind != "f":
            self._misses[name].append(np.sum(got != want) / max(want.size, 1) if got.shape == want.shape else 1.0)
            return self._misses[name][-1]
        for noise in (self._noises[name], alone := Noise()):
            noise.add([got], [want])
        return alone.error

    @property
    def errors(self) -> dict[str, float]:
        shares = {name: float(np.mean(misses)) for name, misses in self._misses.items()}
        return shares | {name: noise.error for name, noise in self._noises.items()}
