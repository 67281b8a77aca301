"""Finding out how a model's tensors travel in Mats: from the manifest or, for pnnx's files, from its script."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx

from ..._errors import ModelError, OptionError
from ..._ir.graph import Graph
from ..._ncnn.manifest import mat_dtype, sample_sizes
from ..._readers.input_shapes import InputShapes
from ..._readers.onnx.inputs import add_inputs
from ..._sizes.dims import named_sizes
from .reference import Reference

_NO_BATCH = 233
_KEYS = {"name", "blob", "dtype", "shape", "mat_axes"}


def manifest_for(param: Path, reference: Reference, input_shapes: InputShapes) -> dict[str, Any]:
    """`input_shapes` narrows the inputs to the sizes to try."""
    if any(isinstance(dim, str) for shape in input_shapes.values() for dim in shape):
        raise OptionError("to verify, --input-shape takes only numbers: the sizes to try")
    if not (path := param.with_suffix(".json")).is_file():
        return _inferred(param, reference, input_shapes)
    manifest = _read(path)
    _name_by_position(manifest, reference)
    if input_shapes:
        make, entries = onnx.helper.make_tensor_value_info, manifest["inputs"]
        declared = [make(entry["name"], onnx.TensorProto.FLOAT, entry["shape"]) for entry in entries]
        add_inputs(graph := Graph(), declared, input_shapes)
        tried = [zip(entry["shape"], port.outputs[0].shape) for entry, port in zip(entries, graph.inputs)]
        fixed = {old: new for pairs in tried for old, new in pairs if isinstance(old, str) and isinstance(new, int)}
        manifest["sample_sizes"] = [manifest.get("sample_sizes", [{}])[0] | fixed]
    return manifest


def stated_inputs(param: Path) -> dict[str, Any]:
    """The manifest, if there is one, before there is a model to hold it to."""
    return _read(path) if (path := param.with_suffix(".json")).is_file() else {}


def companions_of(param: Path) -> list[Path]:
    """The files beside it that may tell its inputs and outputs."""
    return [param.with_suffix(".json"), _script_of(param)]


def _script_of(param: Path) -> Path:
    return param.with_name(param.name.removesuffix(".ncnn.param") + "_ncnn.py")


def _read(path: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        sizes = manifest.get("sample_sizes", [{}])[0]
        sized = all(isinstance(dim, int) or dim in sizes for entry in manifest["inputs"] for dim in entry["shape"])
        if sized and all(entry.keys() >= _KEYS for entry in manifest["inputs"] + manifest["outputs"]):
            return manifest
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        pass
    raise ModelError(f"the manifest {path} is damaged; convert the model again")


def _name_by_position(manifest: dict[str, Any], reference: Reference) -> None:
    """A graph that pnnx wrote has lost the model's names, but keeps the order of its inputs and outputs."""
    inputs, outputs = manifest["inputs"], manifest["outputs"]
    nameless = [entry["name"] for entry in outputs] == [f"out{n}" for n in range(len(reference.outputs))]
    unknown = {entry["name"] for entry in inputs + outputs} - {*reference.inputs, *reference.producers}
    if nameless and unknown and len(inputs) == len(reference.inputs):
        manifest["tensors"] = {}
        for entry, name in zip(inputs + outputs, [*reference.inputs, *reference.outputs]):
            entry["name"] = name


def _inferred(param: Path, reference: Reference, input_shapes: InputShapes) -> dict[str, Any]:
    """The script is searched, not run. Without one, a leading axis of size 1 is taken to be dropped."""
    path = _script_of(param)
    script = path.read_text(errors="replace") if path.is_file() else ""
    values = [onnx.ValueInfoProto(name=name, type={"tensor_type": t}) for name, t in reference.inputs.items()]
    shown = {name: _script_shape(script, n) for n, name in enumerate(reference.inputs)}
    add_inputs(graph := Graph(), values, input_shapes or {name: shape for name, shape in shown.items() if shape})
    inputs = []
    for n, x in enumerate(port.outputs[0] for port in graph.inputs):
        leading = 0 if x.rank > 1 and x.shape[0] == 1 else None
        batch = _batch_axis(script, rf'input\("in{n}"') if script else leading
        entry = {
            "name": x.name,
            "blob": f"in{n}",
            "dtype": mat_dtype(x),
            "shape": named_sizes(x.shape),
            "mat_axes": [[axis] for axis in range(x.rank) if axis != batch],
            "batch_axis": batch if batch is not None and batch < x.rank and x.shape[batch] != 1 else None,
        }
        inputs.append(entry)
    outputs: list[Mapping[str, Any]] = [
        {"name": name, "blob": f"out{n}", "mat_axes": None, "batch_axis": _batch_axis(script, rf"\bout{n}\.numpy")}
        for n, name in enumerate(reference.outputs)
    ]
    return {"inputs": inputs, "outputs": outputs, "sample_sizes": sample_sizes(graph)}


def _script_shape(script: str, n: int) -> list[int]:
    found = re.search(rf"\bin{n} = torch\.rand(?:\(|int\([\d, ]*\()([\d, ]+)", script)
    return [int(size) for size in found[1].replace(",", " ").split()] if found else []


def _batch_axis(script: str, line: str) -> int | None:
    found = re.search(line + r".*(?:batch_index=|\.squeeze\()(\d+)", script)
    return int(found[1]) if found and int(found[1]) != _NO_BATCH else None
