"""The ONNX model on onnxruntime: the numbers that a conversion must give."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import Message

from ..._errors import ModelError, listing
from ..._ir.fold import computing_dtype
from ..._ir.graph import Origin
from ..._ir.schema import FLOAT, INT, Array
from ..._readers import Model, open_model
from ..._readers.onnx.attributes import TYPE_ATTRIBUTES
from ..._readers.onnx.file import array_of, dtype_of
from ..._readers.onnx.graph import captured_names, origin_of
from ..runtimes import run_onnx
from .decoding import as_given, made_inputs
from .draws import SharedDraws

_OTHER_FLOATS = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16, onnx.TensorProto.DOUBLE)
_IR_VERSION = 10  # onnxruntime rejects versions that it does not know; the later ones only add element types


class Reference:
    """It computes in fp32, as ncnn does, whatever floats the model has: onnxruntime lacks kernels for the others."""

    runtime = "onnxruntime"

    def __init__(self, model: Model) -> None:
        self._model = onnx.ModelProto()
        original, path = open_model(model)
        self._model.CopyFrom(original)
        graph = self._model.graph
        self._model.ir_version = _IR_VERSION
        _hoist_constants(graph)
        # Matrices stay outside the message, which cannot hold more than 2 GB.
        matrices = [t for t in graph.initializer if len(t.dims) > 1 and "float" in dtype_of(t.data_type).name]
        self._weights = {t.name: _detach(t, path) for t in matrices if all(t.dims)}
        _make_fp32(self._model, path, self._weights)
        stored = {tensor.name for tensor in graph.initializer}
        self.inputs = {value.name: value.type.tensor_type for value in graph.input if value.name not in stored}
        self.outputs = [value.name for value in graph.output]
        self.nodes = list(graph.node)
        self.producers = {name: node for node in self.nodes for name in node.output if name}
        self.stored_shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}

        self._fixed: Mapping[str, Any] = {}
        self._entries: Sequence[Mapping[str, Any]] = ()
        self._draws = SharedDraws({})
        self._decoding: Mapping[str, Any] = {}  # the manifest, if the files keep a past

    def follow(self, manifest: Mapping[str, Any]) -> None:
        """From now on it takes the inputs that these converted files take, and draws the numbers that they draw."""
        self._fixed, self._entries = manifest.get("fixed_inputs", {}), manifest["inputs"]
        self._draws = SharedDraws(manifest.get("random", {}))
        self._decoding = manifest if "decoder" in manifest else {}

    def dtype(self, entry: Mapping[str, Any]) -> np.dtype[Any]:
        """The type in which the model takes a manifest's input, which may be a tensor from its middle."""
        declared = self.inputs.get(entry["name"])
        if declared and declared.elem_type:
            return dtype_of(declared.elem_type)
        return FLOAT if entry["dtype"] == "float32" else INT

    def origin(self, tensor: str) -> Origin:
        return origin_of(self.producers[tensor], 0)

    def run(
        self, feeds: Mapping[str, Array], names: Sequence[str], noise: float = 0.0, seed: int = 0
    ) -> dict[str, Array]:
        """The named tensors. With `noise`, inputs and weights first move at random by that much of their size."""
        feeds = {**self._fixed_feeds(feeds), **feeds}
        needed = {name for node in self.behind(names, feeds) for name in node.output}
        for name in (name for name in self._draws.streams if name in needed):
            node = self.producers[name]
            computed = [read for read in node.input if read not in feeds]
            tensors = feeds | (self._run(feeds, computed, noise, seed) if computed else {})
            feeds[name] = self._draws.result(node, tensors)
        tensors = self._run(feeds, names, noise, seed)
        return {name: as_given(self._decoding, name, x) for name, x in tensors.items()} if self._decoding else tensors

    def _fixed_feeds(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        sizes = {dim: n for e in self._entries for dim, n in zip(e["shape"], np.shape(feeds.get(e["name"], 0)))}
        arrays = {}
        for name, fixed in self._fixed.items():
            values = np.array(fixed["values"], self.dtype({"name": name, "dtype": "float32"}))
            arrays[name] = np.resize(values, [sizes.get(dim, dim) for dim in fixed["shape"]])
        for name, made in made_inputs(self._decoding, feeds) if self._decoding else ():
            arrays[name] = made.astype(self.dtype({"name": name, "dtype": "float32"}))
        return arrays

    def _run(self, feeds: Mapping[str, Array], names: Sequence[str], noise: float, seed: int) -> dict[str, Array]:
        model, make = onnx.ModelProto(), onnx.helper
        model.CopyFrom(self._model)
        graph, nodes = model.graph, self.behind(names, feeds)
        read = {*names, *(name for node in nodes for name in _names_read(node))} - feeds.keys()
        for name in set(names) - feeds.keys() - self.producers.keys() - self.stored_shapes.keys():
            raise ModelError(f"the model has no tensor {listing([name])}; were the files made from another model?")
        for field in ("input", "output", "value_info", "node", "initializer"):
            graph.ClearField(field)
        graph.node.extend(reversed(nodes))
        for node in graph.node:
            node.name = ""  # onnxruntime rejects repeated names
            node.output[:] = [f"{name} (replaced)" if name in feeds else name for name in node.output]
        graph.initializer.extend(tensor for tensor in self._model.graph.initializer if tensor.name in read)
        types = {name: make.np_dtype_to_tensor_dtype(array.dtype) for name, array in feeds.items()}
        graph.input.extend(make.make_tensor_value_info(name, types[name], feeds[name].shape) for name in feeds)
        graph.output.extend(map(make.make_empty_tensor_value_info, unique := dict.fromkeys(names)))
        weights = {n: w for n, w in self._weights.items() if n in read}
        if noise:
            feeds, weights = ({n: _moved(n, a, noise, seed) for n, a in arrays.items()} for arrays in (feeds, weights))
        return dict(zip(unique, run_onnx(model.SerializeToString(), feeds, weights)))

    def behind(self, names: Iterable[str], known: Collection[str]) -> list[onnx.NodeProto]:
        """The nodes that compute `names` from the `known` tensors, the nearest first."""
        pending = list(names)
        found: dict[int, onnx.NodeProto] = {}
        for name in pending:
            if name not in known and (node := self.producers.get(name)) is not None and id(node) not in found:
                found[id(node)] = node
                pending += _names_read(node)
        return list(found.values())


class Progress:
    """Computes the `wanted` tensors a few at a time. Each run goes on from what the earlier ones left."""

    def __init__(self, reference: Reference, feeds: Mapping[str, Array], wanted: Iterable[str]) -> None:
        self._reference, self._feeds, self._wanted = reference, feeds, Counter(wanted)
        self._kept: dict[str, Array] = {}

    def run(self, names: Sequence[str]) -> dict[str, Array]:
        reference, known = self._reference, {**self._feeds, **self._kept}
        self._wanted -= Counter(names)
        made = {name for node in reference.behind(names, known) for name in node.output if name}
        later = reference.behind(self._wanted, made | known.keys())
        needed = {*self._wanted, *(name for node in later for name in _names_read(node))}
        asked = [name for name in dict.fromkeys([*names, *sorted(made & needed)]) if name not in known]
        tensors = self._kept | (reference.run(known, asked) if asked else {})
        # A sequence cannot be fed, so it is computed again.
        self._kept = {name: x for name, x in tensors.items() if name in needed and isinstance(x, np.ndarray)}
        return {name: tensors[name] if name in tensors else known[name] for name in names}


def _hoist_constants(graph: onnx.GraphProto) -> None:
    """Some exporters write all weights as Constant nodes."""
    for position, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Constant" and len(node.attribute) == 1 and node.attribute[0].HasField("t"):
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            del graph.node[position]


def _names_read(node: onnx.NodeProto) -> list[str]:
    return [*node.input, *captured_names(node)]


def _moved(name: str, array: Array, noise: float, seed: int) -> Array:
    """Whole numbers stay, as they would under rounding: they may be a mask, or indices."""
    if array.dtype != FLOAT:
        return array
    random = np.random.default_rng([seed, zlib.crc32(repr(name).encode())])  # alike in runs of different parts
    return np.where(array == np.rint(array), array, array * (1 + noise * random.standard_normal(array.shape, FLOAT)))


def _detach(tensor: onnx.TensorProto, path: Path | None) -> Array:
    array: Array = np.require(array_of(tensor, path), FLOAT, ["ALIGNED"])
    stub = onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.FLOAT, data_location=tensor.EXTERNAL)
    stub.external_data.add(key="location", value="memory")
    tensor.CopyFrom(stub)
    return array


def _make_fp32(message: Any, path: Path | None, detached: Collection[str]) -> None:
    """Also brings the external data of small tensors inside."""
    if isinstance(message, onnx.TensorProto):
        if message.name not in detached and (message.data_type in _OTHER_FLOATS or message.external_data):
            array = array_of(message, path)
            message.CopyFrom(onnx.numpy_helper.from_array(array.astype(computing_dtype(array.dtype)), message.name))
        return
    if isinstance(message, onnx.TypeProto.Tensor) and message.elem_type in _OTHER_FLOATS:
        message.elem_type = onnx.TensorProto.FLOAT
    if isinstance(message, onnx.AttributeProto) and message.name in TYPE_ATTRIBUTES and message.i in _OTHER_FLOATS:
        message.i = onnx.TensorProto.FLOAT
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                _make_fp32(inner, path, detached)
