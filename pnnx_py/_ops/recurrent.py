"""Recurrent layers on one sequence `[steps, features]`, giving `[steps, directions*hidden]` and the last states.

States are `[directions, hidden]`. Weights start with a directions axis too, and hold their gates in PyTorch's order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import FLOAT, Array, Descriptor
from .._ir.traits import Trait
from .._sizes.constraints import unify
from .define import define_operator, expect
from .elementwise import sigmoid

# From the projected input, the projected hidden state and the states, to the next states.
Cell = Callable[..., tuple[Any, ...]]


def _rnn_cell(fed: Array, kept: Array, _: Array) -> tuple[Any, ...]:
    return (np.tanh(fed + kept),)


def _gru_cell(fed: Array, kept: Array, h: Array) -> tuple[Any, ...]:
    r, z, _ = np.split(sigmoid(fed + kept), 3)
    return ((1 - z) * np.tanh(fed[-len(h) :] + r * kept[-len(h) :]) + z * h,)


def _lstm_cell(fed: Array, kept: Array, _: Array, c: Array) -> tuple[Any, ...]:
    i, f, g, o = np.split(fed + kept, 4)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


def _flops(y: Operand, x: Operand, w: Operand, r: Operand, *_: Operand, **__: Any) -> Any:
    return 2 * x.shape[0] * w.shape[0] * w.shape[1] * (w.shape[2] + r.shape[2])


def _recurrent(type_: str, cell: Cell, gates: int, states: int) -> None:
    def infer(x: Operand, w: Operand, r: Operand, *others: Operand, direction: str) -> list[Descriptor]:
        expect((x.rank, w.rank, r.rank) == (2, 3, 3), f"{type_} takes a matrix and two stacks of matrices")
        directions, hidden = 1 + (direction == "bidirectional"), r.shape[2]
        rows, state = (directions, gates * hidden), (directions, hidden)
        given = [w.shape[:2], r.shape[:2], *(other.shape for other in others)]
        expect(given in ([rows] * 4, [rows] * 4 + [state] * states), "the weights, biases and states do not fit")
        unify(x.shape[1], w.shape[2], "the input's features and the weights")
        return [Descriptor(FLOAT, shape) for shape in [(x.shape[0], directions * hidden), *[state] * states]]

    @define_operator(type_, infer, flops=_flops, traits=Trait.MIXES | Trait.COMPRESSES)
    def evaluate(
        input: Array,
        weight_ih: Array,
        weight_hh: Array,
        bias_ih: Array,
        bias_hh: Array,
        h: Array | None = None,
        c: Array | None = None,
        *,
        direction: str = "forward",
    ) -> tuple[Any, ...]:
        outputs, finals = [], []
        for n, (w, r) in enumerate(zip(weight_ih, weight_hh)):
            order = -1 if n or direction == "reverse" else 1
            state = tuple(np.zeros(r.shape[1], FLOAT) if start is None else start[n] for start in (h, c)[:states])
            rows = []
            for fed in input[::order] @ w.T + bias_ih[n]:
                state = cell(fed, r @ state[0] + bias_hh[n], *state)
                rows.append(state[0])
            outputs.append(rows[::order])
            finals.append(state)
        return np.concatenate(outputs, 1), *np.swapaxes(finals, 0, 1)


_recurrent("torch.rnn_tanh", _rnn_cell, gates=1, states=1)
_recurrent("torch.gru", _gru_cell, gates=3, states=1)
_recurrent("torch.lstm", _lstm_cell, gates=4, states=2)
