"""Merged decoders, in which an input chooses between a graph for the first step and one for the later ones."""

from ..._errors import OptionError
from ..._ir.graph import INPUT, Graph, Operand, Operator
from .caches import WAY_OUT


def choice_in(graph: Graph) -> Operator | None:
    """The `If` that an input decides, and that makes all outputs."""
    makers = {port.operands[0].producer for port in graph.outputs}
    if len(makers) != 1 or not (choice := makers.pop()) or choice.type != "onnx.If" or len(choice.outputs) < 3:
        return None
    flag = choice.operands[0]
    return choice if flag.producer and flag.producer.type == INPUT and len(flag.readers) == 1 else None


def take_cached_branch(graph: Graph, choice: Operator) -> list[Operator]:
    """With an empty past, the later steps' graph serves the first too. Gives the inputs that are left unread.

    Only the first step's graph computes the keys and values of an encoder's result, so that part of it stays.
    """
    (flag, *outside), results = choice.operands, choice.params["then_branch"].outputs
    kept = [n for n, port in enumerate(results) if _is_placeholder(port.operands[0])]
    first = [Operand(name=y.name) for y in choice.outputs]
    fresh = {_pasts(graph, choice)[n]: first[n] for n in kept}
    with graph.deriving(choice):
        graph.link(choice.type, [graph.constant(False), *outside], first, dict(choice.params))
        graph.set_inputs(choice, [graph.constant(True), *(fresh.get(x, x) for x in outside)])
    for port in [port for port in graph.outputs if choice.outputs.index(port.operands[0]) in kept]:
        graph.remove_port(port)
    for x in fresh:  # the first step's graph is given the pasts too, but does not read them
        for reader in list(x.readers):
            graph.set_inputs(reader, [graph.constant(float("nan")) if y is x else y for y in reader.inputs])
    return [port for port in graph.inputs if port.outputs[0] in (flag, *fresh)]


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
