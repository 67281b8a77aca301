"""Running a graph one operator at a time, whatever mix of vocabularies it holds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._errors import RunError
from .._sizes.dims import data_sizes_of, substitute
from .graph import INPUT, OUTPUT, Graph, Operand, Operator
from .schema import Array, as_tuple

Runner = Callable[[Operator, list[Any], dict[str, Any]], Sequence[Array]]


def run_core(operator: Operator, inputs: list[Any], params: dict[str, Any]) -> Sequence[Array]:
    schema = operator.schema
    if schema is None or schema.evaluate is None:
        raise RunError(f"{operator.type} has no NumPy evaluator")
    with np.errstate(all="ignore"):
        results = as_tuple(schema.evaluate(*inputs, **params))
        return [np.asarray(result).astype(x.dtype, copy=False) for result, x in zip(results, operator.outputs)]


def unknown_sizes(graph: Graph) -> dict[str, int]:
    """Stand-ins for the sizes from data. An operator that finds its own length has it among its parameters."""
    return {port.params["defines"]: 1 for port in graph.measures}


def measured(port: Operator, array: Array) -> int:
    """The size that one of a graph's `measures` defines, given what it reads."""
    name, (x,) = port.params["defines"], port.operands
    size: Any = x.shape[0]
    if name in map(str, data_sizes_of([size])):
        return len(array) - int(substitute(size, {name: 0}))
    return int(array.item())


def evaluate(
    graph: Graph, feeds: Sequence[Array], sizes: Mapping[str, int] | None = None, run: Runner = run_core
) -> list[Array]:
    """The graph's outputs for one array per input. `sizes` gives the open sizes."""
    sizes = unknown_sizes(graph) | dict(sizes or {})
    values = {port.outputs[0]: feed for port, feed in zip(graph.inputs, feeds, strict=True)}

    def value_of(operand: Operand) -> Array:
        if operand.value is None:
            return values[operand]
        return np.asarray(substitute(operand.value, sizes), operand.dtype)

    for operator in graph:
        if operator in graph.measures:
            sizes[operator.params["defines"]] = measured(operator, value_of(operator.operands[0]))
        elif operator.type not in (INPUT, OUTPUT):
            params = {name: substitute(value, sizes) for name, value in operator.params.items()}
            values.update(zip(operator.outputs, run(operator, [x and value_of(x) for x in operator.inputs], params)))
    return [value_of(port.operands[0]) for port in graph.outputs]
