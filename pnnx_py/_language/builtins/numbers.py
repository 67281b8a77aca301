"""Numbers: `min`, `max`, `floor`, `ceil` and `divides` also take open sizes."""

import functools
import math
from typing import Any

import numpy as np

from ..._sizes import dims
from .registry import borrower, define_function

borrow = borrower(__name__)
borrow(abs, "abs(x)", "The magnitude of a number, or of an array's elements.")
borrow(int, "int(x)", "The number, rounded towards zero.")
borrow(float, "float(x)", "The number as a float.")
borrow(bool, "bool(x)", "Whether it is true.")


@define_function
def min_(*items: Any) -> Any:
    """The least of the arguments, or of one list."""
    return functools.reduce(dims.minimum, items[0] if len(items) == 1 else items)


@define_function
def max_(*items: Any) -> Any:
    """The greatest of the arguments, or of one list."""
    return functools.reduce(dims.maximum, items[0] if len(items) == 1 else items)


@define_function
def floor(x: Any) -> Any:
    """Rounds a number, or an array's elements, down."""
    return np.floor(x) if isinstance(x, np.ndarray) else math.floor(x)


@define_function
def ceil(x: Any) -> Any:
    """Rounds a number, or an array's elements, up."""
    return np.ceil(x) if isinstance(x, np.ndarray) else math.ceil(x)


@define_function
def divides(a: dims.Dim, b: dims.Dim) -> bool:
    """Whether `b` is a multiple of `a` at every size."""
    return dims.exact_quotient(b, a) is not None


@define_function
def default(value: Any, otherwise: Any) -> Any:
    """`value`, or `otherwise` if that is None."""
    return otherwise if value is None else value
