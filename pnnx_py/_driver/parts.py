"""Converting part of a model. Imported only when a part is asked for, or would help."""

import contextlib
from collections.abc import Callable, Sequence

import onnx

from .._errors import ModelError, OptionError, PnnxError, UnsupportedError
from .._ir.graph import Graph, Origin
from .._ir.schema import Descriptor
from .._readers import Model, open_model
from .._readers.input_shapes import InputShapes
from .._readers.onnx.cutting import Dataflow, Part
from .._readers.onnx.graph import read_onnx
from .._sizes.dims import Dim
from .input_values import InputValues, fix_inputs
from .pipeline import Pipeline

_MOST_TRIALS = 3


class Cutter:
    """`input_shapes` may name the model's inputs, and the tensors where a part starts."""

    def __init__(
        self, model: Model, input_shapes: InputShapes, pipeline: Pipeline, input_values: InputValues | None = None
    ) -> None:
        proto, self.path = open_model(model)
        self.values = input_values or {}
        self.whole, self.pipeline = Dataflow(proto), pipeline
        only = next(iter(self.whole.inputs)) if len(self.whole.inputs) == 1 else ""
        self.shapes = {name or only: shape for name, shape in input_shapes.items()}

    def read(self, start_at: Sequence[str], end_at: Sequence[str]) -> Graph:
        part = self.whole.cut([onnx.ValueInfoProto(name=name) for name in start_at], end_at)
        computed = self._computed([value.name for value in part.graph.input]) if start_at else {}
        names: dict[Dim, str] = {}
        shapes, notes = dict(self.shapes), []
        for value in part.graph.input:
            if descriptor := computed.get(value.name):
                value.type.CopyFrom(_tensor_type(onnx.helper.np_dtype_to_tensor_dtype(descriptor.dtype)))
                shapes.setdefault(value.name, [_size(dim, names) for dim in descriptor.shape])
            elif value.name in start_at:
                value.type.CopyFrom(self._annotated(value.name))
                notes.append(f"the type of {value.name!r} is as the model annotates it, or else float; check it")
        graph = self._read(part, shapes, start_at)
        graph.notes += notes
        return graph

    def convertible_part(
        self, error: UnsupportedError, start_at: Sequence[str], end_at: Sequence[str], convert: Callable[..., object]
    ) -> Part | None:
        """Each part is tried, as a refused node whose results have unknown shapes may have hidden others."""
        asked = Dataflow(self.whole.cut([onnx.ValueInfoProto(name=name) for name in start_at], end_at))
        blockers: set[Origin] = set()
        for _ in range(_MOST_TRIALS):
            blockers |= {Origin(refusal.type, refusal.node) for refusal in error.refusals}
            if (part := asked.largest_part(blockers)) is None:
                break
            ends = part.end_at or list(end_at)
            needed = asked.upstream(ends or asked.outputs, part.start_at)
            part = Part([*(name for name in start_at if name in needed), *part.start_at], ends, part.nodes)
            known = {*self.shapes, *(self._computed(part.start_at) if part.start_at else ())}
            unknown = (name for name in part.start_at if name not in known)
            try:
                if unshaped := [name for name in unknown if not self._annotated(name).tensor_type.HasField("shape")]:
                    return part._replace(unshaped=unshaped)
                convert(start_at=part.start_at, end_at=part.end_at)
            except UnsupportedError as later:
                error = later
            except PnnxError:
                break
            else:
                return part
        return None

    def _read(self, part: onnx.ModelProto, shapes: InputShapes, start_at: Sequence[str]) -> Graph:
        cut_off = {*self.whole.inputs, *start_at} - {value.name for value in part.graph.input}
        graph = read_onnx(part, self.path, {name: shape for name, shape in shapes.items() if name not in cut_off})
        fix_inputs(graph, {name: value for name, value in self.values.items() if name not in cut_off})
        return graph

    def _computed(self, names: Sequence[str]) -> dict[str, Descriptor]:
        """The shapes that the rest of the model gives these tensors, where it can be followed that far."""
        try:
            graph = self._read(self.whole.cut([], names), self.shapes, list(self.shapes))
        except PnnxError:
            return {}
        with contextlib.suppress(ModelError, UnsupportedError):
            self.pipeline.run(graph, through="raise")
        return {name: x.descriptor for name, port in zip(names, graph.outputs) if (x := port.operands[0]).descriptor}

    def _annotated(self, name: str) -> onnx.TypeProto:
        """What the model or ONNX's inference says of a tensor. A shape that the user gives replaces theirs."""
        graph = self.whole.model.graph
        with contextlib.suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            graph = onnx.shape_inference.infer_shapes(self.whole.model).graph
        type_ = next((v.type for v in (*graph.input, *graph.value_info, *graph.output) if v.name == name), None)
        if type_ is not None and type_.HasField("sequence_type"):
            raise OptionError(f"a part cannot start at {name!r}, which is a sequence")
        if type_ is None or not type_.tensor_type.elem_type:
            return _tensor_type(onnx.TensorProto.FLOAT)
        return _tensor_type(type_.tensor_type.elem_type) if name in self.shapes else type_


def _tensor_type(element: int) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(element, None)


def _size(dim: Dim, names: dict[Dim, str]) -> int | str:
    """A size such as `(h+1)//2` is open in the part under a name of its own."""
    if isinstance(dim, int):
        return dim
    first = min(symbol.text for symbol in dim.symbols)
    return names.setdefault(dim, first if first == str(dim) else f"{first}_{len(names)}")
