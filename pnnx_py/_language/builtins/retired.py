"""Retired: these still work, but the language has a plainer way."""

from collections.abc import Callable, Iterable
from typing import Any

from ..._ir.graph import Operand
from ..values import Builder
from .ranges import lowest
from .registry import building, define_function


@define_function
def iterate(step: Callable[..., Any], state: Any, items: Iterable[Any], *context: Any) -> tuple[Any, ...]:
    """The states after each `step(state, item, *context)`, up to one that gives None. Write a `for` statement."""
    states = []
    for item in items:
        if (state := step(state, item, *context)) is None:
            break
        states.append(state)
    return tuple(states)


@building
def never_negative(builder: Builder, x: Operand) -> bool:
    """Write `lowest(x) >= 0`."""
    return lowest(builder, x) >= 0
