"""The functions that rules can call. Operators on tensors are called by their own names instead."""

import ast
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ... import _limits
from ..._errors import Declined
from ..._ir.graph import Operand
from ..._ir.schema import FLOAT, FLT_MAX, Array, plain
from ..._sizes import constraints, dims, reals
from ..._sizes.dims import Sym
from ..._sizes.expression import SizeExpression
from ..values import Builder, binary, check_allocation

Defined = TypeVar("Defined", bound=Callable[..., Any])


class Function(NamedTuple):
    run: Callable[..., Any]
    builds: bool = False  # it is given the builder first


FUNCTIONS: dict[str, Function] = {}
CONSTANTS = {"inf": math.inf, "nan": math.nan, "pi": math.pi, "FLT_MAX": FLT_MAX}


def define_function(function: Defined, *, builds: bool = False) -> Defined:
    """Lets rules call it by its name, less a trailing underscore."""
    FUNCTIONS[function.__name__.rstrip("_")] = Function(function, builds)
    return function


def building(function: Defined) -> Defined:
    return define_function(function, builds=True)


def _as_tuple(function: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
    return lambda *arguments, **keywords: tuple(function(*arguments, **keywords))


def _extreme(pick: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *items: functools.reduce(pick, items[0] if len(items) == 1 else items)


def _truth(function: Callable[..., Any], on_arrays: Callable[..., Any]) -> Callable[..., bool]:
    return lambda items: bool((on_arrays if isinstance(items, np.ndarray | np.bool_) else function)(items))


def _rounding(on_numbers: Callable[..., Any], on_arrays: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: on_arrays(x) if isinstance(x, np.ndarray) else on_numbers(x)


def _filled(value: float) -> Callable[..., Array]:
    def fill(*shape: int) -> Array:
        check_allocation(math.prod(map(int, shape)))
        return np.full(shape, value, FLOAT)

    return fill


_SIMPLE: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (len, abs, int, float, bool)},
    **{function.__name__: _as_tuple(function) for function in (zip, enumerate, reversed, sorted)},
    **{name: getattr(np, name) for name in ("sqrt", "exp", "log", "sin", "cos", "isfinite", "nextafter")},
    **{name: getattr(np, name) for name in ("reshape", "transpose", "swapaxes", "flip", "concat", "stack", "where")},
    **{name: getattr(np, name) for name in ("clip", "maximum", "minimum", "amin", "amax", "array", "ravel")},
    "min": _extreme(dims.minimum),
    "max": _extreme(dims.maximum),
    "all": _truth(all, np.all),
    "any": _truth(any, np.any),
    "floor": _rounding(math.floor, np.floor),
    "ceil": _rounding(math.ceil, np.ceil),
    "zeros": _filled(0),
    "ones": _filled(1),
    "prod": dims.product,
    "total": np.sum,
    "reduce": functools.reduce,
    "broadcast": constraints.broadcast,
    "assume": constraints.unify,
    "rounded": reals.float32,
    "scaled": reals.scaled,
    "at_least": constraints.at_least,
    "presumed_negative": constraints.presumed_negative,
    "divides": lambda a, b: dims.exact_quotient(b, a) is not None,
    "index": lambda items, item: items.index(item),
    "argsort": lambda items: tuple(sorted(range(len(items)), key=items.__getitem__)),
    "default": lambda value, otherwise: otherwise if value is None else value,
    "shape": lambda x: getattr(x, "shape", ()),
    "rank": lambda x: len(getattr(x, "shape", ())),
    "dim": lambda x, axis: x.shape[axis],
    "numel": lambda x: dims.product(getattr(x, "shape", ())),
    "dtype": lambda x: x.dtype.name,
    "is_float": lambda x: x.dtype.kind == "f",
    "is_int": lambda x: x.dtype.kind in "iu",
    "is_bool": lambda x: x.dtype.kind == "b",
    "used": lambda x: x is not None and bool(x.readers),
    "readers": lambda x: len(x.readers),
    "split": lambda text, separator: tuple(text.split(separator)),
    "lowercase": str.lower,
    "by_columns": lambda matrix: matrix.strides[0] < matrix.strides[1],
    "item": lambda x: np.asarray(x).item(),
    "astype": lambda x, dtype: np.asarray(x).astype(dtype),
}
FUNCTIONS |= {name: Function(run) for name, run in _SIMPLE.items()}


@building
def range_(builder: Builder, *bounds: int) -> tuple[int, ...]:
    builder.spend(len(range(*bounds)))
    return tuple(range(*bounds))


@building
def sum_(builder: Builder, items: Any) -> Any:
    """Of numbers, arrays or tensors."""
    add: Any = binary(ast.Add)
    return functools.reduce(functools.partial(add, builder), items) if len(items) else 0


@building
def list_(builder: Builder, items: Any) -> Any:
    builder.spend(np.size(items))
    return plain(np.ravel(items).tolist())


@building
def target_within(builder: Builder, *devices: str) -> bool:
    """Whether speed is wanted only on these devices, so that a choice which loses elsewhere may be made."""
    return builder.graph.target.within(*devices)


@building
def target_since(builder: Builder, release: int) -> bool:
    """Whether the files are meant for this release of ncnn or a newer one."""
    return (builder.graph.target.release or release) >= release


@define_function
def require(condition: Any, reason: str) -> bool:
    if not condition:
        raise Declined(reason)
    return True


@define_function
def static(value: Any) -> bool:
    """Whether a size, a list of sizes or a tensor's shape is free of open sizes."""
    if isinstance(value, Operand):
        return dims.is_static(value.shape)
    return all(map(static, value)) if isinstance(value, tuple) else not isinstance(value, Sym)


@define_function
def tells(blob: Operand, size: dims.Dim) -> bool:
    """Whether a shape expression can work out the size from this blob alone."""
    try:
        return isinstance(size, int) or bool(SizeExpression([size], [blob.shape]))
    except Declined:
        return False


@define_function
def value(x: Operand) -> Array | None:
    """A constant's array, or None for anything else."""
    return None if x.value is None or x.value.dtype == object else x.value


@define_function
def made_by(x: Operand) -> str:
    """The type of the operator that computed the elements, whatever reshapes and permutes came after it."""
    while x.producer and x.producer.type in ("Tensor.reshape", "Tensor.permute"):
        x = x.producer.operands[0]
    return x.producer.type if x.producer else ""


@define_function
def made_of(x: Operand) -> tuple[Any, ...]:
    """The type of the tensor's own producer, and then its inputs."""
    return (x.producer.type, *x.producer.operands) if x.producer else ("",)


@define_function
def sizes_(x: Operand) -> Any:
    """A constant's elements as a list, in which there may be open sizes; None for anything else."""
    return None if x.value is None else plain(x.value.ravel().tolist())


@define_function
def replaced(items: tuple[Any, ...], position: int, *new: Any) -> tuple[Any, ...]:
    """`items` with the one at `position` replaced by any number of others."""
    position = range(len(items))[position]
    return (*items[:position], *new, *items[position + 1 :])


@define_function
def arange(*bounds: Any) -> Array:
    start, end, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    _limits.check(math.ceil((end - start) / step), _limits.RANGE_ELEMENTS, "elements in a range")
    return np.arange(start, end, step)


@define_function
def broadcast_to(x: Any, shape: tuple[int, ...]) -> Array:
    check_allocation(math.prod(map(int, shape)))
    return np.broadcast_to(x, shape)
