"""Constants: their types, and computing them at conversion time."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _limits
from .._errors import ShapeError
from .._sizes.dims import Sym, Undecided, is_static
from .needs import Matrices, Rows
from .schema import FLOAT, INT, Array, Descriptor, Params, Schema, as_tuple, flattened
from .storage import store

if TYPE_CHECKING:
    from .graph import Operand

# More than these in one constant would be no shape but data, such as a table scaled by a length.
_MOST_SIZES, _MOST_TERMS = 24, 12
_BLAS_SPEEDUP = 64


@functools.cache  # NumPy works a type's name out anew each time
def computing_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """ncnn has one floating-point type, so the graph has one too. Floats of a byte or less are quantised."""
    return FLOAT if "float" in dtype.name and dtype != FLOAT and dtype.itemsize > 1 else dtype


def as_array(value: Any, dtype: np.dtype[Any] | None) -> tuple[Array, np.dtype[Any]]:
    """A constant's read-only array, and its type. An array that holds open sizes is of objects, whatever its type."""
    array = np.asarray(value)
    if array.dtype.kind in "SU":
        raise ShapeError(f"a tensor holds numbers, not the text {value!r}")
    if array.dtype == object:
        if dtype is None:
            dtype = INT if all(getattr(item, "denominator", 0) == 1 for item in array.flat) else FLOAT
        if any(isinstance(item, Sym) for item in array.flat):
            return array, dtype
    if dtype is None:
        dtype = array.dtype if array.dtype == FLOAT else computing_dtype(array.dtype)
    if array.dtype != dtype:
        with np.errstate(all="ignore"):
            array = array.astype(dtype)
    view = store.keep(array).view()
    view.flags.writeable = False
    return view, dtype


def fold(
    schema: Schema, inputs: Sequence[Operand | None], params: Params, outputs: Sequence[Descriptor]
) -> Sequence[Any] | None:
    """The operator's results, if they can be known now. What would take too long is left for ncnn to compute."""
    if schema.evaluate is None:
        return None
    known = not [x for x in inputs if x and x.value is None]
    if not known and [output for output in outputs if 0 not in output.shape]:
        return None
    shapes: list[Any] = [output.shape for output in outputs]
    if not all(map(is_static, shapes)) or not is_static(flattened(params.values())):
        return None
    if not known:
        return [np.zeros(shape, output.dtype) for shape, output in zip(shapes, outputs)]
    arrays = [x.value if x else None for x in inputs]
    given = [array for array in arrays if array is not None]
    for shape, output in zip(shapes, outputs):
        if math.prod(shape) > max((array.size for array in given), default=0):
            size = math.prod(shape) * output.dtype.itemsize
            _limits.check(size, _limits.CONSTANT_BYTES, "bytes in a folded constant")
    if _work(schema, inputs, params, outputs[0]) > _limits.FOLDING_WORK:
        return None
    symbolic = any(array.dtype == object for array in given)
    evaluate = schema.evaluate_symbolic if symbolic else schema.evaluate
    if evaluate is None or (symbolic and max(map(math.prod, shapes)) > _MOST_SIZES):
        return None
    store.note_read(sum(array.nbytes for array in given))
    try:
        with np.errstate(all="ignore"):
            results = as_tuple(evaluate(*arrays, **params))
    except Undecided:
        return None
    return None if symbolic and any(len(_terms_in(result)) > _MOST_TERMS for result in results) else results


def _work(schema: Schema, inputs: Sequence[Operand | None], params: Params, output: Descriptor) -> int:
    """In steps of NumPy's own loops. It hands products of floats to a library that is much faster."""
    flops = schema.flops(output, *inputs, **params) if schema.flops else 0
    is_blas = output.dtype == FLOAT and isinstance(schema.layout, Rows | Matrices)
    return int(flops // _BLAS_SPEEDUP if is_blas else flops)


def _terms_in(sizes: Any) -> set[Any]:
    return {monomial for size in np.ravel(sizes) if isinstance(size, Sym) for monomial in size.terms if monomial}
