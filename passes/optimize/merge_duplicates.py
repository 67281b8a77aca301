"""Common subexpressions are computed once."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from pnnx_py import Graph, Operand, Operator
from pnnx_py._ir.storage import address_of

_SMALL = 64  # elements; larger arrays are told apart by where they lie, so that none is read


def merge_duplicates(graph: Graph) -> None:
    first: dict[Hashable, Operator] = {}
    for operator in graph:
        if operator.outputs and operator.schema and operator.schema.infer:
            key = (operator.type, *map(identity, (*operator.inputs, *operator.params.values())))
            twin = first.setdefault(key, operator)
            if twin is not operator and twin in graph:
                twin.precision |= operator.precision
                for old, new in zip(operator.outputs, twin.outputs):
                    graph.replace(old, new)


def identity(value: Any) -> Any:
    if isinstance(value, Operand) and value.value is not None:
        value = value.value
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype == object:
        return value.shape, tuple(value.flat)
    return value.shape, value.dtype, value.tobytes() if value.size <= _SMALL else (address_of(value), value.strides)
