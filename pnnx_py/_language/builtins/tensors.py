"""Tensors: their shapes and types, and their place in the graph."""

from typing import Any

from ..._ir.graph import Operand
from ..._ir.schema import Array, plain
from ..._sizes.dims import Dim, Shape, product
from .registry import define_function


@define_function
def shape(x: Any) -> Shape:
    """The sizes of a tensor or an array. A number has none."""
    return getattr(x, "shape", ())


@define_function
def rank(x: Any) -> int:
    """The number of axes."""
    return len(getattr(x, "shape", ()))


@define_function
def dim(x: Operand | Array, axis: int) -> Dim:
    """The size of one axis. Negative axes count from the end."""
    return x.shape[axis]


@define_function
def numel(x: Any) -> Dim:
    """The number of elements."""
    return product(getattr(x, "shape", ()))


@define_function
def dtype(x: Operand | Array) -> str:
    """The type of the elements, such as `"float32"`."""
    return x.dtype.name


@define_function
def is_float(x: Operand | Array) -> bool:
    """Whether the elements are floats."""
    return x.dtype.kind == "f"


@define_function
def is_int(x: Operand | Array) -> bool:
    """Whether the elements are integers, signed or not."""
    return x.dtype.kind in "iu"


@define_function
def is_bool(x: Operand | Array) -> bool:
    """Whether the elements are truth values."""
    return x.dtype.kind == "b"


@define_function
def value(x: Operand) -> Array | None:
    """A constant's array, or None for anything else."""
    return None if x.value is None or x.value.dtype == object else x.value


@define_function
def sizes_(x: Operand) -> Any:
    """A constant's elements as a list, in which there may be open sizes; None for anything else."""
    return None if x.value is None else plain(x.value.ravel().tolist())


@define_function
def used(x: Operand | None) -> bool:
    """Whether an operator or one of the graph's outputs reads it."""
    return x is not None and bool(x.readers)


@define_function
def readers(x: Operand) -> int:
    """The number of operators that read it, the graph's outputs included."""
    return len(x.readers)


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
def is_tensor(x: Any) -> bool:
    """Whether it is an operand of the graph, as opposed to a number, a size or an array."""
    return isinstance(x, Operand)
