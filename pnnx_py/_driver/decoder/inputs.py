"""The inputs that a decoder's graph makes itself: its past, which may be empty, its mask and its positions.

Rules take an open size to be at least 1. So a copy of the graph is raised to learn its structure, and the graph
itself is raised with a past of `position - 1` tokens.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._errors import OptionError
from ..._ir.graph import INPUT, Graph, Operand, Operator
from ..._ncnn.decoding import Role
from ..._sizes.assumptions import Sizes
from ..._sizes.dims import Dim, Sym, named_sizes, symbols_of
from .merged import choice_in, take_cached_branch
from .survey import Survey
from .values import origins

_NOTES = {"ones": "all ones", "positions": "counting from 0"}
_LENGTHS = {5: "last", 6: "total"}  # among the inputs of GroupQueryAttention


def make_inputs(graph: Graph, raise_: Callable[[Graph], None]) -> None:
    made: dict[Operator, str] = {}
    if choice := choice_in(graph):
        for port in take_cached_branch(graph, choice):
            made[port] = "empty" if port.outputs[0].rank > 1 else "false"
            graph.remove_port(port)
    made |= _lengths(graph)
    checkpoint = graph.sizes.checkpoint()
    raise_(trial := graph.copy())
    found = Survey(trial, [port.params["name"] for port in made])
    real = dict(zip(trial.inputs, graph.inputs))
    for port in found.pasts:
        _fix_as_implied(real[port].outputs[0], graph.sizes)
    graph.sizes.roll_back(checkpoint)

    kinds = {"empty": found.pasts, "ones": found.masks, "positions": found.positions}
    made |= {real[port]: kind for kind, ports in kinds.items() for port in ports}
    tokens = real[found.tokens]
    count = tokens.outputs[0].shape[found.token_axis]
    tokens.params |= {"role": Role.TOKENS, "count": count, "vocabulary": found.vocabulary, "merged": bool(choice)}
    tokens.params["made"] = {port.params["name"]: _at_first(port.outputs[0], kind) for port, kind in made.items()}

    kept = symbols_of(dim for port in graph.inputs if port not in made for dim in port.outputs[0].shape)
    graph.sizes.symbols = {symbol.text: symbol for symbol in kept}
    past = _add_position(graph) - 1
    for port in [port for port in graph.inputs if port in made]:
        if made[port] == "empty":
            port.params["role"] = Role.STATE
            _resize(port.outputs[0], past)
        else:
            _make(graph, port, made[port], past, count)


def _lengths(graph: Graph) -> dict[Operator, str]:
    """The inputs that tell GroupQueryAttention how many tokens there are."""
    nodes = (node for node in graph if node.type == "com.microsoft.GroupQueryAttention")
    read = [(x, _LENGTHS[n]) for node in nodes for n, x in enumerate(node.inputs) if x and n in _LENGTHS]
    sources = [(y.producer, kind) for x, kind in read for y in origins(x, lambda step: step.type == "onnx.Cast")]
    return {port: kind for port, kind in sources if port and port.type == INPUT}


def _at_first(x: Operand, kind: str) -> dict[str, Any]:
    """How the model would be given the input at the first step."""
    return {"as": kind, "shape": named_sizes(0 if kind == "empty" and isinstance(n, Sym) else n for n in x.shape)}


def _add_position(graph: Graph) -> Any:
    """An input whose length is the position of the first new token, counted from 1. A Mat cannot be empty."""
    name = "position"
    while name in graph.sizes.symbols:
        name = f"first_{name}"
    return graph.add_input(name, [name], role=Role.POSITION).shape[0]


def _fix_as_implied(x: Operand, sizes: Sizes) -> None:
    """onnxruntime-genai leaves the width of a head open, though the weights allow only one."""
    assert x.descriptor
    shape = tuple(dim if isinstance(fixed := sizes.solved(dim), Sym) else fixed for dim in x.shape)
    x.descriptor = x.descriptor._replace(shape=shape)


def _resize(x: Operand, length: Dim) -> None:
    """Each input may have its own name for its length."""
    if sum(isinstance(dim, Sym) for dim in x.shape) > 1:
        raise OptionError(f"{x.name!r} has the shape {list(x.shape)}; fix all but its length with --input-shape")
    assert x.descriptor
    x.descriptor = x.descriptor._replace(shape=tuple(length if isinstance(dim, Sym) else dim for dim in x.shape))


def _make(graph: Graph, port: Operator, kind: str, past: Dim, count: Dim) -> None:
    x = port.outputs[0]
    _resize(x, {"ones": past + count, "positions": count}.get(kind, 1))
    with graph.deriving(port):
        if kind == "positions":
            places = graph.add("torch.add", graph.add("torch.arange", end=count), past)
            made = graph.add("Tensor.to", graph.add("Tensor.reshape", places, shape=x.shape), dtype=x.dtype.name)
        elif kind == "ones":
            made = graph.add("Tensor.expand", graph.constant(1, x.dtype), shape=x.shape)
        else:
            made = graph.constant(np.reshape(past + count - (kind == "last"), [1] * x.rank), x.dtype)
        graph.replace(x, made)
    graph.remove_port(port)
    graph.notes.append(f"{port.params['name']!r} is made in the graph, {_NOTES.get(kind, 'by counting the tokens')}")
