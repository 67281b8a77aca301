"""Bringing shapes up to date with what the operators have implied about the open sizes.

This changes no value at any size that meets the assumptions.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._sizes.dims import Sym
from .fold import as_array
from .graph import INPUT, Graph, Operand, Operator


def respell(graph: Graph) -> None:
    solved = functools.cache(graph.sizes.solved)
    operators = list(graph)
    for x in {x for operator in operators for x in (*operator.operands, *operator.outputs)}:
        _respell_operand(x, solved)
    for operator in operators:
        if operator.params and (schema := operator.schema) and schema.infer and operator.outputs[0].descriptor:
            params = {name: _updated(value, solved) for name, value in operator.params.items()}
            operator.params = schema.complete(params, operator.inputs)


def respell_inputs(graph: Graph, operator: Operator) -> None:
    for x in operator.operands:
        _respell_operand(x, graph.sizes.solved)


def _respell_operand(x: Operand, solved: Callable[[Sym], Any]) -> None:
    if x.value is not None and x.value.dtype == object:
        sizes = np.array(_updated(tuple(x.value.flat), solved), object)
        x.value = as_array(sizes.reshape(x.value.shape), x.dtype)[0]
    elif x.descriptor and x.value is None:
        if x.producer and x.producer.type == INPUT:
            x.producer.params.setdefault("declared_shape", x.shape)
        x.descriptor = x.descriptor._replace(shape=_updated(x.shape, solved))


def _updated(value: Any, solved: Callable[[Sym], Any]) -> Any:
    if type(value) is tuple:
        return tuple(_updated(item, solved) for item in value)
    return solved(value) if isinstance(value, Sym) else value
