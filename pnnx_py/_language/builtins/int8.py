"""int8: weights as codes from -127 to 127."""

import functools

import numpy as np

from ..._ir.schema import FLOAT, Array
from ..._ir.storage import chunks
from ..values import Builder
from .registry import building, define_function

TOP_CODE = 127
_PROBED = 32  # rows
_MOST = 0.75


@define_function
def encoded(
    rows: Array, block: int = 0, factors: Array | None = None, rotation: Array | None = None
) -> tuple[Array, Array]:
    """The codes of the matrix `rows*factors`, and a scale for each `block` of each row: `code = weight*scale`.

    By default a row is one block. The largest weight of a block gets the code 127 or -127, or a lesser one if the
    weights are quantised already and then need no rounding. Each run of `len(rotation)` weights is first multiplied by
    that matrix.
    """
    block = block or rows.shape[1]
    codes, scales, start = np.empty(rows.shape, np.int8), [], 0
    scales_of = _own_scales if factors is None and rotation is None and _share_kept(rows, block) else block_scales
    for chunk in chunks(rows):
        part = chunk if factors is None else chunk * factors
        part = part if rotation is None else (part.reshape(-1, len(rotation)) @ rotation).reshape(part.shape)
        scales.append(scales_of(part, block))
        codes[start : (start := start + len(part))] = np.rint(part * scales[-1].repeat(block, 1)[:, : rows.shape[1]])
    return codes, np.concatenate(scales)


def block_scales(rows: Array, block: int) -> Array:
    peaks = np.maximum.reduceat(np.abs(rows), np.arange(0, rows.shape[1], block), axis=1)
    return (TOP_CODE / np.where(peaks > 1e-30, peaks, TOP_CODE)).astype(FLOAT)  # ncnn divides by a scale


@define_function
def hadamard(n: int) -> Array:
    """An orthogonal matrix that spreads each of `n` features evenly over all. `n` is a power of two."""
    return _hadamard(n)


@functools.cache  # layers are seen to be equal if they have the same array
def _hadamard(n: int) -> Array:
    places = np.arange(n)
    signs = np.sign(np.sin((places + 1) ** 2))  # without them, the features' mean would pile up in the first
    return np.asarray(signs[:, None] * (-1.0) ** np.bitwise_count(places[:, None] & places) / np.sqrt(n), FLOAT)


@define_function
def keeps_codes(rows: Array, block: int = 0) -> bool:
    """Whether the matrix is quantised already, so that `encoded` has next to nothing to round."""
    return _share_kept(rows, block or rows.shape[1]) >= _MOST


def _share_kept(rows: Array, block: int) -> float:
    """Of the blocks in some rows."""
    some = np.asarray(rows[:: 1 + len(rows) // _PROBED], FLOAT)
    return float(_are_whole(_blocks(some, block) * _own_scales(some, block)[..., None]).mean())


def _own_scales(rows: Array, block: int) -> Array:
    """The least gap between the weights of a block is most likely their step, and failing that the least in its row."""
    sizes = np.sort(np.abs(_blocks(rows, block)))
    scales = widest = block_scales(rows, block)
    gaps, peaks = np.diff(sizes, prepend=FLOAT.type(0)), sizes[..., -1]
    steps = np.where(gaps > peaks[..., None] / (4 * TOP_CODE), gaps, np.inf).min(-1)
    for step in (steps.min(1, keepdims=True), steps):
        top = np.clip(np.rint(peaks / step), 1, TOP_CODE)
        own = widest * (top * (TOP_CODE // top) / TOP_CODE)
        scales = np.where(_are_whole(sizes * own[..., None]), own, scales)
    return scales


def _blocks(rows: Array, block: int) -> Array:
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % block)]).reshape(len(rows), -1, block)


def _are_whole(blocks: Array) -> Array:
    return np.asarray(np.abs(blocks - np.rint(blocks)).max(-1) < 0.01)


@building
def target_int8(builder: Builder) -> bool:
    """Whether the layers that gain from it will be quantised."""
    return builder.graph.target.int8
