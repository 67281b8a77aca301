"""Reading an ONNX model: one `onnx.*` operator for each node."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ... import _limits
from ..._errors import ModelError, ShapeError, listing
from ..._ir.graph import INPUT, Graph, Operand, Operator, Origin
from ..._ir.schema import Params, find_schema
from ..input_shapes import InputShapes
from .attributes import attribute_value, literal_value
from .declarations import declaration_of
from .exact_codes import mark_exact_codes
from .file import array_of, dense_array_of
from .functions import Closure, Functions, called_function, functions_of
from .inputs import add_inputs
from .opsets import NEWEST_OPSET, level
from .quantised_nodes import mark_quantised_nodes
from .schema import OWN_DOMAINS, type_of
from .validation import check_node, readable

TENSOR = "tensor"  # the type of an origin that is a constant, not a node
_UNSTATED_OPSET = 1


def read_onnx(model: onnx.ModelProto, path: Path | None, input_shapes: InputShapes) -> Graph:
    _limits.check(len(model.graph.node), _limits.NODES, "nodes in the model")
    graph, reader = Graph(), _Reader(_opset(model.opset_import, _UNSTATED_OPSET), path, functions_of(model))
    if reader.opset > NEWEST_OPSET:
        graph.notes.append(
            f"the model is of opset {reader.opset}, but its operators were read as in {NEWEST_OPSET}, the newest that "
            "is known here; check the result with --verify"
        )
    if not model.graph.output:
        raise ModelError("the model has no outputs")
    weights = weights_of(model.graph)
    inputs = [value for value in model.graph.input if value.name not in weights]
    add_inputs(graph, inputs, input_shapes, model.graph.node)
    reader.fill(graph, model.graph.node, weights, [value.name for value in model.graph.output])
    for port in graph.inputs:
        port.params["name"] = readable(port.params["name"])
    mark_exact_codes(graph)
    graph.metadata = {readable(entry.key): readable(entry.value) for entry in model.metadata_props}
    graph.functions = reader.function_body
    return graph


def weights_of(graph: onnx.GraphProto) -> dict[str, Any]:
    return {t.name: t for t in graph.initializer} | {t.values.name: t for t in graph.sparse_initializer}


def _opset(imports: Iterable[onnx.OperatorSetIdProto], unstated: int) -> int:
    opset = [unstated, *(entry.version for entry in imports if entry.domain in OWN_DOMAINS)][-1]
    if not 0 < opset < 1 << 31:
        raise ModelError(f"{opset} is no version of ONNX's operators")
    return opset


def origin_of(node: onnx.NodeProto, position: int) -> Origin:
    name = node.name or next(filter(None, node.output), f"#{position}")
    return Origin(type_of(node.domain, node.op_type, node.overload).removeprefix("onnx."), readable(name))


class _Reader:
    def __init__(self, opset: int, path: Path | None, functions: Functions) -> None:
        self.opset, self.path, self.functions = opset, path, functions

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
            check_node(node, origin := origin_of(node, position), self.opset if node.domain in OWN_DOMAINS else None)
            is_constant = node.op_type == "Constant" and node.domain in OWN_DOMAINS
            for name in filter(None, node.output):
                if name in operands:
                    raise ModelError(f"the tensor {listing([name])} is made twice")
                operands[name] = self._constant(graph, name, self._value(node)) if is_constant else Operand(name=name)
            computing += [] if is_constant else [(origin, node)]

        def find(name: str) -> Operand:
            if name not in operands:
                raise ModelError(f"the tensor {listing([name])} is read, but nothing makes it")
            return operands[name]

        for origin, node in computing:
            captured = list(dict.fromkeys(captured_names(node)))
            type_, inputs, params = self._node(node, [find(name) if name else None for name in node.input], captured)
            inputs = [*inputs, *map(find, captured)]
            results = [operands[name] if name else Operand() for name in node.output]
            operator = graph.link(type_, graph.as_operands(inputs), results, params)
            operator.origins = (origin,)
        for name in outputs:
            graph.add_output(readable(name), find(name))
        graph.prune()
        mark_quantised_nodes(graph)

    def _array(self, tensor: Any) -> Any:
        return (array_of if isinstance(tensor, onnx.TensorProto) else dense_array_of)(tensor, self.path)

    def _value(self, constant: onnx.NodeProto) -> Any:
        (attribute,) = constant.attribute
        value = self._attribute(constant, attribute, [])
        return np.array(value, np.int64) if attribute.type == attribute.INTS else value  # the list may be empty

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
        type_ = type_of(node.domain, node.op_type, node.overload)
        schema = find_schema(type_)
        if schema is None and (function := self.functions.get(type_)):
            if len(inputs) > len(function.input):
                raise ModelError(f"the model is invalid at {origin_of(node, 0)}: its function takes fewer inputs")
            # What its subgraphs read from outside comes behind all the inputs that the function declares.
            inputs += [None] * (len(function.input) - len(inputs))
            return type_, inputs, {a.name: self._argument(a, captured) for a in node.attribute}
        params = {attribute.name: self._attribute(node, attribute, captured) for attribute in node.attribute}
        if node.domain in OWN_DOMAINS and not node.overload:
            if declared := declaration_of(node.op_type, self.opset):
                params = declared.defaults | params
            name, inputs, params = level(node.op_type, self.opset, inputs, params, len(list(filter(None, node.output))))
            params |= {"captured": len(captured)} if captured else {}
            schema = find_schema(type_ := f"onnx.{name}")
        return type_, inputs, (schema.defaults if schema else {}) | params

    def _attribute(self, node: onnx.NodeProto, attribute: onnx.AttributeProto, captured: list[str]) -> Any:
        if attribute.ref_attr_name:
            raise ModelError(f"{origin_of(node, 0)} refers to the attribute {attribute.ref_attr_name!r} of no function")
        if attribute.type in (attribute.TENSOR, attribute.SPARSE_TENSOR):
            return self._array(onnx.helper.get_attribute_value(attribute))
        if attribute.type == attribute.GRAPH:
            return self._subgraph(node, attribute.g, captured)
        return attribute_value(attribute)

    def _argument(self, attribute: onnx.AttributeProto, captured: list[str]) -> Any:
        """An attribute of a call. Its name means nothing until the function's body passes it to a node."""
        if attribute.type == attribute.GRAPH:
            return Closure(copy.deepcopy(attribute.g), tuple(captured))
        if attribute.type == attribute.SPARSE_TENSOR:
            return copy.deepcopy(attribute.sparse_tensor)
        return self._array(attribute.t) if attribute.type == attribute.TENSOR else literal_value(attribute)

    def _subgraph(self, node: onnx.NodeProto, inner: onnx.GraphProto, captured: list[str]) -> Graph:
        """What it reads from outside becomes further inputs, of it and of its node."""
        inputs, weights = [value.name for value in inner.input], weights_of(inner)
        # Old exporters list weights among the inputs. Where the node feeds them all, the weights are only defaults.
        if node.op_type == "If" or len(inputs) != len(node.input):
            inputs = [name for name in inputs if name not in weights]
        weights = {name: tensor for name, tensor in weights.items() if name not in inputs}
        own = _own_names(inner)  # another subgraph of the node may read an outer tensor of such a name
        outer = ["" if name in own else name for name in captured]
        body = self.body([*inputs, *outer], inner.node, weights, [value.name for value in inner.output])
        if node.op_type == "Loop" and inputs and len(inner.input[0].type.tensor_type.shape.dim) == 1:
            # PyTorch may declare the step's number as a vector, and onnxruntime then gives it so.
            step, vector = body.inputs[0].outputs[0], Operand()
            body.link("onnx.Unsqueeze", [step, body.constant([0])], [vector], {})
            body.replace(step, vector)
        return body

    def function_body(self, operator: Operator) -> Graph | None:
        """What the model's own functions, or else ONNX, define the operator as. It gives the outputs that are read."""
        function = called_function(operator, self.functions, self.opset)
        if function is None:
            return None
        if len(operator.outputs) > len(function.output):
            raise ShapeError(f"its function has only {len(function.output)} output(s)")
        read = [name for name, result in zip(function.output, operator.outputs) if result.readers]
        reader = _Reader(_opset(function.opset_import, self.opset), self.path, self.functions)
        return reader.body(function.input, function.node, {}, read)


def _own_names(graph: onnx.GraphProto) -> set[str]:
    made = (name for node in graph.node for name in node.output)
    return {"", *(value.name for value in graph.input), *weights_of(graph), *made}


def captured_names(node: onnx.NodeProto, depth: int = 0) -> Iterator[str]:
    for inner in (attribute.g for attribute in node.attribute if attribute.type == attribute.GRAPH):
        _limits.check(depth + 1, _limits.NESTING, "nested subgraphs")
        own = _own_names(inner)
        read = [name for n in inner.node for name in (*n.input, *captured_names(n, depth + 1))]
        yield from (name for name in (*read, *(value.name for value in inner.output)) if name not in own)


def parse_subgraph(text: str) -> Graph:
    """From ONNX's text syntax, such as `(x) => (y) { y = Abs(x) }`."""
    graph = onnx.parser.parse_graph(f"subgraph {text}")
    inputs, outputs = ([value.name for value in values] for values in (graph.input, graph.output))
    return _Reader(NEWEST_OPSET, None, {}).body(inputs, graph.node, weights_of(graph), outputs)


def function_body(operator: Operator) -> Graph | None:
    """What ONNX defines the operator as, outside any model."""
    return _Reader(NEWEST_OPSET, None, {}).function_body(operator)
