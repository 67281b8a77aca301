"""Bringing a graph's shapes up to date with what its operators have implied about the open sizes."""

import functools
from typing import Any

import numpy as np

from .dims import Sym
from .fold import as_array
from .graph import Graph


def respell(graph: Graph) -> None:
    """Changes no value at any size that meets the assumptions. The inputs remember how they were declared."""
    solved = functools.cache(graph.sizes.solved)

    def updated(value: Any) -> Any:
        return (
            tuple(map(updated, value)) if type(value) is tuple else solved(value) if isinstance(value, Sym) else value
        )

    for port in graph.inputs:
        port.params.setdefault("declared_shape", port.outputs[0].shape)
    operands = {x for operator in graph for x in (*operator.operands, *operator.outputs) if x.descriptor}
    for x in operands:
        if x.value is not None and x.value.dtype == object:
            x.value = as_array(np.reshape(np.array(updated(tuple(x.value.flat)), object), x.value.shape), x.dtype)[0]
        x.descriptor = x.descriptor and x.descriptor._replace(shape=updated(x.shape))
    for operator in graph:
        if (schema := operator.schema) and schema.infer:
            params = {name: updated(value) for name, value in operator.params.items()}
            operator.params = schema.complete(params, operator.inputs)
