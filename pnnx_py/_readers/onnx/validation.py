"""Checking a node against ONNX's schema, so that no rule meets a missing input or a mistyped attribute.

`onnx.checker` would not do: it also rejects what runtimes accept, such as unsorted nodes and repeated names.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import onnx

from ..._errors import ModelError
from ..._ir.graph import Origin


class _Signature(NamedTuple):
    inputs: range
    outputs: range
    optional_inputs: list[int]
    attribute_types: dict[str, int]
    required_attributes: list[str]


def readable(name: str | bytes) -> str:
    """Protobuf gives bytes for a name that is not UTF-8, as exporters write under a legacy code page."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def check_node(node: onnx.NodeProto, origin: Origin, opset: int | None) -> None:
    """`opset` is None for another domain. Unknown operators pass here, and are refused with those that have no rule."""
    faults: Iterable[str] = ()
    if bytes in map(type, (node.op_type, node.domain, *(attribute.name for attribute in node.attribute))):
        faults = ["its type or an attribute's name is not text"]
    elif opset is not None and (signature := _signature(node.op_type, opset)):
        faults = _faults(node, signature)
    for fault in faults:
        raise ModelError(f"the model is invalid at {origin}: {fault}")


@functools.cache
def _signature(name: str, opset: int) -> _Signature | None:
    if not onnx.defs.has(name):
        return None
    # Some exporters write an operator before the opset that brings it.
    schema: Any = onnx.defs.get_schema(name, opset) if onnx.defs.has(name, opset) else onnx.defs.get_schema(name)
    return _Signature(
        range(schema.min_input, schema.max_input + 1),
        range(schema.min_output, schema.max_output + 1),
        [n for n, formal in enumerate(schema.inputs) if formal.option.name == "Optional"],
        {key: int(attribute.type) for key, attribute in schema.attributes.items()},
        [key for key, attribute in schema.attributes.items() if attribute.required],
    )


def _faults(node: onnx.NodeProto, signature: _Signature) -> Iterator[str]:
    for what, count, allowed in (
        ("input", len(node.input), signature.inputs),
        ("output", len(node.output), signature.outputs),
    ):
        if count not in allowed:
            bound = f"at least {allowed[0]}" if count < allowed[0] else f"at most {allowed[-1]}"
            yield f"it has {count} {what}(s), but takes {bound}"
    given = {attribute.name: attribute.type for attribute in node.attribute}
    yield from (f"its attribute {name!r} is missing" for name in signature.required_attributes if name not in given)
    for name, type_ in given.items():
        if (wanted := signature.attribute_types.get(name, type_)) != type_:
            yield f"its attribute {name!r} must be of the type {onnx.AttributeProto.AttributeType.Name(wanted)}"
    if node.op_type == "Constant" and len(given) != 1:
        yield "it must have exactly one value"
    if node.op_type != "Resize":  # exporters leave out the inputs that it required in opset 11
        for n, name in enumerate(node.input):
            if not name and n not in signature.optional_inputs:
                yield f"its input {n} is missing"
