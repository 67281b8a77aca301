"""Parsing a model without its large weights, which protobuf would copy. They are left where they lie in the file."""

from collections.abc import Iterator

import onnx
from google.protobuf.message import DecodeError

from ..._ir.storage import store

_LARGE = 4096
_LENGTH_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}
# The field numbers that lead from a model to its weights: graph, initializer, raw_data.
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9


def parse_in_place(data: memoryview) -> onnx.ModelProto:
    """Each large initializer becomes external data, with no location: it is in the model's own file."""
    rest, graphs = _without(data, range(len(data)), _GRAPH, 0)
    model: onnx.ModelProto = onnx.ModelProto.FromString(rest)
    for graph in graphs:
        rest, tensors = _without(data, graph, _INITIALIZER, _LARGE)
        model.graph.MergeFromString(rest)
        for span in tensors:
            rest, raw = _without(data, span, _RAW_DATA, 0)
            tensor = model.graph.initializer.add()
            tensor.MergeFromString(rest)
            if raw and tensor.data_location != tensor.EXTERNAL:
                tensor.data_location = tensor.EXTERNAL
                for key, value in {"offset": raw[-1].start, "length": len(raw[-1])}.items():
                    tensor.external_data.add(key=key, value=str(value))
            store.note_read(_LARGE * 16)  # the system maps the pages around each one that is read
    return model


def _without(data: memoryview, message: range, number: int, least: int) -> tuple[bytes, list[range]]:
    """The message less its fields of one number and at least `least` bytes, and where their contents lie."""
    parts, taken, position = [], [], message.start
    for start, key, content in _fields(data, message):
        if key == number << 3 | _LENGTH_DELIMITED and len(content) >= least:
            parts.append(data[position:start])
            taken.append(content)
            position = content.stop
    return b"".join([*parts, data[position : message.stop]]), taken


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
    value = 0
    for count, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise DecodeError("a number does not end")
