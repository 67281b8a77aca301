"""Recurrent loops: recognising a body that is a recurrent cell. Keras exports its GRU and SimpleRNN that way."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._errors import Declined
from ..._ir.graph import Graph, Operand
from ..._ir.schema import Array
from ..._language.builtins.control import speculate
from ..._language.builtins.registry import building
from ..._language.builtins.tensors import sizes_
from ..._language.values import Builder
from ..._sizes.dims import Dim


@building
def loop_cell(builder: Builder, body: Graph, count: Dim, carried: Sequence[Any], outside: Sequence[Any]) -> Any:
    """The places of the state and the counters, the sequence, and ONNX's W, R and B; or None for any other loop."""
    try:
        return _recognised(builder, body, count, carried, outside)
    except Declined:
        return None


def _recognised(builder: Builder, body: Graph, count: Dim, carried: Sequence[Any], outside: Sequence[Any]) -> Any:
    add = builder.graph.add
    data = [x for x in outside if x.value is None and x.rank == 3 and x.shape[0] == count]
    _need(data)
    first = speculate(builder, body, np.array(0), np.array(True), *carried, *outside)
    changing = [n for n, x in enumerate(carried) if first[1 + n] is not x]
    states = [n for n in changing if carried[n].dtype.kind == "f"]
    counters = [n for n in changing if n not in states]
    _need(len(states) == 1 and carried[states[0]].rank == 2 and all(sizes_(carried[n]) == (0,) for n in counters))

    # The body is read once more, with tensors that cannot fold standing for the step's number and for the state.
    unknown = add("torch.sum", data[0], dim=(0, 1, 2), keepdim=False)
    step, state = add("Tensor.to", unknown, dtype="int64"), add("torch.add", carried[states[0]], unknown)
    stand_ins = {n: add("Tensor.to", step, dtype=carried[n].dtype.name) for n in counters} | {states[0]: state}
    given = [stand_ins.get(n, x) for n, x in enumerate(carried)]
    going, *results = speculate(builder, body, step, np.array(True), *given, *outside)
    cell, new = _Cell(step, state), results[states[0]]
    _need(cell.holds_throughout(going, count) and all(cell.steps_ahead(results[n]) == 1 for n in counters))
    _need(all(results[n] is x for n, x in enumerate(given) if n not in changing))
    _need(all(scanned is new for scanned in results[len(carried) :]))
    weights = [np.concatenate(parts)[None] for parts in zip(*cell.gates(new))]
    _need(cell.sequence in data and cell.sequence.shape[1] == state.shape[0])
    return states[0], tuple(counters), cell.sequence, weights[0], weights[1], np.concatenate(weights[2:], 1)


def _need(condition: object) -> None:
    if not condition:
        raise Declined("it is no recurrent cell")


def _inputs(x: Operand, type_: str) -> list[Operand]:
    source = _bare(x).producer
    return list(map(_bare, source.operands)) if source and source.type == type_ else []


def _bare(x: Operand) -> Operand:
    """Looks past the reshapes, casts and factors of 1 that raising leaves, where they change nothing."""
    while (source := x.producer) and source.operands and source.operands[0].descriptor == x.descriptor:
        times_one = source.type == "torch.mul" and sizes_(source.operands[1]) == (1,)
        if not (times_one or source.type in ("Tensor.reshape", "Tensor.to")):
            break
        x = source.operands[0]
    return x


def _orders(x: Operand, type_: str) -> Any:
    return itertools.permutations(_inputs(x, type_), 2)


class _Affine(NamedTuple):
    """`entry @ fed.T + state @ kept.T + bias`. A side that is not read has no columns."""

    fed: Array
    kept: Array
    bias: Array


class _Cell:
    def __init__(self, step: Operand, state: Operand) -> None:
        self.step, self.state = step, state
        self.sequence: Any = None

    def steps_ahead(self, x: Operand) -> Any:
        """How far a number lies past the step's."""
        if _bare(x) is self.step:
            return 0
        if x.dtype.itemsize >= 4 and (cast := _inputs(x, "Tensor.to")):
            return self.steps_ahead(cast[0])
        ones = [a for a, b in _orders(x, "torch.add") if sizes_(b) == (1,)]
        return 1 if ones and self.steps_ahead(ones[0]) == 0 else None

    def holds_throughout(self, going: Operand, count: Dim) -> bool:
        if both := _inputs(going, "torch.logical_and"):
            return all(self.holds_throughout(part, count) for part in both)
        if sides := _inputs(going, "torch.gt"):
            return sizes_(sides[0]) == (count,) and self.steps_ahead(sides[1]) is not None
        return bool(sizes_(going) == (True,))

    def gates(self, new: Operand) -> list[tuple[Array, ...]]:
        """Each gate's weights and biases, for the input and for the state."""
        if total := _inputs(new, "torch.tanh"):
            return [self._gate(total[0])]
        for old, fresh in _orders(new, "torch.add"):
            for (z, h), (rest, candidate) in itertools.product(_orders(old, "torch.mul"), _orders(fresh, "torch.mul")):
                sides = _inputs(rest, "torch.sub")
                if h is self.state and sides and sides[1] is z and sizes_(sides[0]) == (1,):
                    return self._gru_gates(z, candidate)
        raise Declined("it is no recurrent cell")

    def _gru_gates(self, z: Operand, candidate: Operand) -> list[tuple[Array, ...]]:
        """`tanh(fed + sigmoid(reset)*kept)`"""
        for update, total in zip(_inputs(z, "F.sigmoid"), _inputs(candidate, "torch.tanh")):
            for fed, scaled in _orders(total, "torch.add"):
                for r, kept in _orders(scaled, "torch.mul"):
                    for reset in _inputs(r, "F.sigmoid"):
                        a, b = self._affine(fed), self._affine(kept)
                        _need(a.fed.size and b.kept.size and not a.kept.size and not b.fed.size)
                        _need(fed.shape == kept.shape == self.state.shape)
                        return [self._gate(update), self._gate(reset), (a.fed, b.kept, a.bias, b.bias)]
        raise Declined("it is no recurrent cell")

    def _gate(self, x: Operand) -> tuple[Array, ...]:
        gate = self._affine(x)
        _need(x.shape == self.state.shape and gate.fed.size and gate.kept.size)
        return *gate, np.zeros_like(gate.bias)

    def _affine(self, x: Operand) -> _Affine:
        source: Any = _bare(x).producer
        _need(source and x.rank == 2 and isinstance(x.shape[1], int))
        others: Any
        params, (head, *others) = source.params, [*map(_bare, source.operands)] or [x]
        if source.type == "Tensor.slice" and params["dim"] == 0 and head.shape == x.shape:
            return self._affine(head)
        if source.type == "Tensor.slice" and params["dim"] == 1:
            return _Affine(*(part[params["start"] : params["end"] : params["step"]] for part in self._affine(head)))
        if source.type == "torch.matmul" and others[0].value is not None:
            _need(head is self.state or self._is_entry(head))
            weight = others[0].value.T
            sides = (weight[:, :0], weight) if head is self.state else (weight, weight[:, :0])
            return _Affine(*sides, np.zeros(len(weight), np.float32))
        _need(source.type == "torch.add")
        a, b = sorted(source.operands, key=lambda term: term.value is not None)
        _need(a.shape == x.shape and b.shape in [x.shape[1:], (1, x.shape[1]), x.shape if b.value is None else None])
        if b.value is not None:
            return (affine := self._affine(a))._replace(bias=affine.bias + b.value.ravel())
        return _Affine(*map(_added, self._affine(a), self._affine(b)))

    def _is_entry(self, x: Operand) -> bool:
        sequence, index = _inputs(x, "torch.index_select") or (None, None)
        if not (x.producer and index and x.producer.params["dim"] == 0 and self.steps_ahead(index) == 0):
            return False
        self.sequence = self.sequence or sequence
        return self.sequence is sequence


def _added(a: Array, b: Array) -> Array:
    return a + b if a.size and b.size else a if a.size else b
