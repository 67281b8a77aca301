"""The core vocabulary: pnnx's names with PyTorch's meanings. Importing a module registers its operators."""

from . import (
    attention,
    columns,
    conv,
    elementwise,
    grid,
    indexing,
    linear,
    movement,
    norm,
    order,
    pool,
    quantize,
    recurrent,
    reduce,
    resample,
    sequence,
)

__all__ = [
    "attention",
    "columns",
    "conv",
    "elementwise",
    "grid",
    "indexing",
    "linear",
    "movement",
    "norm",
    "order",
    "pool",
    "quantize",
    "recurrent",
    "reduce",
    "resample",
    "sequence",
]
