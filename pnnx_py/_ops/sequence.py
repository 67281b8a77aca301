"""Sequences and optionals. They exist only while raising: the rules that read them take their tensors out."""

from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import SCHEMAS, Descriptor, Schema

SEQUENCE = np.dtype(object)


def _listed(*items: Operand, **_: Any) -> Descriptor:
    return Descriptor(SEQUENCE, (len(items),))


# An optional that holds something is that thing. One that holds nothing is `prim.Absent`.
for _type in ("prim.ListConstruct", "prim.Absent"):
    SCHEMAS[_type] = Schema(type=_type, defaults={}, variadic=True, infer=_listed)
