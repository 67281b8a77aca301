"""Following and computing a part of a graph."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ..._ir.evaluate import run_core
from ..._ir.graph import INPUT, Graph, Operand, Operator
from ..._ir.schema import Array
from ..._ir.traits import Trait
from ..._sizes.dims import substitute


def moves(operator: Operator) -> bool:
    return Trait.MOVES in operator.traits


def origins(x: Operand, through: Callable[[Operator], bool]) -> set[Operand]:
    """Where the walk back from `x` ends, constants aside."""
    ends, seen, pending = set(), {x}, [x]
    while pending:
        if (producer := (x := pending.pop()).producer) and through(producer):
            pending += (fresh := [y for y in producer.operands if y not in seen])
            seen.update(fresh)
        elif producer:
            ends.add(x)
    return ends


def inputs_behind(graph: Graph) -> dict[Operand, frozenset[Operator]]:
    """The inputs on whose elements each result depends."""
    behind: dict[Operand, frozenset[Operator]] = {}
    for operator in graph:
        ports = [[operator]] if operator.type == INPUT else [behind.get(x, ()) for x in operator.operands]
        behind |= dict.fromkeys(operator.outputs, frozenset().union(*ports))
    return behind


def computed(
    graph: Graph, wanted: Iterable[Operand], sizes: Mapping[str, int], given: Mapping[Operand, Array] | None = None
) -> dict[Operand, Array]:
    """The values of operands that follow from the open sizes and from `given` alone."""
    values, needed, pending = dict(given or {}), set[Operator](), list(wanted := list(wanted))
    while pending:
        if (x := pending.pop()) not in values and x.producer and x.producer not in needed:
            needed.add(x.producer)
            pending += x.producer.operands

    def value_of(x: Operand) -> Array:
        return values[x] if x.value is None else np.asarray(substitute(x.value, sizes), x.dtype)

    for operator in filter(needed.__contains__, graph):
        params = {name: substitute(value, sizes) for name, value in operator.params.items()}
        values.update(zip(operator.outputs, run_core(operator, [x and value_of(x) for x in operator.inputs], params)))
    return {x: value_of(x) for x in wanted}
