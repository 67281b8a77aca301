"""Rounding weights so that each makes up for the errors of those before it, as far as their inputs are correlated."""

import numpy as np

from .._ir.schema import FLOAT, Array
from .._language.builtins.int8 import TOP_CODE, block_scales
from .statistics import Patches

_DAMPING = 0.02
_BATCH = 32  # columns whose errors are passed on in one matrix product


def rounded(weights: Array, steps: Array, seen: Patches) -> Array:
    """Weights of [groups, outputs, columns], moved onto the grid that `encoded` will find in `weights*steps`."""
    stepped = weights * steps[:, None]
    rows = stepped.reshape(len(weights) if len(weights) > 1 else weights.shape[1], -1)
    scales = block_scales(rows, rows.shape[1]).reshape(len(weights), -1, 1)
    codes = stepped * scales
    for n, span in enumerate(seen.spans):
        covariance = seen.covariance(n) / (steps[:, span, None] * steps[:, None, span])
        codes[..., span] = _compensated(codes[..., span], _damped(covariance, seen.count))
    return np.asarray(codes / scales / steps[:, None], FLOAT)


def _damped(covariance: Array, count: int) -> Array:
    """The fewer the patches, the less their correlations are trusted. Each code also has its own rounding noise."""
    width, variances = covariance.shape[1], np.abs(np.einsum("gcc->gc", covariance))
    extra = variances * (_DAMPING + width / count) + _DAMPING * variances.mean(1, keepdims=True) + 1 / 12
    return np.asarray(covariance + extra[..., None] * np.eye(width))


def _compensated(exact: Array, covariance: Array) -> Array:
    """Babai's nearest plane. The liveliest inputs come first, while there are most others left to make up for them."""
    order = np.argsort(-np.einsum("gcc->c", covariance), kind="stable")
    factor = np.linalg.cholesky(covariance[:, order[::-1, None], order[::-1]])[:, ::-1, ::-1]
    feedback = np.ascontiguousarray((factor / np.einsum("gcc->gc", factor)[:, None]).mT, FLOAT)
    wanted = np.ascontiguousarray(exact[..., order].mT)
    # The largest weight keeps its code, since it tells the scale.
    lowest = np.where(wanted > TOP_CODE - 1e-3, TOP_CODE, -TOP_CODE).astype(FLOAT)
    highest = np.where(wanted < 1e-3 - TOP_CODE, -TOP_CODE, TOP_CODE).astype(FLOAT)
    errors = np.zeros_like(wanted)
    for start in range(0, len(order), _BATCH):
        batch = slice(start, start + _BATCH)
        aims = wanted[:, batch] + feedback[:, batch, :start] @ errors[:, :start]
        for n, aim in enumerate(aims.swapaxes(0, 1), start):
            code = np.rint(aim + (feedback[:, n, None, start:n] @ errors[:, start:n])[:, 0])
            errors[:, n] = wanted[:, n] - np.minimum(np.maximum(code, lowest[:, n]), highest[:, n])
    return np.asarray(np.rint(wanted - errors).mT[..., np.argsort(order)])
