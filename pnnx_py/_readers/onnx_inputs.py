"""The shapes of a model's inputs: what it declares, and what the user adds."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import onnx

from .._errors import ModelError, OptionError, listing, suggestion
from .._ir.fold import computing_dtype
from .._ir.graph import Graph
from .._ir.schema import plain
from .onnx_check import readable
from .onnx_file import dtype_of

InputShapes = Mapping[str, Sequence[int | str]]
_NOT_A_BATCH = re.compile("seq|len|time|token|frame|height|width|samples|^[hwt]$", re.IGNORECASE)


def add_inputs(graph: Graph, values: Sequence[onnx.ValueInfoProto], given: InputShapes) -> None:
    """The name "" in `given` stands for a model's only input."""
    values = [_made_required(graph, value) for value in values]
    names = [value.name for value in values]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ModelError(f"the model has more than one input named {listing(repeated)}")
    if "" in given and len(names) != 1:
        raise OptionError(f"the model has the inputs {listing(names)}; say which one the shape is for, as NAME=1,3,h,w")
    if "" in given and names[0] in given:
        raise OptionError(f"there are two shapes for {names[0]!r}")
    given = {name or names[0]: plain(tuple(shape)) for name, shape in given.items()}
    for name in sorted(given.keys() - names):
        raise OptionError(f"the model has no input {name!r}, only {listing(names)}{suggestion(name, names)}")
    declared = {value.name: _declared_shape(value, value.name in given) for value in values}
    settled: dict[int | str, int | str] = {}
    for name, shape in given.items():
        _check_fits(name, declared[name], shape)
        settled |= {old: new for old, new in zip(declared[name] or (), shape) if isinstance(old, str)}
    for name, shape in ((name, shape or ()) for name, shape in declared.items() if name not in given):
        if (batch := _batch_axis(shape)) is not None and shape[batch] not in settled:
            settled[shape[batch]] = 1
            graph.notes.append(f"the open batch axis of {name!r} is taken as 1; use --input-shape to change that")
    for value in values:
        shape = given.get(value.name) or [settled.get(dim, dim) for dim in declared[value.name] or ()]
        graph.add_input(value.name, shape, computing_dtype(dtype_of(value.type.tensor_type.elem_type)))


def _made_required(graph: Graph, value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    if not value.type.HasField("optional_type"):
        return value
    graph.notes.append(f"the optional input {value.name!r} must be given, since ncnn has no optional inputs")
    return onnx.helper.make_value_info(value.name, value.type.optional_type.elem_type)


def _declared_shape(value: onnx.ValueInfoProto, overridden: bool) -> list[int | str] | None:
    tensor = value.type.tensor_type
    if not value.type.HasField("tensor_type") or dtype_of(tensor.elem_type).kind in "Oc":
        raise ModelError(f"the input {value.name!r} is not a tensor of real numbers, which is all that ncnn takes")
    if not tensor.HasField("shape"):
        if overridden:
            return None
        raise OptionError(
            f"the input {value.name!r} has no shape; give one, such as --input-shape {value.name}=1,3,h,w"
        )
    return [_declared_size(dim, f"{value.name}_{axis}") for axis, dim in enumerate(tensor.shape.dim)]


def _declared_size(dim: onnx.TensorShapeProto.Dimension, anonymous: str) -> int | str:
    """Exporters write "?", "None" or -1 for sizes that have nothing to do with one another."""
    if dim.dim_value > 0:
        return dim.dim_value
    name = readable(dim.dim_param)
    named = re.search("[^\\W\\d_]", name) and name.lower() not in ("none", "unk", "unknown")
    return re.sub(r"^(?=\d)|\W+", "_", name if named else anonymous)


def _batch_axis(shape: Sequence[int | str]) -> int | None:
    named = [axis for axis, dim in enumerate(shape) if isinstance(dim, str) and "batch" in dim.lower()]
    leading = (
        len(shape) > 1 and isinstance(shape[0], str) and (shape[0].endswith("_0") or not _NOT_A_BATCH.search(shape[0]))
    )
    return named[0] if named else 0 if leading and shape[0] not in shape[1:] else None


def _check_fits(name: str, declared: Sequence[int | str] | None, shape: Sequence[int | str]) -> None:
    for dim in shape:
        if not (dim.isidentifier() if isinstance(dim, str) else isinstance(dim, int) and dim > 0):
            hint = "ncnn has no empty tensors" if dim == 0 else "a name leaves an axis open, as in 1,3,h,w"
            raise OptionError(f"in the shape of {name!r}, {dim!r} is neither a positive number nor a name; {hint}")
    if declared is not None and len(declared) != len(shape):
        raise OptionError(f"the input {name!r} has {len(declared)} axes, {list(declared)}, not {len(shape)}")
    for axis, (old, new) in enumerate(zip(declared or (), shape)):
        if isinstance(old, int) and old != new:
            raise OptionError(f"axis {axis} of {name!r} is fixed at {old} in the model, so it cannot be {new}")
