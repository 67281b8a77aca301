"""Functions: the model's own, and those by which ONNX defines an operator."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import onnx

from ... import _limits
from ..._errors import ModelError, ShapeError, listing
from ..._ir.graph import Operand, Operator
from ..._ir.schema import Params
from ..._sizes.dims import named_sizes
from .schema import attribute_proto, node_of, type_of, with_type_codes

Functions = Mapping[str, onnx.FunctionProto]  # by the type of the operators that call them


@dataclass(frozen=True, repr=False)
class Closure:
    """A subgraph given to a function, and the caller's tensors that the call's subgraphs read."""

    graph: onnx.GraphProto
    captured: tuple[str, ...]

    def __repr__(self) -> str:
        return f"graph_of_{len(self.graph.node)}_nodes"


def functions_of(model: onnx.ModelProto) -> Functions:
    """Copies, so that the model and its weights can be freed."""
    functions: dict[str, onnx.FunctionProto] = {}
    for function in model.functions:
        type_ = type_of(function.domain, function.name, function.overload)
        if functions.setdefault(type_, copy.deepcopy(function)) != function:
            raise ModelError(f"the model has two different functions named {listing([type_])}")
    return functions


def called_function(operator: Operator, own: Functions, opset: int) -> onnx.FunctionProto | None:
    """The operator's function, with the attributes of this call written into its nodes."""
    if operator.type in own:
        function, arguments = copy.deepcopy(own[operator.type]), operator.params
    elif declared := _declared_function(operator, opset):
        function, arguments = declared, with_type_codes(operator.params)
    else:
        return None
    closures = [value for value in arguments.values() if isinstance(value, Closure)]
    function.input.extend(map(_handed_in, closures[0].captured if closures else ()))
    given = {name: value for name, value in arguments.items() if value is not None}
    _bind(function.node, {default.name: default for default in function.attribute_proto} | given)
    return function


def _handed_in(name: str) -> str:
    """A caller's tensor, under a name that is none of the function's own."""
    return f"{name} (of the caller)"


def _bind(nodes: Iterable[onnx.NodeProto], arguments: Params, depth: int = 0) -> None:
    _limits.check(depth, _limits.NESTING, "nested subgraphs")
    for node in nodes:
        for attribute in list(node.attribute):
            if attribute.ref_attr_name in arguments:
                attribute.CopyFrom(_bound(attribute, arguments[attribute.ref_attr_name]))
            elif attribute.ref_attr_name:
                node.attribute.remove(attribute)
            elif attribute.type == attribute.GRAPH:
                _bind(attribute.g.node, arguments, depth + 1)


def _bound(reference: onnx.AttributeProto, argument: Any) -> onnx.AttributeProto:
    if isinstance(argument, onnx.AttributeProto):
        attribute = copy.deepcopy(argument)
    elif isinstance(argument, Closure):
        attribute = attribute_proto(reference.name, argument.graph)
        attribute.g.node.extend(onnx.helper.make_node("Identity", [_handed_in(x)], [x]) for x in argument.captured)
    else:
        try:
            attribute = attribute_proto(reference.name, argument, reference.type or None)
        except (TypeError, ValueError):
            raise ShapeError(f"its attribute {reference.ref_attr_name!r} is not of the type that it needs") from None
    attribute.name = reference.name
    return attribute


def _declared_function(operator: Operator, opset: int) -> onnx.FunctionProto | None:
    if not (operator.schema and operator.schema.has_body):
        return None
    declared = _defining_schema(operator.type.removeprefix("onnx."), opset)
    if declared.has_function:
        data = declared.get_function_with_opset_version(max(declared.function_opset_versions))
    else:
        node = node_of(operator, operator.params).SerializeToString()
        types = [(_type_proto(x) if x else onnx.TypeProto()).SerializeToString() for x in operator.inputs]
        newest = max(declared.context_dependent_function_opset_versions)
        data = declared.get_context_dependent_function_with_opset_version(newest, node, types)
    return onnx.FunctionProto.FromString(data) if data else None


def _defining_schema(name: str, opset: int) -> Any:
    """A version may change an operator's meaning, so the model's own is used, unless levelling has left its form."""
    newest: Any = onnx.defs.get_schema(name)
    own: Any = onnx.defs.get_schema(name, opset) if onnx.defs.has(name, opset) else newest
    has_body = own.has_function or own.has_context_dependent_function
    return own if has_body and own.attributes.keys() <= newest.attributes.keys() else newest


def _type_proto(x: Operand) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(x.dtype), named_sizes(x.shape))
