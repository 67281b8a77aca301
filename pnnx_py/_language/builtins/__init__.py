"""The functions that rules can call, a file for each topic. Operators are called by their own names instead."""

from . import (  # noqa: F401
    arrays,
    conditions,
    control,
    data_sizes,
    indices,
    int8,
    lists,
    masks,
    numbers,
    quantised,
    random,
    ranges,
    retired,
    sizes,
    tensors,
)
from .registry import CONSTANTS, FUNCTIONS

__all__ = ["CONSTANTS", "FUNCTIONS"]
