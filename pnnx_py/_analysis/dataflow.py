"""Working out a fact about an operand from facts about those before it, on demand and without recursion."""

from collections.abc import Callable
from typing import TypeVar

from .._ir.graph import Operand

Fact = TypeVar("Fact")


def forward(
    x: Operand,
    known: dict[Operand, Fact],
    sources: Callable[[Operand], list[Operand]],
    transfer: Callable[[Operand, list[Fact]], Fact],
) -> Fact:
    """Fills `known` as far as `x`, so that any number of questions take linear time together."""
    pending = [x]
    while x not in known:
        inputs = sources(y := pending[-1])
        if waiting := [source for source in inputs if source not in known]:
            pending += waiting
        elif pending.pop() not in known:
            known[y] = transfer(y, [known[source] for source in inputs])
    return known[x]
