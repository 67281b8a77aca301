"""From what a layer reads on the samples to the parameters that ask for its int8 form."""

import numpy as np

from .._ir.schema import Array, Params
from .grids import balancing_steps, best_grid
from .rounding import rounded
from .sites import Convolution, Product, Site
from .statistics import Channels, Patches

_PATCHES = 256  # from each sample


class Calibrator:
    """A table needs nothing."""

    def __init__(self, site: Site) -> None:
        pass

    def add(self, x: Array) -> None:
        pass

    def request(self, *, shifted: bool) -> Params | None:
        """Nothing if the input was not finite. `shifted` allows zero points."""
        return {"int8": True}


class _OfProduct(Calibrator):
    def __init__(self, site: Product) -> None:
        self._site, self._channels = site, Channels(site.weights.shape[1])

    def add(self, x: Array) -> None:
        self._channels.add(self._site.by_channel(x))

    def request(self, *, shifted: bool) -> Params | None:
        if not self._channels.is_finite:
            return None
        return {"int8": True, "input_step": balancing_steps(self._site.weights, self._channels)}


class _OfConvolution(Calibrator):
    def __init__(self, site: Convolution) -> None:
        groups, _, channels, taps = site.weights.shape
        self._site, self._random = site, np.random.default_rng(0)
        self._channels, self._patches = Channels(groups * channels), Patches(groups, channels * taps)

    def add(self, x: Array) -> None:
        self._channels.add(x.reshape(len(x), -1))
        self._patches.add(self._site.patches(x, _PATCHES, self._random))

    def request(self, *, shifted: bool) -> Params | None:
        if not self._channels.is_finite:
            return None
        weights, bias = self._site.weights, self._site.layer.params["bias_data"]
        grid = best_grid(weights, self._channels, shifted=shifted, one_zero=self._site.is_padded)
        exact = weights.reshape(*weights.shape[:2], -1)
        on_grid = rounded(exact, grid.step.repeat(weights.shape[3]).reshape(len(weights), -1), self._patches)
        lost = ((exact - on_grid) @ self._patches.mean[..., None]).ravel()  # on average, so the bias can restore it
        corrected = lost if bias is None else bias.ravel() + lost
        return {"int8": True, "input_step": grid.step, "input_zero": grid.zero} | {
            "weight_data": on_grid,
            "bias_data": corrected,
            "bias_term": 1,
        }


def calibrator_for(site: Site) -> Calibrator:
    if isinstance(site, Convolution):
        return _OfConvolution(site)
    return _OfProduct(site) if isinstance(site, Product) else Calibrator(site)
