"""Arrays: constants, computed during conversion with NumPy's meanings. On tensors, call operators instead."""

import math
from typing import Any

import numpy as np

from ... import _limits
from ..._ir.schema import FLOAT, Array
from ..values import check_allocation
from .registry import borrower, define_function

borrow = borrower(__name__)
borrow(np.array, "array(items, dtype=None)", "An array of a number or of nested lists.")
borrow(np.ravel, "ravel(x)", "The elements along one axis.")
borrow(np.reshape, "reshape(x, shape)", "The same elements in another shape.")
borrow(np.transpose, "transpose(x, axes=None)", "The axes in another order; by default reversed.")
borrow(np.swapaxes, "swapaxes(x, axis1, axis2)", "Exchanges two axes.")
borrow(np.flip, "flip(x, axis=None)", "Reverses the elements along some axes; by default along all.")
borrow(np.concat, "concat(arrays, axis=0)", "Joins arrays along an axis that they have.")
borrow(np.stack, "stack(arrays, axis=0)", "Joins arrays along a new axis.")
borrow(np.where, "where(condition, x, y)", "`x` where the condition holds, and `y` elsewhere.")
borrow(np.clip, "clip(x, low, high)", "Keeps the elements within bounds.")
borrow(np.minimum, "minimum(x, y)", "The lesser of each pair of elements.")
borrow(np.maximum, "maximum(x, y)", "The greater of each pair of elements.")
borrow(np.amin, "amin(x, axis=None, keepdims=False)", "The least element.")
borrow(np.amax, "amax(x, axis=None, keepdims=False)", "The greatest element.")
borrow(np.sum, "total(x, axis=None, keepdims=False)", "The sum of the elements.")
borrow(np.sqrt, "sqrt(x)", "The square root.")
borrow(np.exp, "exp(x)", "The exponential.")
borrow(np.log, "log(x)", "The natural logarithm.")
borrow(np.sin, "sin(x)", "The sine.")
borrow(np.cos, "cos(x)", "The cosine.")
borrow(np.isfinite, "isfinite(x)", "Which elements are neither infinite nor NaN.")
borrow(np.nextafter, "nextafter(x, y)", "The next float after `x`, towards `y`.")


@define_function
def zeros(*shape: int) -> Array:
    """Zeros in float32."""
    check_allocation(math.prod(map(int, shape)))
    return np.zeros(shape, FLOAT)


@define_function
def ones(*shape: int) -> Array:
    """Ones in float32."""
    check_allocation(math.prod(map(int, shape)))
    return np.ones(shape, FLOAT)


@define_function
def arange(*bounds: Any) -> Array:
    """Evenly spaced numbers: `arange(end)`, or `arange(start, end[, step])`."""
    start, end, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    _limits.check(math.ceil((end - start) / step), _limits.RANGE_ELEMENTS, "elements in a range")
    return np.arange(start, end, step)


@define_function
def broadcast_to(x: Any, shape: tuple[int, ...]) -> Array:
    """Repeats the elements to fill the shape."""
    check_allocation(math.prod(map(int, shape)))
    return np.broadcast_to(x, shape)


@define_function
def item(x: Any) -> Any:
    """The only element, as a number."""
    return np.asarray(x).item()


@define_function
def astype(x: Any, dtype: str) -> Array:
    """The elements in another type, such as `"int64"`."""
    return np.asarray(x).astype(dtype)


@define_function
def by_columns(matrix: Array) -> bool:
    """Whether it lies transposed in memory, so that its transpose can be written with no copy."""
    return matrix.strides[0] < matrix.strides[1]
