"""What a model's operators need of its open sizes."""

from functools import reduce
from typing import Any

import numpy as np

from .. import _limits
from .._errors import ShapeError
from .assumptions import Assumption, Sizes
from .dims import (
    Dim,
    Shape,
    Sym,
    bounds,
    data_sizes_of,
    exact_quotient,
    is_static,
    known_at_least,
    product,
    substitute,
    symbols_of,
)

_SHORTEST_TABLE = 16
_LARGE = 1 << 24  # a size at which rounding hardly matters


def _scope(dims: Shape) -> Sizes:
    scope: Sizes = symbols_of(dims)[0].scope
    return scope


def unify(a: Dim, b: Dim, what: str = "sizes") -> Dim:
    """The simpler of two sizes that an operator needs to be equal."""
    if a == b:
        return a
    if known_at_least(a, b + 1) or known_at_least(b, a + 1):
        raise ShapeError(f"{what} do not fit: {a} against {b}")
    simple, other = sorted((a, b), key=lambda dim: (isinstance(dim, Sym), len(str(dim)), str(dim)))
    _scope((a, b)).assume(Assumption(other, "==", simple))
    return simple


def at_least(dim: Dim, least: Dim, what: str) -> Dim:
    """`dim`, which an operator needs to be `least` or more."""
    if not known_at_least(dim, least):
        if known_at_least(least, dim + 1):
            raise ShapeError(f"{what} is {dim}, but must be at least {least}")
        _scope((dim, least)).assume(Assumption(dim, ">=", least))
    return dim


def length(dim: Dim, what: str) -> Dim:
    """`dim`, as the size of an axis. The inputs' open sizes must not make it empty, but data may."""
    return at_least(dim, int(isinstance(dim, Sym) and not data_sizes_of([dim])), what)


def presumed_negative(dim: Dim) -> bool:
    """Where the sign depends on the open sizes, the likely one becomes an assumption.

    `4 - n` counts from the end of an axis, but `2048 - n` from the start of a table that is long enough.
    """
    low, high = bounds(dim)
    negative = low + high < 0 and high < _SHORTEST_TABLE
    at_least(-1 - dim if negative else dim, 0, "a bound")
    return bool(negative)


def broadcast(*shapes: Shape) -> Shape:
    """NumPy's rule. An open size is taken to be the other side's, not 1."""
    if shapes.count(shapes[0]) == len(shapes):
        return tuple(shapes[0])
    rank = max(map(len, shapes))
    result: list[Dim] = [1] * rank
    for shape in shapes:
        for axis, dim in enumerate(shape, rank - len(shape)):
            if dim != 1 and dim != result[axis]:
                result[axis] = dim if result[axis] == 1 else _met(result[axis], dim, shapes)
    return tuple(result)


def _met(a: Dim, b: Dim, shapes: tuple[Shape, ...]) -> Dim:
    try:
        return unify(a, b, f"shapes {' and '.join(str(list(s)) for s in shapes)}")
    except ShapeError as error:
        if is_static((a, b)):
            raise
        raise ShapeError(f"{error}. If an open size is meant to broadcast as 1, fix it with --input-shape") from None


def _cancelled(sides: tuple[Any, Any], factor: Dim) -> tuple[Any, Any]:
    quotients = exact_quotient(sides[0], factor), exact_quotient(sides[1], factor)
    return sides if None in quotients else quotients


def _free_size(have: Any, want: Any) -> Any:
    """A quotient that settles as the sizes grow is taken as that constant: `[h, 16]` to `[h//8, 8, -1]` means 16."""
    if not isinstance(want, Sym) or data_sizes_of([want]) or exact_quotient(have, want) is not None:
        return have // want
    symbols = symbols_of([have, want])
    trials = [{s.text: _LARGE * (n + 1) ** k * k for n, s in enumerate(symbols)} for k in (1, 2)]
    quotients = {round(substitute(have, sizes) / max(want.at(sizes), 1)) for sizes in trials}
    return quotients.pop() if len(quotients) == 1 and 0 not in quotients else have // want


def reshaped(old: Shape, new: Shape) -> Shape:
    """`new` with its -1 worked out. Both shapes must hold the same number of elements."""
    counts = product(old), product(dim for dim in new if dim != -1)
    if isinstance(counts[0], int):
        _limits.check(counts[0].bit_length(), _limits.COUNT_BITS, "bits in a tensor's number of elements")
    have, want = reduce(_cancelled, [dim for dim in old + new if isinstance(dim, Sym)], counts)
    free = _free_size(have, want) if -1 in new else 1
    if have != want * free:
        unify(have, want * free, f"the element counts of {list(old)} and {list(new)}")
    return tuple([free if dim == -1 else dim for dim in new])


def agree(a: Shape, b: Shape) -> bool:
    """Whether two shapes are the same, if perhaps spelled differently. A safety net, not a proof."""
    if a == b or len(a) != len(b) or not symbols_of(a + b):
        return a == b
    points = _scope(a + b).points
    return all(m == n or np.all(substitute(m - n, points) == 0) for m, n in zip(a, b))
