"""Parsing a model without its large weights, which protobuf would copy. They are left where they lie in the file."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import onnx
from google.protobuf.message import DecodeError

from ..._ir.storage import store

T = TypeVar("T")

_LARGE = 4096
_LENGTH_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}
# The field numbers that lead from a model to its weights: graph, initializer, raw_data.
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9


def parse_in_place(data: memoryview) -> onnx.ModelProto:
    """Each large initializer becomes external data, with no location: it is in the model's own file."""
    rest, graphs = _without(data, range(len(data)), _GRAPH, 0, lambda span: span)
    model: onnx.ModelProto = onnx.ModelProto.FromString(rest)
    for graph in graphs:
        rest, tensors = _without(data, graph, _INITIALIZER, _LARGE, lambda span: _tensor_in_place(data, span))
        model.graph.MergeFromString(rest)
        model.graph.initializer.extend(tensors)
    return model


def _tensor_in_place(data: memoryview, span: range) -> onnx.TensorProto:
    store.note_read(len(span))  # the system maps the pages around each one that is read
    rest, raw = _without(data, span, _RAW_DATA, 0, lambda span: span)
    tensor: onnx.TensorProto = onnx.TensorProto.FromString(rest)
    if raw and tensor.data_location != tensor.EXTERNAL:
        tensor.data_location = tensor.EXTERNAL
        for key, value in {"offset": raw[-1].start, "length": len(raw[-1])}.items():
            tensor.external_data.add(key=key, value=str(value))
    return tensor


def _without(
    data: memoryview, message: range, number: int, least: int, read: Callable[[range], T]
) -> tuple[bytes, list[T]]:
    """The message less its fields of one number and at least `least` bytes, and what `read` makes of their contents.

    It goes through the file once, so that the pages behind it can be given back.
    """
    rest, taken, position = bytearray(), [], message.start
    for start, key, content in _fields(data, message):
        if key == number << 3 | _LENGTH_DELIMITED and len(content) >= least:
            rest += data[position:start]
            taken.append(read(content))
            position = content.stop
    rest += data[position : message.stop]
    return bytes(rest), taken


def _fields(data: memoryview, message: range) -> Iterator[tuple[int, int, range]]:
    position = message.start
    while position < message.stop:
        key, content = _varint(data, position)
        if key & 7 in _FIXED_SIZES:
            size = _FIXED_SIZES[key & 7]
        else:
            size, content = _varint(data, content)
            size *= key & 7 == _LENGTH_DELIMITED
        if key < 8 or content + size > message.stop:
            raise DecodeError("a field is invalid, or runs past the end of its message")
        yield position, key, range(content, position := content + size)


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    if start < len(data) and data[start] < 0x80:
        return data[start], start + 1
    value = 0
    for count, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise DecodeError("a number does not end")
