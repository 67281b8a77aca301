"""The values of attributes, as rules see them."""

from typing import Any

import onnx

from ..._ir.fold import computing_dtype
from ..._ir.schema import plain
from .file import dtype_of

# Attributes that hold an element type. Rules see its NumPy name, with every float as "float32".
TYPE_ATTRIBUTES = {"to", "dtype", "output_datatype", "output_dtype"}


def literal_value(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.type == attribute.STRINGS:
        return tuple(item.decode(errors="replace") for item in value)
    return value.decode(errors="replace") if isinstance(value, bytes) else plain(value)


def attribute_value(attribute: onnx.AttributeProto) -> Any:
    if attribute.name in TYPE_ATTRIBUTES and attribute.type == attribute.INT and 0 < attribute.i < 64:
        return computing_dtype(dtype_of(attribute.i)).name
    return literal_value(attribute)
