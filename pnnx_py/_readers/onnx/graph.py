"""Reading an ONNX model: one `onnx.*` operator for each node."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ... import _limits
from ..._errors import ModelError, ShapeError, listing
from ..._ir.graph import INPUT, Graph, Operand, Operator, Origin
from ..._ir.schema import Params, find_schema
from ..._sizes.dims import named_sizes
from ..input_shapes import InputShapes
from .file import array_of, dense_array_of
from .inputs import add_inputs
from .opsets import level
from .schema import attribute_proto, attribute_value, defaults_of
from .validation import check_node, readable

TENSOR = "tensor"  # the type of an origin that is a constant, not a node
_OWN_DOMAINS = ("", "ai.onnx")
_UNSTATED_OPSET = 1


def read_onnx(model: onnx.ModelProto, path: Path | None, input_shapes: InputShapes) -> Graph:
    _limits.check(len(model.graph.node), _limits.NODES, "nodes in the model")
    graph, reader = Graph(), _Reader(_opsets(model.opset_import), path)
    if not model.graph.output:
        raise ModelError("the model has no outputs")
    weights = weights_of(model.graph)
    add_inputs(graph, [value for value in model.graph.input if value.name not in weights], input_shapes)
    reader.fill(graph, model.graph.node, weights, [value.name for value in model.graph.output])
    for port in graph.inputs:
        port.params["name"] = readable(port.params["name"])
    # Copies, so that the model and its weights can be freed.
    local = {_type(f.domain, f.name): onnx.FunctionProto.FromString(f.SerializeToString()) for f in model.functions}
    graph.functions = functools.partial(function_body, local=local, opset=reader.opsets.get(""))
    return graph


def weights_of(graph: onnx.GraphProto) -> dict[str, Any]:
    return {t.name: t for t in graph.initializer} | {t.values.name: t for t in graph.sparse_initializer}


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    opsets = {"" if entry.domain in _OWN_DOMAINS else entry.domain: entry.version for entry in imports}
    if not 0 < opsets.get("", _UNSTATED_OPSET) < 1 << 31:
        raise ModelError(f"{opsets['']} is no version of ONNX's operators")
    return opsets


def _type(domain: str, name: str) -> str:
    return f"{'onnx' if domain in _OWN_DOMAINS else domain}.{name}"


def origin_of(node: onnx.NodeProto, position: int) -> Origin:
    name = node.name or next(filter(None, node.output), f"#{position}")
    return Origin(_type(node.domain, node.op_type).removeprefix("onnx."), readable(name))


@functools.cache
def _defaults(name: str, opset: int) -> Params:
    return defaults_of(onnx.defs.get_schema(name, opset)) if onnx.defs.has(name, opset) else {}


class _Reader:
    def __init__(self, opsets: dict[str, int], path: Path | None, arguments: Mapping[str, Any] | None = None) -> None:
        self.opsets, self.path = opsets, path
        self.arguments = arguments or {}  # the attributes given to the function being read

    def body(self, inputs: Sequence[str], nodes: Any, weights: Any, outputs: Sequence[str]) -> Graph:
        graph = Graph()
        for name in inputs:
            graph.inputs.append(graph.link(INPUT, [], [Operand(name=name)], {"name": name}))
        self.fill(graph, nodes, weights, outputs)
        return graph

    def fill(self, graph: Graph, nodes: Sequence[onnx.NodeProto], weights: Any, outputs: Sequence[str]) -> None:
        """Operands are made first, so the nodes may come in any order."""
        operands = {port.outputs[0].name: port.outputs[0] for port in graph.inputs}
        operands |= {name: self._constant(graph, name, self._array(tensor)) for name, tensor in weights.items()}
        computing = []
        for position, node in enumerate(nodes):
            opset = self.opsets.get("", _UNSTATED_OPSET) if node.domain in _OWN_DOMAINS else None
            check_node(node, origin_of(node, position), opset)
            is_constant = node.op_type == "Constant" and node.domain in _OWN_DOMAINS
            for name in filter(None, node.output):
                if name in operands:
                    raise ModelError(f"the tensor {listing([name])} is made twice")
                value = self._attribute(node.attribute[0], []) if is_constant else None
                operands[name] = self._constant(graph, name, value) if is_constant else Operand(name=name)
            computing += [] if is_constant else [(position, node)]

        def find(name: str) -> Operand:
            if name not in operands:
                raise ModelError(f"the tensor {listing([name])} is read, but nothing makes it")
            return operands[name]

        for position, node in computing:
            captured = list(dict.fromkeys(captured_names(node)))
            type_, inputs, params = self._node(node, [find(name) if name else None for name in node.input], captured)
            inputs = [*inputs, *map(find, captured)]
            results = [operands[name] if name else Operand() for name in node.output]
            operator = graph.link(type_, graph.as_operands(inputs), results, params)
            operator.origins = (origin_of(node, position),)
        for name in outputs:
            graph.add_output(readable(name), find(name))
        graph.prune()

    def _array(self, tensor: Any) -> Any:
        return (array_of if isinstance(tensor, onnx.TensorProto) else dense_array_of)(tensor, self.path)

    def _constant(self, graph: Graph, name: str, value: Any) -> Operand:
        if np.asarray(value).dtype.kind in "OUc":
            # It is refused only if it is read, and then together with all else that is.
            operator = graph.link("pnnx.NotReal", [], [Operand(name=name)], {})
            operator.origins = (Origin(TENSOR, readable(name)),)
            return operator.outputs[0]
        operand = graph.constant(value)
        operand.name = name
        return operand

    def _node(self, node: onnx.NodeProto, inputs: list[Any], captured: list[str]) -> tuple[str, list[Any], Params]:
        given = {attribute.name: self._attribute(attribute, captured) for attribute in node.attribute}
        params = {name: value for name, value in given.items() if value is not None}
        if node.domain not in _OWN_DOMAINS:
            return _type(node.domain, node.op_type), inputs, params
        opset = self.opsets.get("", _UNSTATED_OPSET)
        name, inputs, params = level(node.op_type, opset, inputs, _defaults(node.op_type, opset) | params)
        schema = find_schema(f"onnx.{name}")
        params = (schema.defaults if schema else {}) | params | ({"captured": len(captured)} if captured else {})
        return f"onnx.{name}", inputs, params

    def _attribute(self, attribute: onnx.AttributeProto, captured: list[str]) -> Any:
        if attribute.ref_attr_name:
            value = self.arguments.get(attribute.ref_attr_name)
            return attribute_value(attribute_proto(attribute.name, value)) if isinstance(value, int) else value
        if attribute.type in (attribute.TENSOR, attribute.SPARSE_TENSOR):
            return self._array(onnx.helper.get_attribute_value(attribute))
        if attribute.type == attribute.GRAPH:
            # What a subgraph reads from outside becomes further inputs, of it and of its node.
            inner = attribute.g
            inputs = [*(value.name for value in inner.input), *captured]
            return self.body(inputs, inner.node, weights_of(inner), [value.name for value in inner.output])
        return attribute_value(attribute)


def captured_names(node: onnx.NodeProto, depth: int = 0) -> Iterator[str]:
    for inner in (attribute.g for attribute in node.attribute if attribute.type == attribute.GRAPH):
        _limits.check(depth + 1, _limits.NESTING, "nested subgraphs")
        own = {
            "",
            *(value.name for value in inner.input),
            *weights_of(inner),
            *(name for n in inner.node for name in n.output),
        }
        read = [name for n in inner.node for name in (*n.input, *captured_names(n, depth + 1))]
        yield from (name for name in (*read, *(value.name for value in inner.output)) if name not in own)


def node_of(operator: Operator, params: Params) -> onnx.NodeProto:
    """An unraised operator as a node again, with inputs `in0...` and outputs `out0...`."""
    inputs = [f"in{n}" if x else "" for n, x in enumerate(operator.inputs)]
    outputs = [f"out{n}" if x.readers else "" for n, x in enumerate(operator.outputs)]
    domain, _, name = operator.type.removeprefix("onnx.").rpartition(".")
    node = onnx.helper.make_node(name, inputs, outputs, domain=domain)
    node.attribute.extend(attribute_proto(name, value) for name, value in params.items() if value is not None)
    return node


def function_body(
    operator: Operator, local: Mapping[str, onnx.FunctionProto] | None = None, opset: int | None = None
) -> Graph | None:
    """What the model's own functions, or else ONNX, define the operator as. It gives the outputs that are read."""
    opset = opset or onnx.defs.onnx_opset_version()
    function = (local or {}).get(operator.type) or _declared_function(operator, opset)
    if function is None:
        return None
    arguments = {attribute.name: attribute_value(attribute) for attribute in function.attribute_proto} | operator.params
    reader = _Reader({"": opset} | _opsets(function.opset_import), None, arguments)
    if len(operator.outputs) > len(function.output):
        raise ShapeError(f"its function has only {len(function.output)} output(s)")
    read = [name for name, result in zip(function.output, operator.outputs) if result.readers]
    return reader.body(function.input, function.node, {}, read)


def parse_subgraph(text: str) -> Graph:
    """From ONNX's text syntax, such as `(x) => (y) { y = Abs(x) }`."""
    graph = onnx.parser.parse_graph(f"subgraph {text}")
    inputs, outputs = ([value.name for value in values] for values in (graph.input, graph.output))
    return _Reader({"": onnx.defs.onnx_opset_version()}, None).body(inputs, graph.node, weights_of(graph), outputs)


def _defining_schema(name: str, opset: int) -> Any:
    """A version may change an operator's meaning, so the model's own is used, unless levelling has left its form."""
    newest: Any = onnx.defs.get_schema(name)
    own: Any = onnx.defs.get_schema(name, opset) if onnx.defs.has(name, opset) else newest
    has_body = own.has_function or own.has_context_dependent_function
    return own if has_body and own.attributes.keys() <= newest.attributes.keys() else newest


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


def _type_proto(x: Operand) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(x.dtype), named_sizes(x.shape))
