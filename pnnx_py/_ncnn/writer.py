"""Writing a graph of layers as `.param` and `.bin`."""

import contextlib
import math
import os
import re
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np

from .._errors import Declined
from .._ir.graph import INPUT, OUTPUT, Graph, Operand, Operator
from .._ir.schema import Array
from .._ir.storage import chunks
from .._ir.text.lines import MAGIC
from .._sizes.dims import Sym, is_static
from .._sizes.expression import SizeExpression
from .feature_mask import FEATURE_MASK, mask_for
from .layer import INT8, PREFIX, LayerSchema, Slot

FP16_TAG = (0x01306B47).to_bytes(4, "little")
_TAGS = {"<f4": bytes(4), "<f2": FP16_TAG, "i1": (0x000D4B38).to_bytes(4, "little")}
_ARRAY_IDS = -23300


def blob_names(graph: Graph) -> dict[Operand, str]:
    names = {port.outputs[0]: port.params.get("blob", f"in{n}") for n, port in enumerate(graph.inputs)}
    names |= {port.operands[0]: port.params.get("blob", f"out{n}") for n, port in enumerate(graph.outputs)}
    names |= {port.operands[0]: port.params["blob"] for port in graph.counts}
    taken = set(names.values())
    numbers = (name for name in map(str, range(1 << 62)) if name not in taken)
    return {x: names.get(x) or next(numbers) for operator in graph for x in operator.outputs}


def layer_names(graph: Graph) -> dict[Operator, str]:
    """Each layer is named after its source node, cut down to what ncnn reads as one word."""
    layers = [operator for operator in graph if operator.type != OUTPUT]
    names = (layer.origin.name.partition(" (line ")[0] for layer in layers)  # as a .pnnx.param's nodes are called
    stems = (re.sub(r"[^A-Za-z0-9_./]+", "_", name)[-64:] for name in names)
    return {layer: f"{stem or _layer_type(layer)}_{n}" for n, (layer, stem) in enumerate(zip(layers, stems))}


def param_text(graph: Graph) -> str:
    blobs, lines = blob_names(graph), []
    for layer, name in layer_names(graph).items():
        edges = [blobs[x] for x in (*layer.operands, *layer.outputs)]
        head = f"{_layer_type(layer):24} {name:24} {len(layer.inputs)} {len(layer.outputs)}"
        lines.append(" ".join([head, *edges, *param_words(layer, layer.params)]))
    return "\n".join([MAGIC, f"{len(lines)} {len(blobs)}", *lines, ""])


def _layer_type(layer: Operator) -> str:
    return "Input" if layer.type == INPUT else layer.type.removeprefix(PREFIX)


def param_words(layer: Operator, params: Mapping[str, Any]) -> Iterator[str]:
    """Raises `Declined` for a value that a `.param` cannot hold."""
    if isinstance(schema := layer.schema, LayerSchema):
        for name, slot in schema.slots.items():
            if slot.id >= 0 and params[name] is not None:
                yield _word(name, slot, params[name])
        if mask := mask_for(layer.precision) | params.get("feature_mask", 0):
            yield f"{FEATURE_MASK}={mask}"


def _word(name: str, slot: Slot, value: Any) -> str:
    if slot.kind is SizeExpression:
        if not isinstance(value, SizeExpression) and not is_static(value):
            sizes = ", ".join(str(size) for size in value if isinstance(size, Sym))
            raise Declined(f"no shape expression gives {sizes}: it would be too long, or open sizes share a Mat's axis")
        text = getattr(value, "text", "") or ",".join(_number(name, int, size) for size in value)
        text = text if "," in text else f"+({text},0)"  # before 20260114, a short text with no comma is misread
        return f'{slot.id}="{text}"'
    if isinstance(value, tuple):
        return f"{_ARRAY_IDS - slot.id}={','.join([str(len(value)), *(_number(name, slot.kind, v) for v in value)])}"
    return f"{slot.id}={_number(name, slot.kind, value)}"


def _number(name: str, kind: type, value: Any) -> str:
    if isinstance(value, Sym):
        raise Declined(f"{name} depends on the open size {value}")
    if kind is float:
        fits = abs(value) <= 3.4028235e38
    else:
        fits = math.isfinite(value) and -(2**31) <= value == int(value) < 2**31
    if not fits:
        raise Declined(f"a .param file cannot hold {name}={value}")
    return f"{value:.8e}" if kind is float else str(int(value))


def write_weights(graph: Graph, file: IO[bytes], fp16: bool) -> None:
    with contextlib.suppress(AttributeError, OSError):  # where room can be reserved, writing takes a quarter less
        size = sum(array.size * stored.itemsize for layer in graph for _, array, stored in _weights_of(layer, fp16))
        os.posix_fallocate(file.fileno(), 0, size)
    for layer in graph:
        write_layer_weights(layer, file, fp16)


def write_layer_weights(layer: Operator, file: IO[bytes], fp16: bool) -> None:
    for tag, array, stored in _weights_of(layer, fp16):
        file.write(tag)
        for chunk in chunks(array):
            file.write(np.ascontiguousarray(chunk, stored).data)
        file.write(bytes(-array.size * stored.itemsize % 4))


def _weights_of(layer: Operator, fp16: bool) -> Iterator[tuple[bytes, Array, np.dtype[Any]]]:
    """Each with the tag that precedes it, and the type in which it is stored."""
    if isinstance(schema := layer.schema, LayerSchema):
        for name, weight in schema.weights.items():
            if (array := layer.params[name]) is not None:
                halved = fp16 and weight.tagged and not layer.exact
                stored = "i1" if weight.dtype == INT8 else "<f2" if halved else "<f4"
                yield _TAGS[stored] * weight.tagged, array, np.dtype(stored)
