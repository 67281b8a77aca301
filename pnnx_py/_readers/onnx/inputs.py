"""What an ONNX model declares of its inputs."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import onnx

from ..._errors import ModelError, listing
from ..._ir.fold import computing_dtype
from ..._ir.graph import Graph
from ..input_shapes import InputShapes, Sizes, settled_shapes
from .file import dtype_of
from .validation import readable


def add_inputs(
    graph: Graph, values: Sequence[onnx.ValueInfoProto], given: InputShapes, nodes: Sequence[onnx.NodeProto] = ()
) -> None:
    values = [_made_required(graph, value) for value in values]
    if repeated := [name for name, count in Counter(value.name for value in values).items() if count > 1]:
        raise ModelError(f"the model has more than one input named {listing(repeated)}")
    declared = {value.name: _declared_shape(value) for value in values}
    shapes = settled_shapes(graph, declared | _first_states(declared, nodes), given)
    for value in values:
        graph.add_input(value.name, shapes[value.name], computing_dtype(dtype_of(value.type.tensor_type.elem_type)))


def _first_states(declared: Mapping[str, Sizes | None], nodes: Sequence[onnx.NodeProto]) -> dict[str, Sizes]:
    """A wholly open input that is only expanded fits its target, whatever names it shares with other inputs."""
    counts = Counter(dim for shape in declared.values() for dim in shape or ())
    states = {
        name: [shape[0], *(f"{name}_{dim}" if counts[dim] > 1 else dim for dim in shape[1:])]
        for name, shape in declared.items()
        if shape and len(shape) > 2 and all(isinstance(dim, str) for dim in shape)
    }
    for node in nodes if states else ():
        for name in node.input[node.op_type == "Expand" :]:
            states.pop(name, None)
    expanded = {node.input[0] for node in nodes if node.op_type == "Expand" and node.input} if states else ()
    return {name: shape for name, shape in states.items() if name in expanded}


def _made_required(graph: Graph, value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    if not value.type.HasField("optional_type"):
        return value
    graph.notes.append(f"the optional input {value.name!r} must be given, since ncnn has no optional inputs")
    return onnx.helper.make_value_info(value.name, value.type.optional_type.elem_type)


def _declared_shape(value: onnx.ValueInfoProto) -> list[int | str] | None:
    tensor = value.type.tensor_type
    if not value.type.HasField("tensor_type") or dtype_of(tensor.elem_type).kind in "Oc":
        raise ModelError(f"the input {value.name!r} is not a tensor of real numbers, which is all that ncnn takes")
    if not tensor.HasField("shape"):
        return None
    return [_declared_size(dim, f"{value.name}_{axis}") for axis, dim in enumerate(tensor.shape.dim)]


def _declared_size(dim: onnx.TensorShapeProto.Dimension, anonymous: str) -> int | str:
    """Exporters write "?", "None" or -1 for sizes that have nothing to do with one another."""
    if dim.dim_value > 0:
        return dim.dim_value
    name = readable(dim.dim_param)
    named = re.search("[^\\W\\d_]", name) and name.lower() not in ("none", "unk", "unknown")
    return name if named else anonymous
