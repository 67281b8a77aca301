"""Finding the caches by the graph's structure, and making each an operator that remembers."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._errors import OptionError, listing
from ..._ir.graph import INPUT, OUTPUT, Graph, Operand, Operator
from ..._ir.schema import Array
from ..._ncnn.decoding import Role, port_with
from ..._sizes.dims import Dim, Sym, product, substitute, symbols_of
from .values import computed, moves, origins

WAY_OUT = "convert it without --kv-cache"


class Append(NamedTuple):
    """A concatenation of new entries to what an input brings, along an open axis."""

    cat: Operator
    port: Operator

    @property
    def past(self) -> Dim:
        return self.cat.operands[0].shape[self.cat.params["dim"]]

    @property
    def new(self) -> Dim:
        return self.cat.operands[1].shape[self.cat.params["dim"]]

    @property
    def is_returned(self) -> bool:
        """Whether an output is made of it."""
        pending = [self.cat]
        while pending and pending[-1].type != OUTPUT:
            pending += (r for r in pending.pop().outputs[0].readers if moves(r) or r.type == OUTPUT)
        return bool(pending)


def appends_in(graph: Graph) -> Iterator[Append]:
    for cat in (operator for operator in graph if operator.type == "torch.cat" and len(operator.inputs) == 2):
        old, new = cat.operands
        if old.rank >= 3 and old.dtype.kind == "f" and isinstance(old.shape[cat.params["dim"]], Sym) and new.producer:
            sources = [x.producer for x in origins(old, lambda step: moves(step) and step.type != "torch.cat")]
            if len(sources) == 1 and (port := sources[0]) and port.type == INPUT:
                yield Append(cat, port)


def keep_past(graph: Graph, all_logits: bool) -> None:
    """The pairs of past and present leave the ports."""
    appends = [append for append in appends_in(graph) if append.port.params.get("role") == Role.STATE]
    presents = _presents(graph, appends)
    for append in appends:
        _remember(graph, append.cat)
    for port in presents:
        graph.remove_port(port)
    for port in [port for port in graph.inputs if port.params.get("role") == Role.STATE]:
        if port.outputs[0].readers:
            reader = next(iter(port.outputs[0].readers)).origin
            raise OptionError(f"{reader} does more with {port.params['name']!r} than to append to it; {WAY_OUT}")
        graph.remove_port(port)
    if not graph.outputs:
        raise OptionError(f"the model gives nothing but its cache; {WAY_OUT}")
    (logits := graph.outputs[0]).params.update(role=Role.LOGITS, all_logits=all_logits)
    if not all_logits:
        _keep_last(graph, logits, port_with(graph, Role.TOKENS).params["count"])


def _presents(graph: Graph, appends: Sequence[Append]) -> list[Operator]:
    """The output that belongs to each past: fed back, it must bring each element to the place that it came from."""
    results = {append.cat.outputs[0]: append.port for append in appends}
    present_of: dict[Operator, Operator] = {}
    for output in graph.outputs:
        parts = origins(output.operands[0], lambda step: moves(step) and step.outputs[0] not in results)
        if len(pasts := {results.get(part) for part in parts}) == 1 and (past := pasts.pop()):
            present_of.setdefault(past, output)
    position = str(port_with(graph, Role.POSITION).outputs[0].shape[0])
    now = {symbol.text: 3 for symbol in symbols_of(dim for x in results for dim in x.shape)}
    later = now | {position: now[position] + substitute(appends[0].new, now)}
    marked = {x: _numbered(substitute(x.shape, now), n, len(results)) for n, x in enumerate(results)}
    given = computed(graph, [output.operands[0] for output in present_of.values()], now, marked)
    fed = {past.outputs[0]: given[output.operands[0]] for past, output in present_of.items()}
    fed = {x: array for x, array in fed.items() if array.shape == substitute(x.shape, later)}
    taken = computed(graph, [cat.operands[0] for cat, port in appends if port.outputs[0] in fed], later, fed)
    for cat, port in appends:
        if not np.array_equal(taken.get(cat.operands[0], ()), marked[cat.outputs[0]]):
            raise OptionError(
                f"no output is {listing([port.params['name']])} with the new tokens appended; "
                f"if --end-at cut that off, name it there too, or else {WAY_OUT}"
            )
    return list(present_of.values())


def _numbered(shape: tuple[int, ...], first: int, step: int) -> Array:
    return (first + step * np.arange(math.prod(shape), dtype=np.float32)).reshape(shape)


def _remember(graph: Graph, cat: Operator) -> None:
    """The cache is a stack of matrices with a row for each token, as attention reads it."""
    (_, new), (whole,), axis = cat.operands, cat.outputs, cat.params["dim"]
    order = [n for n in range(new.rank) if n != axis]
    order.insert(-1, axis)
    *heads, length, features = shape = [whole.shape[n] for n in order]
    with graph.deriving(cat):
        rows = graph.add("Tensor.permute", new, dims=order)
        stack = graph.add("Tensor.reshape", rows, shape=(product(heads), new.shape[axis], features))
        rows = graph.add("Tensor.reshape", graph.add("Tensor.cached", stack, length=length), shape=shape)
        graph.replace(whole, graph.add("Tensor.permute", rows, dims=np.argsort(order).tolist()))


def _keep_last(graph: Graph, output: Operator, count: Dim) -> None:
    """`slice_early` then takes the slice through the head, and as far back as it can."""
    logits: Operand = output.operands[0]
    if isinstance(count, Sym) and count in logits.shape:
        with graph.deriving(logits.producer or output):
            last = graph.add("Tensor.slice", logits, dim=logits.shape.index(count), start=count - 1, end=count)
            graph.set_inputs(output, [last])
