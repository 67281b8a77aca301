"""Bringing a graph's shapes up to date with what its operators have implied about the open sizes."""

import functools
from typing import Any

import numpy as np

from .._sizes.dims import Sym
from .fold import as_array
from .graph import Graph


def respell(graph: Graph) -> None:
    """Changes no value at any size that meets the assumptions. The inputs remember how they were declared."""
    solved = functools.cache(graph.sizes.solved)

    def updated(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(updated, value))
        return solved(value) if isinstance(value, Sym) else value

    for port in graph.inputs:
        port.params.setdefault("declared_shape", port.outputs[0].shape)
    operators = list(graph)
    for x in {x for operator in operators for x in (*operator.operands, *operator.outputs)}:
        if x.value is not None and x.value.dtype == object:
            x.value = as_array(np.reshape(np.array(updated(tuple(x.value.flat)), object), x.value.shape), x.dtype)[0]
        elif x.descriptor and x.value is None:
            x.descriptor = x.descriptor._replace(shape=updated(x.shape))
    for operator in operators:
        if operator.params and (schema := operator.schema) and schema.infer and operator.outputs[0].descriptor:
            operator.params = schema.complete({k: updated(v) for k, v in operator.params.items()}, operator.inputs)
