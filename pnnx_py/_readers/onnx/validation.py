"""Checking a node against ONNX's schema, so that no rule meets a missing input or a mistyped attribute.

`onnx.checker` would not do: it also rejects what runtimes accept, such as unsorted nodes and repeated names.
"""

from collections.abc import Iterable, Iterator

import onnx

from ..._errors import ModelError
from ..._ir.graph import Origin
from .declarations import Declaration, declaration_of


def readable(name: str | bytes) -> str:
    """Protobuf gives bytes for a name that is not UTF-8, as exporters write under a legacy code page."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def check_node(node: onnx.NodeProto, origin: Origin, opset: int | None) -> None:
    """`opset` is None for another domain. Unknown operators pass here, and are refused with those that have no rule."""
    faults: Iterable[str] = ()
    if bytes in map(type, (node.op_type, node.domain, *(attribute.name for attribute in node.attribute))):
        faults = ["its type or an attribute's name is not text"]
    elif opset is not None and (newest := declaration_of(node.op_type)):
        # Some exporters write an operator before the opset that brings it.
        faults = _faults(node, declaration_of(node.op_type, opset) or newest)
    for fault in faults:
        raise ModelError(f"the model is invalid at {origin}: {fault}")


def _faults(node: onnx.NodeProto, declared: Declaration) -> Iterator[str]:
    for what, count, (least, most) in (
        ("input", len(node.input), declared.input_counts),
        ("output", len(node.output), declared.output_counts),
    ):
        if not least <= count <= most:
            yield f"it has {count} {what}(s), but takes {f'at least {least}' if count < least else f'at most {most}'}"
    given = {attribute.name: attribute.type for attribute in node.attribute}
    yield from (f"its attribute {name!r} is missing" for name in declared.required_attributes if name not in given)
    for name, type_ in given.items():
        if (wanted := declared.attribute_types.get(name, type_)) != type_:
            yield f"its attribute {name!r} must be of the type {onnx.AttributeProto.AttributeType.Name(wanted)}"
    if node.op_type == "Constant" and len(given) != 1:
        yield "it must have exactly one value"
    if node.op_type != "Resize":  # exporters leave out the inputs that it required in opset 11
        for n, name in enumerate(node.input):
            if not name and n not in declared.optional_inputs:
                yield f"its input {n} is missing"
