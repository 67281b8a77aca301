"""int8: weights as codes from -127 to 127."""

import numpy as np

from ..._ir.schema import FLOAT, Array
from ..._ir.storage import chunks
from ..values import Builder
from .registry import building, define_function

TOP_CODE = 127


@define_function
def encoded(rows: Array, block: int = 0, factors: Array | None = None) -> tuple[Array, Array]:
    """The codes of the matrix `rows*factors`, and a scale for each `block` of each row: `code = weight*scale`.

    By default a row is one block. The largest weight of a block gets the code 127 or -127.
    """
    block = block or rows.shape[1]
    codes, scales, start = np.empty(rows.shape, np.int8), [], 0
    for chunk in chunks(rows):
        part = chunk if factors is None else chunk * factors
        scales.append(block_scales(part, block))
        codes[start : (start := start + len(part))] = np.rint(part * scales[-1].repeat(block, 1)[:, : rows.shape[1]])
    return codes, np.concatenate(scales)


def block_scales(rows: Array, block: int) -> Array:
    peaks = np.maximum.reduceat(np.abs(rows), np.arange(0, rows.shape[1], block), axis=1)
    return (TOP_CODE / np.where(peaks > 1e-30, peaks, TOP_CODE)).astype(FLOAT)  # ncnn divides by a scale


@building
def target_int8(builder: Builder) -> bool:
    """Whether the layers that gain from it will be quantised."""
    return builder.graph.target.int8
