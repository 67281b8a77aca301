"""The C++ header that is written beside a converted model."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._ir.graph import Graph, Operand
from . import cpp
from .manifest import pixels_text
from .script import accepted_dtype, template

Entry: TypeAlias = dict[str, Any]  # of an input or output in the manifest

_EITHER = "MatOrTensor"
_OUTPUT_DTYPES = {"b": "bool", "i": "int64", "u": "int64"}  # by numpy's kind of the model's type


def cpp_header(graph: Graph, manifest: dict[str, Any], stem: str, param: str, bin: str) -> str:
    """Names from the model appear only in string literals, and reduced to letters and digits as fields."""
    inputs, outputs = _fields(manifest["inputs"], "in"), _fields(manifest["outputs"], "out")
    input_types = [_input_type(entry, port.outputs[0]) for entry, port in zip(inputs.values(), graph.inputs)]
    output_types = [_tensor(_OUTPUT_DTYPES.get(port.params["kind"], "float32")) for port in graph.outputs]
    run = _lines(_run(inputs, input_types, outputs, manifest["assumes"]), depth=2)
    return template("header.hpp.in").substitute(
        namespace=cpp.identifier(stem.removesuffix("_ncnn"), "model").rstrip("_") + "_ncnn",
        param=cpp.string(param),
        bin=cpp.string(bin),
        inputs=_lines(map(_declaration, input_types, inputs, inputs.values())),
        outputs=_lines(map(_declaration, output_types, outputs, outputs.values())),
        helpers="".join(f"\n{code}\n" for name, code in cpp.HELPERS.items() if f"detail::{name}(" in run),
        run=run,
        extras="",
    )


def _fields(entries: Sequence[Entry], side: str) -> dict[str, Entry]:
    fields: dict[str, Entry] = {}
    for n, entry in enumerate(entries):
        fields[cpp.identifier(entry["name"], f"{side}{n}", fields)] = entry
    return fields


def _input_type(entry: Entry, blob: Operand) -> str:
    """A Mat has no type, so it is only taken for floats, and only where its shape tells the tensor's."""
    dtype = accepted_dtype(blob)
    return _EITHER if dtype == "float32" and all(len(axes) <= 1 for axes in entry["mat_axes"]) else _tensor(dtype)


def _tensor(dtype: str) -> str:
    return "Tensor<{}>".format({"f": "float", "b": "bool"}.get(np.dtype(dtype).kind, f"std::{dtype}_t"))


def _declaration(type_: str, field: str, entry: Entry) -> str:
    remarks = [_sizes(entry["shape"])]
    if type_ == _EITHER:
        remarks.append(f"as a Mat {_sizes(entry['shape'][axes[0]] if axes else 1 for axes in _mat_axes(entry))}")
    if "pixels" in entry:
        remarks.append(pixels_text(entry["pixels"]))
    if "count" in entry:
        remarks.append(f"axis {entry['count']['axis']} may be empty")
    return f"{type_} {field};  // {'; '.join(remarks)}"


def _run(inputs: dict[str, Entry], types: list[str], outputs: dict[str, Entry], assumes: list[str]) -> Iterator[str]:
    for (field, entry), type_ in zip(inputs.items(), types):
        stored = "" if type_ == _EITHER else "<float>" if entry["dtype"] == "float32" else "<std::int32_t>"
        yield f"call.input{stored}({_port(field, entry)}, inputs.{field});"
    given = {dim for entry in inputs.values() for dim in entry["shape"]}
    rules = [rule for rule in assumes if cpp.sizes_in(rule) <= given]
    formulas = [dim for dim in _merged_sizes(outputs.values()) if dim not in given and cpp.sizes_in(dim) <= given]
    if rules or formulas:
        yield "if (!call.status.ok()) return call.status;"
        yield "auto& sizes = call.sizes;"
    yield from (f"call.assume({cpp.expression(rule)}, {cpp.string(rule)});" for rule in rules)
    yield from (f"sizes[{cpp.string(formula)}] = {cpp.expression(formula)};" for formula in formulas)
    for field, entry in outputs.items():
        count = f", {cpp.string(entry['count']['blob'])}, {entry['count']['axis']}" if "count" in entry else ""
        yield f"call.output({_port(field, entry)}, outputs.{field}{count});"


def _merged_sizes(entries: Iterable[Entry]) -> list[str]:
    """The open sizes that a Mat does not tell, as they share one of its axes."""
    dims = (entry["shape"][axis] for entry in entries for axes in entry["mat_axes"] if len(axes) > 1 for axis in axes)
    return [dim for dim in dict.fromkeys(dims) if isinstance(dim, str)]


def _port(field: str, entry: Entry) -> str:
    return _braced([field, entry["blob"], entry["shape"], _mat_axes(entry)])


def _mat_axes(entry: Entry) -> list[list[int]]:
    return entry["mat_axes"] or [[]]


def _braced(value: Any) -> str:
    if isinstance(value, list):
        return f"{{{', '.join(map(_braced, value))}}}"
    return cpp.string(value) if isinstance(value, str) else str(value)


def _sizes(dims: Iterable[int | str]) -> str:
    return f"[{', '.join(cpp.string(str(dim))[1:-1] for dim in dims)}]"


def _lines(lines: Iterable[str], depth: int = 1) -> str:
    return "".join(f"{'    ' * depth}{line}\n" for line in lines)
