"""What else stands in the way, behind the refused nodes and in later stages. Imported only after a refusal.

A refused node is cut out of a copy of the graph: what it reads becomes an output, and what it gives an input.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import onnx

from .._errors import PnnxError, Refusal, UnsupportedError
from .._ir.fold import computing_dtype
from .._ir.graph import INPUT, Graph, Operand, Operator, Origin, Stage
from .._ir.schema import Descriptor
from .._ncnn.layer import PREFIX
from .._ncnn.legality import check_legal
from .._ops.sequence import SEQUENCE
from .._readers.onnx.file import dtype_of
from .._readers.onnx.schema import node_of
from .._sizes.dims import Dim
from .pipeline import Pipeline

Annotations: TypeAlias = Callable[[], Mapping[str, onnx.TypeProto]]  # what the model says of its tensors
_MOST_ROUNDS = 8
_LONGEST_SHAPE = 16  # of the constants whose values ONNX's inference may need


def all_refusals(
    refused: Graph, first: Iterable[Refusal], pipeline: Pipeline, annotations: Annotations
) -> list[Refusal]:
    """A shape that is wrongly annotated may end the search, so it is then repeated without annotations."""
    checkpoint, found = refused.sizes.checkpoint(), list(first)
    for known in (functools.cache(annotations), dict) if refused.stage < Stage.LOWERED else ():
        found = list(first)
        refused.sizes.roll_back(checkpoint)
        with contextlib.suppress(PnnxError):
            _search(refused.copy(), pipeline, known, found)
            break
    return found


def _search(graph: Graph, pipeline: Pipeline, annotations: Annotations, found: list[Refusal]) -> None:
    for _ in range(_MOST_ROUNDS):
        if is_raising := graph.stage == Stage.READ:
            _cut_out_nodes(graph, {Origin(refusal.type, refusal.node) for refusal in found}, annotations)
        else:
            _cut_out_operators(graph)
        if not graph.outputs:
            return
        try:
            pipeline.run(graph, after=None if is_raising else "lower")
            check_legal(graph)
            return
        except UnsupportedError as error:
            known = {refusal[:2] for refusal in found}
            found += [refusal for refusal in error.refusals if refusal[:2] not in known and refusal.type != "output"]
            if graph.stage == Stage.LOWERED:
                return


def _cut_out_nodes(graph: Graph, refused: set[Origin], annotations: Annotations) -> None:
    """Where the shape of a result is unknown, all that depends on it goes too."""
    lost: set[Operand] = set()
    with graph.deriving():
        for operator in graph:
            is_raised = all(x.descriptor for x in operator.outputs or operator.operands)
            is_blocked = (operator.origin in refused and not is_raised) or not lost.isdisjoint(operator.operands)
            if not operator.outputs:
                if is_blocked or Origin("output", operator.params["name"]) in refused:
                    graph.remove_port(operator)
            elif is_blocked:
                _give_out_inputs(graph, operator)
                for result, descriptor in zip(operator.outputs, _guessed(graph, operator, annotations)):
                    if descriptor and result.readers:
                        graph.replace(result, graph.add_input(result.name, descriptor.shape, descriptor.dtype))
                    lost.add(result)


def _cut_out_operators(graph: Graph) -> None:
    with graph.deriving():
        for operator in graph:
            if operator.outputs and not operator.type.startswith((PREFIX, INPUT)):
                _give_out_inputs(graph, operator)
                for result in operator.outputs:
                    graph.replace(result, graph.add_input(result.name, result.shape), same_dtype=False)
    graph.stage = Stage.LOWERED


def _give_out_inputs(graph: Graph, operator: Operator) -> None:
    for x in operator.operands:
        if x.producer and x.producer.type != INPUT and not (x.descriptor and x.dtype == SEQUENCE):
            graph.add_output(x.name, x)


def _guessed(graph: Graph, node: Operator, annotations: Annotations) -> list[Descriptor | None]:
    """The results as ONNX infers them or else as the model annotates them, if that tells every size."""
    sizes: dict[Any, Dim] = {name: symbol.dim for name, symbol in graph.sizes.symbols.items()}
    for port in graph.inputs:
        declared = annotations().get(port.params["name"], onnx.TypeProto()).tensor_type.shape.dim
        sizes |= {dim.dim_param: size for dim, size in zip(declared, port.outputs[0].shape) if dim.dim_param}
    sizes |= {str(size): size for x in node.operands if x.descriptor for size in x.shape}
    inferred = _inferred(node)
    types = [(inferred.get(f"out{n}"), annotations().get(x.name)) for n, x in enumerate(node.outputs)]
    return [_described(first, sizes) or _described(second, sizes) for first, second in types]


def _inferred(node: Operator) -> Mapping[str, onnx.TypeProto]:
    make, inputs = onnx.helper, {f"in{n}": x for n, x in enumerate(node.inputs) if x}
    has_subgraph = any(isinstance(value, Graph) for value in node.params.values())
    if not node.type.startswith("onnx.") or has_subgraph or not all(x.descriptor for x in inputs.values()):
        return {}
    with contextlib.suppress(ValueError, TypeError, KeyError, RuntimeError, onnx.shape_inference.InferenceError):
        proto, types, values = node_of(node, node.params), {}, {}
        for name, x in inputs.items():
            shape = [dim if isinstance(dim, int) else str(dim) for dim in x.shape]
            types[name] = make.make_tensor_type_proto(make.np_dtype_to_tensor_dtype(x.dtype), shape)
            if x.value is not None and x.value.dtype != object and x.value.size <= _LONGEST_SHAPE:
                values[name] = onnx.numpy_helper.from_array(x.value, name)
        with contextlib.suppress(onnx.defs.SchemaError, onnx.checker.ValidationError):
            return onnx.shape_inference.infer_node_outputs(onnx.defs.get_schema(proto.op_type), proto, types, values)
    return {}


def _described(type_: onnx.TypeProto | None, sizes: Mapping[str, Dim]) -> Descriptor | None:
    if type_ is None or not (type_.tensor_type.elem_type and type_.tensor_type.HasField("shape")):
        return None
    dtype = computing_dtype(dtype_of(type_.tensor_type.elem_type))
    shape: Any = [
        dim.dim_value if dim.dim_value > 0 else sizes.get(dim.dim_param) for dim in type_.tensor_type.shape.dim
    ]
    return Descriptor(dtype, tuple(shape)) if dtype.kind in "biuf" and None not in shape else None
