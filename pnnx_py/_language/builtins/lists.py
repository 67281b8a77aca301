"""Lists and text: neither can be changed, so these give new ones."""

import ast
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..._ir.schema import plain
from ..._sizes.dims import product
from ..values import Builder, binary
from .registry import borrower, building, define_function

borrow = borrower(__name__)
borrow(len, "len(items)", "The number of items.")
borrow(product, "prod(items)", "The product of numbers or sizes.")
borrow(functools.reduce, "reduce(function, items[, initial])", "As in Python. A `for` statement often reads better.")
borrow(str.lower, "lowercase(text)", "The text in lower case.")


@building
def range_(builder: Builder, *bounds: int) -> tuple[int, ...]:
    """As in Python: `range(end)`, or `range(start, end[, step])`."""
    builder.spend(len(range(*bounds)))
    return tuple(range(*bounds))


@building
def sum_(builder: Builder, items: Any) -> Any:
    """The sum of numbers, arrays or tensors."""
    add: Any = binary(ast.Add)
    return functools.reduce(functools.partial(add, builder), items) if len(items) else 0


@building
def list_(builder: Builder, items: Any) -> Any:
    """The elements of an array, as a flat list."""
    builder.spend(np.size(items))
    return plain(np.ravel(items).tolist())


@define_function
def zip_(*lists: Iterable[Any], strict: bool = False) -> tuple[Any, ...]:
    """The first items of all the lists, the second items, and so on."""
    return tuple(zip(*lists, strict=strict))


@define_function
def enumerate_(iterable: Iterable[Any], start: int = 0) -> tuple[Any, ...]:
    """Pairs of a position and an item."""
    return tuple(enumerate(iterable, start))


@define_function
def reversed_(items: Sequence[Any]) -> tuple[Any, ...]:
    """The items, last first."""
    return tuple(reversed(items))


@define_function
def sorted_(items: Iterable[Any], key: Any = None, reverse: bool = False) -> tuple[Any, ...]:
    """The items in rising order."""
    return tuple(sorted(items, key=key, reverse=reverse))


@define_function
def argsort(items: Sequence[Any]) -> tuple[int, ...]:
    """The positions that would sort the items. Of a permutation, this is its inverse."""
    return tuple(sorted(range(len(items)), key=items.__getitem__))


@define_function
def index(items: Sequence[Any], item: Any) -> int:
    """The first position of the item."""
    return items.index(item)


@define_function
def replaced(items: tuple[Any, ...], position: int, *new: Any) -> tuple[Any, ...]:
    """`items` with the one at `position` replaced by any number of others."""
    position = range(len(items))[position]
    return (*items[:position], *new, *items[position + 1 :])


@define_function
def all_(items: Any) -> bool:
    """Whether every item of a list, or every element of an array, is true."""
    return bool(np.all(items) if isinstance(items, np.ndarray | np.bool_) else all(items))


@define_function
def any_(items: Any) -> bool:
    """Whether some item of a list, or some element of an array, is true."""
    return bool(np.any(items) if isinstance(items, np.ndarray | np.bool_) else any(items))


@define_function
def split(text: str, separator: str) -> tuple[str, ...]:
    """The parts of the text between the separators."""
    return tuple(text.split(separator))
