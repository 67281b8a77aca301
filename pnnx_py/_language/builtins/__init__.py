"""The functions that rules can call, a file for each topic. Operators are called by their own names instead."""

from . import arrays, conditions, control, indices, int8, lists, numbers, quantised, ranges, retired, sizes, tensors  # noqa: F401
from .registry import CONSTANTS, FUNCTIONS

__all__ = ["CONSTANTS", "FUNCTIONS"]
