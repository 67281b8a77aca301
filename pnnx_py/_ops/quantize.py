"""Rounding to the codes of a quantised type."""

from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.needs import Elementwise
from .._ir.schema import Array, Descriptor
from .._ir.traits import Span, Trait
from .define import define_operator


def _codes(x: Operand, *_: Operand, dtype: str, **__: Any) -> Descriptor:
    return Descriptor(np.dtype(dtype), x.shape)


def _code_span(*_: Span, low: float, high: float, dtype: str) -> Span:
    return Span(low, high)


@define_operator("torch.quantize", _codes, layout=Elementwise(), exact=False, traits=Trait.STEP, span=_code_span)
def quantize(input: Array, scale: Array, zero_point: Array, *, low: float, high: float, dtype: str) -> Any:
    """Small floats, whose `dtype` is float32, are only scaled and clipped."""
    codes = input / scale if dtype == "float32" else np.rint(input / scale) + zero_point
    return np.clip(codes, low, high).astype(dtype)
