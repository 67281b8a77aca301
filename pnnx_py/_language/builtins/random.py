"""Random numbers: `torch.rand` and `torch.randn` are functions of a seed, a stream and a position."""

import numpy as np

from ..._ir.graph import Operand
from ..._ir.schema import INT
from ..._ops import random
from ..values import Builder
from .registry import borrower, building

_OWN_STREAMS = 1 << 32  # those from here on are named by a node's own seed

borrower(__name__)(random.round_keys, "round_keys(stream, part)", "The keys of one of a stream's scramblers.")


@building
def seed(builder: Builder) -> Operand:
    """The conversion's seed: a constant, or an input that is added when it is first asked for."""
    graph = builder.graph
    if not graph.draws.is_fed:
        return graph.constant([graph.draws.seed], INT)
    name, taken = "seed", {port.params["name"] for port in graph.inputs}
    while name in taken:
        name += "_"
    given = [port.outputs[0] for port in graph.inputs if port.params.get("is_seed")]
    return given[0] if given else graph.add_input(name, [1], INT, is_seed=True)


@building
def new_stream(builder: Builder, result: Operand, own_seed: float | None = None) -> int:
    """The stream of the node that gives `result`. No other has it, except nodes with the same seed of their own."""
    draws = builder.graph.draws
    shared = own_seed is not None and result.name  # the steps of a loop are one node, and must differ
    stream = _OWN_STREAMS + int(np.float32(own_seed).view(np.uint32)) if shared else len(draws.streams)
    builder.graph.draws = draws._replace(streams=(*draws.streams, (result.name, stream)))
    return stream
