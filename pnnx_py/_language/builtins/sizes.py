"""Open sizes: an assumption goes into the manifest, so state only what the model itself needs."""

from typing import Any

from ..._errors import Declined
from ..._ir.graph import Operand
from ..._sizes import constraints, dims, reals
from ..._sizes.dims import Dim, Sym, bounds
from ..._sizes.expression import SizeExpression
from ..values import Builder
from .registry import borrower, building, define_function

borrow = borrower(__name__)
borrow(constraints.unify, "assume(a, b, what='sizes')", "Assumes that two sizes are equal, and gives the simpler one.")
borrow(
    constraints.at_least,
    "at_least(dim, least, what)",
    "Assumes `dim >= least`, and gives `dim`. Errors call it `what`.",
)
borrow(
    constraints.presumed_negative,
    "presumed_negative(dim)",
    "Whether it is negative. An open sign is assumed to be the likely one.",
)
borrow(
    constraints.broadcast,
    "broadcast(*shapes)",
    "Their common shape. An open size is assumed not to be stretched from 1.",
)
borrow(
    reals.float32,
    "rounded(function, *operands)",
    "Computes `'add'`, `'sub'`, `'mul'` or `'div'` of sizes in float32, as the model does.",
)
borrow(
    reals.scaled, "scaled(size, scale)", "`size*scale` in float32, but exactly `wanted` if the scale is `wanted/size`."
)


@define_function
def static(value: Any) -> bool:
    """Whether a size, a list of sizes or a tensor's shape is free of open sizes."""
    if isinstance(value, Operand):
        return dims.is_static(value.shape)
    return all(map(static, value)) if isinstance(value, tuple) else not isinstance(value, Sym)


@define_function
def tells(blob: Operand, size: dims.Dim) -> bool:
    """Whether the size follows from the blob's shape alone: `[3,2*h]` tells `h`, and `[3,h//2]` does not."""
    try:
        return isinstance(size, int) or bool(SizeExpression([size], [blob.shape]))
    except Declined:
        return False


@building
def may_stretch(builder: Builder, size: Dim, target: Dim) -> bool:
    """Whether the size is an input's own, which the caller may give as 1 where the model expands it to `target`."""
    given = [dim for port in builder.graph.inputs for dim in port.outputs[0].shape if isinstance(dim, Sym)]
    is_free = (
        size in given and bounds(size)[0] == 1 and set(dims.symbols_of([size])).isdisjoint(dims.symbols_of([target]))
    )
    return is_free and target != 1 and set(dims.symbols_of([target])) <= set(dims.symbols_of(given))


@building
def stretch(builder: Builder, size: Dim, target: Dim) -> Dim:
    """Assumes that the size is 1 or `target`, and gives `target`."""
    builder.graph.sizes.stretch(size, target)
    return target


@define_function
def upper_bound(size: Dim) -> Any:
    """A number that the size never exceeds."""
    return bounds(size)[1]
