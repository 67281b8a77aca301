"""Subgraphs, loops and sequences: these exist only while raising."""

import itertools
from collections.abc import Iterator
from typing import Any

from ... import _limits
from ..._errors import Declined, ShapeError
from ..._ir.graph import Graph, Operand
from ..._ops.sequence import SEQUENCE
from ..values import Builder
from .registry import building, define_function


@building
def inline(builder: Builder, body: Graph, *inputs: Any) -> tuple[Operand, ...]:
    """Adds a copy of a subgraph that reads these inputs, and gives its results."""
    return builder.inline(body, inputs)


@building
def speculate(builder: Builder, body: Graph, *inputs: Any) -> tuple[Operand, ...]:
    """Inlines what the model may skip. It then runs at every size, so it must demand nothing of the open ones."""
    assumptions = builder.graph.sizes.assumptions
    before = len(assumptions)
    try:
        results = builder.inline(body, inputs)
    except ShapeError as error:
        raise Declined(f"ncnn cannot skip a subgraph, and this one is invalid: {error}") from None
    if len(assumptions) > before:
        raise Declined(f"ncnn cannot skip a subgraph, and this one needs {assumptions[before]}")
    return results


@define_function
def counted(most: float) -> Iterator[int]:
    """0, 1, 2... below `most`, for a loop that may stop by itself before it reaches the limit."""
    for step in itertools.takewhile(lambda step: step < most, itertools.count()):
        if step > _limits.UNROLLED_STEPS:
            raise Declined(f"ncnn cannot loop, and it may run past the limit of {_limits.UNROLLED_STEPS:,} steps")
        yield step


@define_function
def unrolled(count: int) -> tuple[int, ...]:
    """`range(count)`, for copies of a part of the graph."""
    if count > _limits.UNROLLED_STEPS:
        raise Declined(f"ncnn cannot loop, and {count:,} steps are past the limit of {_limits.UNROLLED_STEPS:,}")
    return tuple(range(count))


@define_function
def is_sequence(x: Operand) -> bool:
    """Whether it is a sequence, as `prim.ListConstruct(*xs)` makes, rather than a tensor."""
    return x.dtype == SEQUENCE


@define_function
def is_absent(x: Operand | None) -> bool:
    """Whether it is an input that was left out, or an empty optional."""
    return x is None or (x.producer is not None and x.producer.type == "prim.Absent")


@define_function
def elements(x: Operand) -> tuple[Operand, ...]:
    """The tensors of a sequence."""
    if not (x.producer and is_sequence(x)):
        raise ShapeError("a tensor is given in place of a sequence")
    return tuple(x.producer.operands)
