"""Choosing the grid on which a layer's input is rounded."""

import itertools
from typing import NamedTuple

import numpy as np

from .._ir.schema import FLOAT, Array
from .._ir.storage import chunks
from .._language.builtins.int8 import TOP_CODE
from .statistics import Channels

# At 0 all channels have one step, which spares the weights. At 1 each has its own, which spares the input.
_EQUALISATIONS = (0.0, 0.25, 0.5, 0.75, 1.0)
_HEADROOMS = (0.85, 1.0, 1.15, 1.35, 1.6)
_LEAST_STEP = 2.0**-15  # ARM holds its inverse in fp16
_LEAST_SHARE = 1e-3  # of the widest channel, for one that the samples left idle
_COHERENCE = 8  # what is clipped has one sign and lies together, so later sums do not average it away
_COMPENSATED = 0.5  # about what compensation leaves of the weights' noise


class Grid(NamedTuple):
    """x = (code - zero)*step, with a number for each channel."""

    step: Array
    zero: Array


class _Form(NamedTuple):
    zero: float | None  # of all channels; None gives each its own
    floor: float  # the bounds that an activation sets
    ceiling: float


def best_grid(weights: Array, seen: Channels, *, shifted: bool, one_zero: bool) -> Grid:
    """The grid that adds the least noise to a convolution's outputs. What it clips is measured on unseen folds."""
    lows, highs = seen.lows.min(2), seen.highs.max(2)
    low, high = lows.min(0), highs.max(0)
    zero = 0.0 if not shifted else _common_zero(low.min(), high.max()) if one_zero else None
    form = _Form(zero, -_bound(-low), _bound(high))
    others = -_most_of_others(-lows), _most_of_others(highs)

    variance = seen.variance.reshape(len(weights), 1, -1)
    energies, peaks = np.square(weights).sum(3), np.abs(weights).max(3)
    spread = (energies * variance).sum(2, keepdims=True)
    heed = 1 / (spread + spread.mean() + 1e-30)  # a later layer may well magnify a quiet output
    gains = (energies * heed).sum(1).ravel()

    def noise(choice: tuple[float, float]) -> float:
        step = _grid(low, high, form, *choice).step
        clipped = _clipped(seen, _grid(*others, form, *choice))
        steps = step.reshape(variance.shape)
        weight_steps = (peaks * steps).max(2, keepdims=True) / TOP_CODE
        from_weights = (heed * weight_steps**2 * (variance / steps**2).sum(2, keepdims=True)).sum() * weights.shape[3]
        return float(gains @ (step**2 / 12 + _COHERENCE * clipped) + _COMPENSATED * from_weights / 12)

    return _grid(low, high, form, *min(itertools.product(_EQUALISATIONS, _HEADROOMS), key=noise))


def balancing_steps(weights: Array, seen: Channels) -> Array:
    """For a product that scales its input as it runs: input and weights share each channel's excess evenly."""
    inputs = np.maximum(-seen.lows.min((0, 2)), seen.highs.max((0, 2)))
    columns = np.max([np.abs(chunk).max(0) for chunk in chunks(weights)], 0)
    inputs, columns = (np.maximum(peaks, 0.1 * np.median(peaks) + 1e-12) for peaks in (inputs, columns))
    steps = np.sqrt(inputs / columns)
    return np.asarray(np.clip(steps / steps.min(), 1, 1 / _LEAST_SHARE), FLOAT)


def _grid(low: Array, high: Array, form: _Form, equalisation: float, headroom: float) -> Grid:
    """The last axis holds the channels."""
    if form.zero is None:
        needed, most = (high - low) / (2 * TOP_CODE), (form.ceiling - form.floor) / (2 * TOP_CODE)
    else:
        above, below = max(TOP_CODE - form.zero, 1), max(TOP_CODE + form.zero, 1)
        needed = np.maximum(np.maximum(high / above, -low / below), 0)
        most = max(form.ceiling / above, -form.floor / below)
    widest = needed.max(-1, keepdims=True)
    step = headroom * np.maximum(needed, _LEAST_SHARE * widest) ** equalisation * widest ** (1 - equalisation)
    step = np.maximum(np.minimum(step, most), _LEAST_STEP).astype(FLOAT)
    if form.zero is not None:
        return Grid(step, np.full_like(step, form.zero))
    half = TOP_CODE * step
    centre = np.maximum(np.minimum((low + high) / 2, form.ceiling - half), form.floor + half)
    if np.isfinite(form.floor):  # values crowd at the floor, so it is never cut off
        centre = np.minimum(centre, np.maximum(low, form.floor) + half)
    return Grid(step, np.rint(-centre / step).astype(FLOAT))


def _clipped(seen: Channels, grids: Grid) -> Array:
    """The mean square that each channel loses, with a grid for each fold."""
    bottom, top = (((code - grids.zero) * grids.step)[..., None] for code in (-TOP_CODE, TOP_CODE))
    beyond = np.maximum(bottom - seen.lows, 0) ** 2 + np.maximum(seen.highs - top, 0) ** 2
    return np.asarray(beyond.sum((0, 2)) / seen.count)


def _common_zero(low: float, high: float) -> float:
    low, high = min(low, 0), max(high, 1e-30)
    return float(np.rint(-TOP_CODE * (high + low) / (high - low)))


def _bound(extremes: Array) -> float:
    """An extreme that several channels share is an activation's bound."""
    top = extremes.max()
    return float(top) if (extremes >= top - 1e-4 * abs(top)).sum() > 1 else np.inf


def _most_of_others(values: Array) -> Array:
    """For each fold, the greatest value among the other folds."""
    ranked = np.sort(values, 0)
    return np.asarray(np.where(values == ranked[-1], ranked[-2:][0], ranked[-1]))
