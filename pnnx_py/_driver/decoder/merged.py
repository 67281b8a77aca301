"""Merged decoders, in which an input chooses between a graph for the first step and one for the later ones."""

from ..._errors import OptionError, listing
from ..._ir.graph import INPUT, Graph, Operand, Operator
from .caches import WAY_OUT


def take_cached_branch(graph: Graph) -> bool:
    """With an empty past, the later steps' graph serves the first too. Says whether the model is a merged one.

    Only the first step's graph computes the keys and values of an encoder's result, so that part of it stays.
    """
    if not (choice := choice_in(graph)):
        return False
    (flag, *outside), cached = choice.operands, choice.params["then_branch"]
    once = [n for n, port in enumerate(cached.outputs) if _is_placeholder(port.operands[0])]
    with graph.deriving(choice):
        if once:
            first = [Operand(name=y.name) for y in choice.outputs]
            graph.link(choice.type, [graph.constant(False), *outside], first, dict(choice.params))
            pasts = _pasts(graph, choice)
            fresh = {pasts[n]: first[n] for n in once}
            outside = [fresh.get(x, x) for x in outside]
        graph.set_inputs(choice, [graph.constant(True), *outside])
    if once:
        _drop_unread(graph, [y for n, y in enumerate(choice.outputs) if n in once], list(fresh), first[0].producer)
    assert flag.producer
    graph.remove_port(flag.producer)
    return True


def choice_in(graph: Graph) -> Operator | None:
    """The `If` that an input decides, and that makes all outputs."""
    makers = {port.operands[0].producer for port in graph.outputs}
    if len(makers) != 1 or not (choice := makers.pop()) or choice.type != "onnx.If" or len(choice.outputs) < 2:
        return None
    flag = choice.operands[0]
    return choice if flag.producer and flag.producer.type == INPUT and len(flag.readers) == 1 else None


def _is_placeholder(y: Operand) -> bool:
    """For what the later steps do not compute, they give an empty constant, or the input as it came."""
    while y.producer and y.producer.type == "onnx.Identity":
        y = y.producer.operands[0]
    return y.producer is None or y.producer.type == INPUT


def _pasts(graph: Graph, choice: Operator) -> dict[int, Operand]:
    """By the place of the present among the results. Both come last and in the same order."""
    pasts = [x for port in graph.inputs if (x := port.outputs[0]).rank == 4 and x.dtype.kind == "f"]
    if len(pasts) != len(choice.outputs) - 1:
        raise OptionError(f"{choice.origin} does not give logits and then a present for each past; {WAY_OUT}")
    return dict(enumerate(pasts, 1))


def _drop_unread(graph: Graph, presents: list[Operand], pasts: list[Operand], first: Operator | None) -> None:
    assert first
    for port in [port for port in graph.outputs if port.operands[0] in presents]:
        graph.remove_port(port)
    if read := [
        x.name
        for x, port in zip(first.inputs[1:], first.params["else_branch"].inputs)
        if x and x in pasts and port.outputs[0].readers
    ]:
        raise OptionError(f"the first step reads {listing(read)}, which it should make; {WAY_OUT}")
    graph.set_inputs(first, [graph.constant(0.0) if x in pasts else x for x in first.inputs])
    for x in pasts:
        assert x.producer
        graph.remove_port(x.producer)
