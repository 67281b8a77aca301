"""Values: what is known of the elements, and of what becomes of them. Where little is known, the answer is "may"."""

from ..._analysis import magnitudes, uses
from ..._analysis.ranges import span
from ..._ir.graph import Operand
from ..values import Builder
from .registry import building


@building
def lowest(builder: Builder, x: Operand) -> float:
    """A number that no element lies below."""
    return span(builder.graph, x).low


@building
def highest(builder: Builder, x: Operand) -> float:
    """A number that no element lies above."""
    return span(builder.graph, x).high


@building
def magnitude(builder: Builder, x: Operand) -> float:
    """An estimate of its largest finite elements: 1, unless constants or long sums have scaled it."""
    return magnitudes.magnitude(builder.graph, x)


@building
def may_be_nan(builder: Builder, x: Operand) -> bool:
    """Whether an element may be NaN. The results of convolutions, products and norms are taken to be finite."""
    return span(builder.graph, x).nan


@building
def may_be_infinite(builder: Builder, x: Operand) -> bool:
    """Whether an element may be infinite, other than by overflow."""
    return span(builder.graph, x).infinite


@building
def is_returned(builder: Builder, x: Operand) -> bool:
    """Whether an element may be one of an output's."""
    return uses.is_returned(builder.graph, x)


@building
def feeds_step(builder: Builder, x: Operand) -> bool:
    """Whether it may be rounded or compared, which turns an error in its last bit into a whole unit."""
    return uses.feeds_step(builder.graph, x)


@building
def survives_infinity(builder: Builder, x: Operand) -> bool:
    """Whether an infinity in it may lead to a result other than NaN."""
    return uses.survives_infinity(builder.graph, x)
