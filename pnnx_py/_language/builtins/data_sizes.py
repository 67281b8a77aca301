"""Sizes from data: they may be 0 while raising, and what is assumed of them is checked by each run."""

import math
from typing import Any

import numpy as np

from ... import _limits
from ..._analysis.ranges import span
from ..._ir.graph import Graph, Operand
from ..._ir.needs import Elementwise
from ..._ir.traits import Trait
from ..._sizes import dims
from ..._sizes.dims import Dim, Sym, is_static, maximum, product
from ..values import Builder
from .registry import borrower, building

_MOST_ENTRIES, _DEEPEST = 32, 24  # of the tensors in which a model works out a shape, and of that work

borrower(__name__)(dims.may_be_empty, "may_be_empty(size)", "Whether data may make the size 0.")


@building
def entries(builder: Builder, x: Operand) -> tuple[Any, ...]:
    """The elements of a short tensor: numbers and sizes where they are known, and else tensors of one element."""
    graph = builder.graph
    return tuple(item.tensor(graph) if isinstance(item, _Entry) else item for item in _traced(graph, x, {}).flat)


@building
def as_size(builder: Builder, value: Any, most: Dim = _limits.DATA_SIZE) -> Any:
    """A whole number in a tensor of one element as a size, or 0 if it is negative. It is known not to pass `most`."""
    graph = builder.graph
    value = entries(builder, value)[0] if isinstance(value, Operand) else value
    if not isinstance(value, Operand):
        return maximum(math.floor(value), 0)
    known = graph.analyses.setdefault(as_size, {})
    if str(known.get(value)) not in graph.sizes.symbols:
        values = span(graph, value)
        high = math.ceil(max(min(values.high, dims.bounds(most)[1], _limits.DATA_SIZE), 1))
        known[value] = new_size(builder, math.floor(min(max(values.low, 0), high)), high)
        graph.add_measure(known[value], value if values.low >= 0 else graph.add("F.relu", value))
    return graph.sizes.solved(known[value])


@building
def new_size(builder: Builder, least: int, most: Dim) -> Sym:
    """A size for an operator that finds the length of its own result. Pass that result to `defining`."""
    graph = builder.graph
    return graph.sizes.of_data(least, min(dims.bounds(most)[1], _limits.DATA_SIZE), graph.deriving_from)


@building
def defining(builder: Builder, x: Operand) -> Operand:
    """`x`, whose first axis defines a `new_size`."""
    size: Any = x.shape[0]
    builder.graph.add_measure(size, x)
    return x


class _Entry:
    """An element that is known only at run time."""

    def __init__(self, source: Operand, position: int) -> None:
        self.source, self.position = source, position

    def tensor(self, graph: Graph) -> Operand:
        """The same operand each time, so that a value that is used twice becomes one size."""
        made, key = graph.analyses.setdefault(_Entry, {}), (self.source, self.position)
        if key not in made or made[key].producer not in graph:
            flat = self.source if self.source.rank == 1 else graph.add("Tensor.reshape", self.source, shape=[-1])
            cut = {"dim": 0, "start": self.position, "end": self.position + 1}
            made[key] = flat if flat.shape == (1,) else graph.add("Tensor.slice", flat, **cut)
        tensor: Operand = made[key]
        return tensor


def _traced(graph: Graph, x: Operand, done: dict[Operand, Any], depth: int = _DEEPEST) -> Any:
    """An array of objects. Exporters join known sizes with computed ones, and then treat them all alike."""
    if x.value is not None:
        return x.value.astype(object)
    if x not in done:
        own = np.array([_Entry(x, n) for n in range(int(product(x.shape)))], object).reshape(tuple(map(int, x.shape)))
        done[x] = _through_producer(graph, x, own, done, depth) if depth else own
    return done[x]


def _through_producer(graph: Graph, x: Operand, own: Any, done: dict[Operand, Any], depth: int) -> Any:
    source = x.producer
    if not (source and (schema := source.schema) and schema.evaluate_symbolic and is_static(source.params.values())):
        return own
    if not all(is_static(y.shape) and product(y.shape) <= _MOST_ENTRIES for y in source.operands):
        return own
    inputs = [_traced(graph, y, done, depth - 1) for y in source.operands]
    if source.type == "Tensor.to" and x.dtype.kind == source.operands[0].dtype.kind and x.dtype.itemsize >= 4:
        return inputs[0]
    if isinstance(schema.layout, Elementwise) and source.type != "Tensor.expand":
        result = np.empty(own.shape, object)
        for index in np.ndindex(own.shape):
            items = [np.broadcast_to(array, own.shape)[index] for array in inputs]
            result[index] = _folded(graph, source, items, own[index])
        return result
    positions = [] if source.type == "torch.cat" else source.operands[1:]
    if Trait.MOVES in source.traits and all(y.value is not None and y.value.dtype != object for y in positions):
        return np.asarray(schema.evaluate_symbolic(*inputs, **source.params), object)
    return own


def _folded(graph: Graph, operator: Any, items: list[Any], otherwise: _Entry) -> Any:
    if operator.type == "torch.where" and not isinstance(items[0], _Entry | Sym):
        return items[1] if items[0] else items[2]
    if any(isinstance(item, _Entry) for item in items):
        return otherwise
    constants = [graph.constant(np.array(item, object), y.dtype) for item, y in zip(items, operator.operands)]
    result = graph.add(operator.type, *constants, **operator.params)
    return otherwise if result.value is None else result.value.item()
