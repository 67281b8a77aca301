"""Merged decoders, in which an input chooses between a graph for the first step and one for the later ones."""

from collections.abc import Sequence
from typing import Any

from ..._errors import OptionError
from ..._ir.graph import INPUT, OUTPUT, Graph, Operand, Operator
from .caches import WAY_OUT

_FIRST, _LATER = "else_branch", "then_branch"
_FLAG = "use_cache_branch"


def choice_in(graph: Graph) -> Operator | None:
    """The `If` that an input decides, and that makes all outputs."""
    makers = {port.operands[0].producer for port in graph.outputs}
    if len(makers) != 1 or not (choice := makers.pop()) or choice.type != "onnx.If" or len(choice.outputs) < 3:
        return None
    flag = choice.operands[0]
    return choice if flag.producer and flag.producer.type == INPUT and len(flag.readers) == 1 else None


def is_merged(graph: Graph) -> bool:
    return any(port.params["name"] == _FLAG for port in graph.inputs)


def take_both_branches(graph: Graph) -> None:
    """Both take the same inputs, so what one needs of their sizes is assumed of the whole model."""
    if not is_merged(graph) or not (choice := choice_in(graph)):
        return
    from ..._readers.onnx.graph import parse_subgraph

    flag, *outside = choice.operands
    sides = {_LATER: parse_subgraph("(a, b) => (a) {}"), _FIRST: parse_subgraph("(a, b) => (b) {}")}
    with graph.deriving():
        later, first = (_spliced(graph, choice.params[side], outside) for side in sides)
        with graph.deriving(choice):
            for old, *results in zip(choice.outputs, later, first):
                graph.link(choice.type, [flag, *results], [new := Operand()], {**choice.params, **sides, "captured": 2})
                graph.replace(old, new)


def take_cached_branch(graph: Graph, choice: Operator) -> list[Operator]:
    """With an empty past, the later steps' graph serves the first too. Gives the inputs that are left unread.

    Only the first step's graph computes the keys and values of an encoder's result, so that part of it stays.
    """
    (flag, *outside), results = choice.operands, choice.params[_LATER].outputs
    kept = [n for n, port in enumerate(results) if _is_placeholder(port.operands[0])]
    with graph.deriving():
        first = _spliced(graph, choice.params[_FIRST], outside)
        fresh = {_pasts(graph, choice)[n]: first[n] for n in kept}
        later = _spliced(graph, choice.params[_LATER], [fresh.get(x, x) for x in outside])
        for port in [port for port in graph.outputs if choice.outputs.index(port.operands[0]) in kept]:
            graph.remove_port(port)
        for old, new in zip(choice.outputs, later):
            graph.replace(old, new)
    return [port for port in graph.inputs if port.outputs[0] in (flag, *fresh)]


def _spliced(graph: Graph, branch: Graph, inputs: Sequence[Operand]) -> list[Operand]:
    """Copies its nodes as they are, so that messages and layers have their names, and rules see several at once."""
    twins: dict[Any, Any] = {None: None} | {port.outputs[0]: x for port, x in zip(branch.inputs, inputs)}

    def twin(x: Any) -> Any:
        return twins[x] if x in twins else twins.setdefault(x, Operand(x.descriptor, x.value, x.name))

    for node in branch:
        if node.type not in (INPUT, OUTPUT):
            copy = graph.link(node.type, [*map(twin, node.inputs)], [*map(twin, node.outputs)], dict(node.params))
            copy.origins = node.origins
    return [twin(port.operands[0]) for port in branch.outputs]


def _is_placeholder(y: Operand) -> bool:
    """For what the later steps do not compute, they give an empty constant, or the input as it came."""
    while y.producer and y.producer.type == "onnx.Identity":
        y = y.producer.operands[0]
    return y.producer is None or y.producer.type == INPUT


def _pasts(graph: Graph, choice: Operator) -> dict[int, Operand]:
    """By the place of the present among the results, which have them in the same order, behind the logits."""
    pasts = [x for port in graph.inputs if (x := port.outputs[0]).rank == 4 and x.dtype.kind == "f"]
    if len(choice.outputs) <= len(pasts) or any(y.name.startswith("present") for y in choice.outputs[len(pasts) + 1 :]):
        raise OptionError(f"{choice.origin} does not give logits and then a present for each past; {WAY_OUT}")
    return dict(enumerate(pasts, 1))
