"""Counting what a model holds and computes, node by node."""

from typing import Any

from .._ir.graph import INPUT, OUTPUT, Graph, Operand, Operator
from .._sizes.dims import named_sizes, substitute

_USUAL_SIZE = 224


def describe_model(graph: Graph) -> dict[str, Any]:
    """Takes a graph that has been raised, as far as it can be. Nodes that were folded or do nothing are gone."""
    sizes = graph.sizes.sample(_USUAL_SIZE, alike=True)
    groups: dict[int, list[Operator]] = {}
    for operator in graph:
        if operator.type not in (INPUT, OUTPUT):
            # By identity, as nodes may have the same name.
            groups.setdefault(id(operator.origins[0] if operator.origins else operator), []).append(operator)
    nodes = [_node(group, sizes) for group in groups.values()]
    return {
        "inputs": [_tensor(port.outputs[0], port.params["name"]) for port in graph.inputs],
        "outputs": [_tensor(port.operands[0], port.params["name"]) for port in graph.outputs],
        "nodes": nodes,
        "parameters": _parameters(list(graph)),
        "flops": sum(node["flops"] for node in nodes),
        "flops_at": sizes,
    }


def _node(operators: list[Operator], sizes: dict[str, int]) -> dict[str, Any]:
    own = set(operators)
    results = [x for operator in operators for x in operator.outputs if not own.issuperset(x.readers)]
    return {
        **operators[0].origin._asdict(),
        "outputs": [_tensor(x, x.name) for x in results],
        "parameters": _parameters(operators),
        "flops": sum(int(substitute(operator.flops, sizes)) for operator in operators),
    }


def _parameters(operators: list[Operator]) -> int:
    """Floating-point constants other than scalars. One that is shared counts once."""
    constants = {x: x.value for operator in operators for x in operator.operands}
    weights = (value for value in constants.values() if value is not None and value.ndim and value.dtype.kind == "f")
    return sum(weight.size for weight in weights)


def _tensor(operand: Operand, name: str) -> dict[str, Any]:
    if operand.descriptor is None:
        return {"name": name, "dtype": None, "shape": None}
    return {"name": name, "dtype": operand.dtype.name, "shape": named_sizes(operand.shape)}
