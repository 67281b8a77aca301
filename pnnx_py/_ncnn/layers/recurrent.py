"""Recurrent layers. They read all of their states or none, and give all or none."""

from typing import Any

from ..._ops.define import expect
from ..._sizes.constraints import unify
from ..._sizes.dims import Shape
from ..layer import TAGGED, define_layer, integer, size_of
from .enums import Direction


def _recurrent(x: Shape, *states: Shape, num_output: int, direction: int, states_out: int, **p: Any) -> list[Shape]:
    state = (2 if direction == Direction.BIDIRECTIONAL else 1, num_output)
    expect(len(x) == 2 and set(states) <= {state}, f"expected [steps, features] and states of the shape {list(state)}")
    unify(x[1], p["weight_xc_data"].shape[-1], "the input's features and the weights")
    return [(x[0], state[0] * num_output), *[state] * states_out]


for _layer in ("RNN", "GRU", "LSTM"):
    define_layer(
        _layer,
        _recurrent,
        num_output=integer(0, 0),
        weight_data_size=integer(1, size_of("weight_xc_data")),
        direction=integer(2, Direction.FORWARD),
        states_out=integer(-1, 0),
        weight_xc_data=TAGGED,
        bias_c_data=TAGGED,
        weight_hc_data=TAGGED,
    )
