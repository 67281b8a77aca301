"""What becomes of a tensor's values. Rules ask, to guard a layer only where a fault would show.

Each answer is kept until the pass ends, so all the questions of a pass take linear time.
"""

from collections.abc import Callable

from .._ir.graph import OUTPUT, Graph, Operand, Operator
from .._ir.needs import Reducing
from .._ir.traits import Trait

_Test = Callable[[Operator], bool]


def feeds_step(graph: Graph, y: Operand) -> bool:
    """Whether `y` may be rounded or compared, which turns an error in its last bit into a whole unit."""
    return _reaches(graph, y, _is_step, through=lambda operator: Trait.LINEAR in operator.traits)


def is_returned(graph: Graph, y: Operand) -> bool:
    """Whether an element of `y` may be one of an output's."""
    return _reaches(graph, y, _is_output, through=_may_copy)


def survives_infinity(graph: Graph, y: Operand) -> bool:
    """Whether an infinity in `y` may lead to a result other than NaN."""
    return _reaches(graph, y, _takes_infinity, through=lambda operator: Trait.KEEPS_INFINITY in operator.traits)


def _is_step(operator: Operator) -> bool:
    return Trait.STEP in operator.traits


def _is_output(operator: Operator) -> bool:
    return operator.type == OUTPUT


def _may_copy(operator: Operator) -> bool:
    return Trait.MOVES in operator.traits or isinstance(operator.schema and operator.schema.layout, Reducing)


def _takes_infinity(operator: Operator) -> bool:
    return not operator.traits & (Trait.KEEPS_INFINITY | Trait.MIXES)


def _reaches(graph: Graph, start: Operand, is_goal: _Test, through: _Test) -> bool:
    known: dict[Operand, bool] = graph.analyses.setdefault(is_goal, {})
    pending = [start]
    while start not in known:
        if (x := pending[-1]) not in known:
            onward = [y for reader in x.readers if through(reader) for y in reader.outputs]
            found = any(map(is_goal, x.readers)) or any(map(known.get, onward))
            if not found and (waiting := [y for y in onward if y not in known]):
                pending += waiting
                continue
            known[x] = found
        pending.pop()
    return known[start]
