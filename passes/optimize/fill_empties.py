"""A tensor that data may leave empty holds filler instead, since a Mat cannot be empty.

Each factor `n` of a size becomes `max(n, 1)`. A tensor that is not empty stays exactly as it was, and one that is
may hold anything. So an operator needs care only if it makes something of nothing, as a sum or a concatenation does.
"""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pnnx_py import Dim, Graph, Operand, Operator, Shape, Sym, _limits, product
from pnnx_py._ir.respell import respell
from pnnx_py._ir.schema import INT, as_tuple
from pnnx_py._ir.traits import Trait
from pnnx_py._sizes.constraints import at_least
from pnnx_py._sizes.dims import (
    bounds,
    data_sizes_of,
    exact_quotient,
    known_at_least,
    maximum,
    may_be_empty,
    minimum,
    respelled,
)

_MOST_SYMBOLS = 2  # in one factor; a shape expression reads each from a blob, and has room for ten in all


def fill_empties(graph: Graph) -> None:
    if not graph.measures:
        return
    for operator in graph:
        if operator.schema and operator.schema.of_nothing is None and Trait.MOVES not in operator.traits:
            for size in _lost_sizes(operator):
                at_least(size, 1, f"the input of {operator.type}")
    respell(graph)
    filler = _Filler(graph)
    with graph.deriving():
        for operator in graph:
            with graph.deriving(operator):
                filler.visit(operator)
        for port in graph.outputs:
            with graph.deriving(port.operands[0].producer or port):
                filler.give_out(port)


def _factors(size: Dim) -> list[Dim]:
    """The atoms that all of its terms share, and the rest with its own common factor apart."""
    if not isinstance(size, Sym):
        return [size]
    common = functools.reduce(Counter.__and__, map(Counter, size.terms))
    shared: list[Any] = [atom.dim for atom in common.elements() if known_at_least(atom.dim, 0)]
    shared.append(math.gcd(*size.terms.values()))
    rest: Any = exact_quotient(size, product(shared))
    return [*shared, rest]


def _zeros(tensors: Sequence[Operand]) -> list[Any]:
    """The factors that may make one of the tensors empty."""
    sizes = (size for x in tensors for size in x.shape if may_be_empty(size))
    return list(dict.fromkeys(factor for size in sizes for factor in _factors(size) if may_be_empty(factor)))


def _lost_sizes(operator: Operator) -> list[Any]:
    """The factors that may make an input empty, but leave a result that is not."""

    def empties(factor: Sym, result: Operand) -> bool:
        is_sum = all(f > 0 and len(atoms) == 1 and atoms[0].bounds()[0] >= 0 for atoms, f in factor.terms.items())
        vanished = {atoms[0]: 0 for atoms in factor.terms} if is_sum else {}
        return factor in _zeros([result]) or any(_is_zero(size, vanished) for size in result.shape)

    return [f for f in _zeros(operator.operands) if not all(empties(f, y) for y in operator.outputs if y.readers)]


def _is_zero(size: Dim, values: Mapping[Any, int]) -> bool:
    try:
        return bool(respelled(size, values) == 0)
    except ZeroDivisionError:  # the size of a Reshape's -1, beside one that vanishes
        return False


class _Filler:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.held: dict[Operand | None, Operand] = {}
        self.names: dict[tuple[Dim, int], Dim] = {}
        self.count_blobs: dict[Dim, str] = {}

    def visit(self, operator: Operator) -> None:
        tensors = [*operator.operands, *operator.outputs]
        if not operator.outputs or all(self._shape(x.shape) == x.shape for x in tensors):
            return
        for old, new in zip(operator.outputs, as_tuple(self._filled(operator))):
            fitted = self._fitted(new, old.shape)
            if fitted.shape != old.shape:
                self.held[old], fitted.name = fitted, fitted.name or old.name
            else:
                self.graph.replace(old, fitted)

    def give_out(self, port: Operator) -> None:
        """Each axis that depends on data gets a count, first those that may be 0."""
        (y,) = port.operands
        axes = [axis for axis, size in enumerate(y.shape) if data_sizes_of([size])]
        if axes:
            axes.sort(key=lambda axis: not may_be_empty(y.shape[axis]))
            port.params["declared_shape"] = tuple(map(self.graph.sizes.readable, y.shape))
            port.params["counts"] = tuple((self._count_blob(y.shape[axis]), axis) for axis in axes)
            held = self.held.get(y, y)
            for axis in axes:
                held = self._cut(held, axis, 0, self._at_least_one(y.shape[axis]))
            self.graph.set_inputs(port, [held])

    def _count_blob(self, size: Dim) -> str:
        if size not in self.count_blobs:
            taken = {port.params.get("blob") for port in (*self.graph.inputs, *self.graph.outputs, *self.graph.counts)}
            self.count_blobs[size] = next(blob for n in itertools.count() if (blob := f"count{n}") not in taken)
            self.graph.add_count(self.count_blobs[size], self._values([size]))
        return self.count_blobs[size]

    def _values(self, sizes: Sequence[Dim]) -> Operand:
        return self.graph.constant(np.array(sizes, object), INT)

    def _at_least_one(self, size: Any) -> Any:
        is_long = len(data_sizes_of([size])) > _MOST_SYMBOLS
        return self._named(size, 1) if is_long else maximum(size, 1) if may_be_empty(size) else size

    def _named(self, size: Dim, least: int) -> Dim:
        """`max(size, least)` as a single symbol."""
        if (size, least) not in self.names:
            graph, most = self.graph, max(min(bounds(size)[1], _limits.DATA_SIZE), 1)
            self.names[size, least] = name = graph.sizes.of_data(least, most, graph.deriving_from)
            graph.add_measure(name, self._values([maximum(size, least)]))
        return self.names[size, least]

    def _size(self, size: Dim) -> Dim:
        return product(map(self._at_least_one, _factors(size))) if data_sizes_of([size]) else size

    def _shape(self, shape: Shape) -> Shape:
        return tuple(map(self._size, shape))

    def _fitted(self, x: Any, shape: Shape) -> Any:
        """`x`, which starts with a tensor of this true shape, in the shape that holds it."""
        for axis, (have, want) in enumerate(zip(x.shape, self._shape(shape))):
            if not known_at_least(have, want) and may_be_empty(shape[axis]):
                # It can be too short only while it holds filler, and then by no more than the other factors.
                factors = _factors(shape[axis])
                fixed = [factor for factor in factors if isinstance(factor, int)]
                spare = product(fixed) if len(factors) == len(fixed) + 1 else want
                x = self.graph.add("F.pad", x, pad=[0, 0] * (x.rank - 1 - axis) + [0, spare])
            x = self._cut(x, axis, 0, want)
        return x

    def _cut(self, x: Operand, axis: int, start: Dim, size: Dim, step: int = 1) -> Any:
        start = self._named(start, 0) if len(data_sizes_of([start])) > _MOST_SYMBOLS else start
        if (start, size) == (0, x.shape[axis]):
            return x
        return self.graph.add("Tensor.slice", x, dim=axis, start=start, end=start + (size - 1) * step + 1, step=step)

    def _filled(self, operator: Operator) -> Any:
        graph, params, shape = self.graph, operator.params, operator.outputs[0].shape
        inputs: list[Any] = [self.held.get(x, x) for x in operator.inputs]
        match operator.type:
            case "Tensor.reshape":
                count = product(self._shape(shape))
                if product(inputs[0].shape) != count:
                    longer = graph.add("F.pad", graph.add("Tensor.reshape", inputs[0], shape=[-1]), pad=[0, count])
                    inputs = [self._cut(longer, 0, 0, count)]
                return graph.add("Tensor.reshape", *inputs, shape=self._shape(shape))
            case "Tensor.slice":
                axis, start = params["dim"], params["start"]
                start = minimum(start, inputs[0].shape[axis] - 1) if may_be_empty(shape[axis]) else start
                return self._cut(inputs[0], axis, start, self._at_least_one(shape[axis]), params["step"])
            case "torch.cat":
                return self._joined(inputs, [x.shape[params["dim"]] for x in operator.operands], params["dim"])
            case "F.pad":
                result = graph.add(operator.type, *inputs, **params)
            case _:
                result = graph.add(operator.type, *inputs, **{k: self._param(v, shape) for k, v in params.items()})
        if operator.schema and operator.schema.of_nothing and (lost := _lost_sizes(operator)):
            return self._chosen(product(lost), result, operator.schema.of_nothing(*inputs, **params))
        return result

    def _chosen(self, count: Dim, usual: Operand, of_nothing: Any) -> Any:
        """One of the two is copied, as arithmetic would let a NaN of the filler through."""
        graph, row = self.graph, (1, *usual.shape)
        other = of_nothing if isinstance(of_nothing, Operand) else graph.constant(of_nothing, usual.dtype)
        both = graph.add("torch.cat", *[graph.add("Tensor.expand", x, shape=row) for x in (other, usual)], dim=0)
        return graph.add("Tensor.reshape", self._cut(both, 0, minimum(count, 1), 1), shape=usual.shape)

    def _param(self, value: Any, result: Shape) -> Any:
        if isinstance(value, tuple):
            return tuple(self._param(item, result) for item in value)
        return self._size(value) if isinstance(value, Sym) and value in result else value

    def _joined(self, parts: list[Operand], sizes: list[Dim], axis: int) -> Any:
        """The filler of the first part is cut off the front, that of the last off the end, and the rest is skipped."""
        graph, whole = self.graph, self.graph.add("torch.cat", *parts, dim=axis)
        extras, total = [part.shape[axis] - size for part, size in zip(parts, sizes)], self._at_least_one(sum(sizes))
        if total == whole.shape[axis]:
            return whole
        if all(extra == 0 for extra in extras[1:-1]) and len(data_sizes_of(sizes)) <= _MOST_SYMBOLS:
            return self._cut(whole, axis, extras[0], total)
        true, held = (self._values(each) for each in (sizes, [part.shape[axis] for part in parts]))
        starts = graph.add("torch.sub", graph.add("torch.cumsum", true, dim=0), true)
        place = graph.add("torch.arange", end=total)
        reached = graph.add("torch.ge", graph.add("Tensor.reshape", place, shape=[total, 1]), starts)
        gaps = graph.add("torch.sub", held, true)
        skips = graph.add("torch.mul", graph.add("Tensor.to", reached, dtype="int64"), gaps)
        source = graph.add("torch.add", place, graph.add("torch.sum", skips, dim=1))
        last = graph.add("torch.sub", graph.add("torch.sum", held, dim=0, keepdim=True), 1)
        return graph.add("torch.index_select", whole, graph.add("torch.minimum", source, last), dim=axis)
