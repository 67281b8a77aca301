"""The C++ header that is written beside a converted model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._ir.graph import Graph
from . import cpp
from .decoding import first_state
from .manifest import pixels_text
from .script import accepted_dtype, template

_EITHER = "MatOrTensor"
_OUTPUT_DTYPES = {"b": "bool", "i": "int64", "u": "int64"}  # by numpy's kind of the model's type


class _Field(NamedTuple):
    """An input or output, as a member of a struct."""

    name: str
    type: str
    entry: dict[str, Any]  # in the manifest

    @property
    def mat_axes(self) -> list[list[int]]:
        return self.entry["mat_axes"] or [[]]

    @property
    def counts(self) -> list[list[str | int]]:
        counts = filter(None, [self.entry.get("count"), *self.entry.get("more_counts", ())])
        return [[count["blob"], count["axis"]] for count in counts]

    @property
    def stored(self) -> str:
        return _element(self.entry["dtype"])

    @property
    def port(self) -> str:
        return cpp.literal([self.name, self.entry["blob"], self.entry["shape"], self.mat_axes])

    @property
    def declaration(self) -> str:
        shape = self.entry["shape"]
        remarks = [_listed(shape)]
        if self.type == _EITHER:
            remarks.append(f"as a Mat {_listed(shape[axes[0]] if axes else 1 for axes in self.mat_axes)}")
        if "pixels" in self.entry:
            remarks.append(pixels_text(self.entry["pixels"]))
        remarks += [f"the data decides the length of axis {axis}, which may be 0" for _, axis in self.counts]
        return f"{self.type} {self.name};  // {'; '.join(remarks)}"


def cpp_header(graph: Graph, manifest: dict[str, Any], stem: str, param: str, bin: str) -> str:
    """Names from the model appear only in string literals, and reduced to letters and digits as fields."""
    input_types = map(_input_type, manifest["inputs"], (accepted_dtype(port.outputs[0]) for port in graph.inputs))
    output_dtypes = (_OUTPUT_DTYPES.get(port.params["kind"], "float32") for port in graph.outputs)
    inputs = _fields(manifest["inputs"], input_types, "in")
    outputs = _fields(manifest["outputs"], (f"Tensor<{_element(dtype)}>" for dtype in output_dtypes), "out")
    run = _lines(_run(inputs, outputs, manifest), depth=2)
    return template("header.hpp.in").substitute(
        namespace=cpp.identifier(stem.removesuffix("_ncnn"), "model").rstrip("_") + "_ncnn",
        param=cpp.literal(param),
        bin=cpp.literal(bin),
        inputs=_lines(field.declaration for field in inputs),
        outputs=_lines(field.declaration for field in outputs),
        helpers="".join(f"\n{code}\n" for name, code in cpp.HELPERS.items() if f"detail::{name}(" in run),
        needs=cpp.literal(_needs(manifest)),
        run=run,
        decoder=_decoder(inputs, manifest) if "decoder" in manifest else "",
    )


def _fields(entries: Sequence[dict[str, Any]], types: Iterable[str], side: str) -> list[_Field]:
    fields: dict[str, _Field] = {}
    for n, (entry, type_) in enumerate(zip(entries, types)):
        name = cpp.identifier(entry["name"], f"{side}{n}", fields)
        fields[name] = _Field(name, type_, entry)
    return list(fields.values())


def _input_type(entry: dict[str, Any], dtype: str) -> str:
    """A Mat has no type, so it is only taken for floats, and only where its shape tells the tensor's."""
    takes_mat = dtype == "float32" and all(len(axes) <= 1 for axes in entry["mat_axes"])
    return _EITHER if takes_mat else f"Tensor<{_element(dtype)}>"


def _element(dtype: str) -> str:
    return {"f": "float", "b": "bool"}.get(np.dtype(dtype).kind, f"std::{dtype}_t")


def _needs(manifest: dict[str, Any]) -> str:
    """The end of the message for a run that fails."""
    if not (checks := manifest.get("checks")):
        return ""
    named = sorted({name for check in checks for name in cpp.sizes_in(check)} & set(manifest["data_sizes"]))
    sources = (f"{name} comes from {manifest['data_sizes'][name]['from']}" for name in named)
    return f"; the model needs {', '.join(checks)}, where {', '.join(sources)}"


def _run(inputs: list[_Field], outputs: list[_Field], manifest: dict[str, Any]) -> Iterator[str]:
    # A Mat does not tell the sizes that share one of its axes.
    merged = [x.entry["shape"][axis] for x in outputs for axes in x.mat_axes if len(axes) > 1 for axis in axes]
    yield from _feed(inputs, manifest["assumes"], [dim for dim in dict.fromkeys(merged) if isinstance(dim, str)])
    for blob, shape in first_state(manifest).items():
        yield f"call.feed({cpp.literal(blob)}, detail::zeros({cpp.literal(shape)}));  // no past; a Decoder keeps that"
    for field in outputs:
        counts = f", {cpp.literal(field.counts)}" * bool(field.counts)
        yield f"call.output({field.port}, outputs.{field.name}{counts});"


def _feed(inputs: list[_Field], assumes: Sequence[str], formulas: Sequence[str] = ()) -> Iterator[str]:
    """Then checks the assumptions and works out the formulas, as far as these inputs tell their sizes."""
    for field in inputs:
        yield f"call.input{f'<{field.stored}>' * (field.type != _EITHER)}({field.port}, inputs.{field.name});"
    given = {dim for field in inputs for dim in field.entry["shape"]}
    rules = [rule for rule in assumes if cpp.sizes_in(rule) <= given]
    formulas = [formula for formula in formulas if formula not in given and cpp.sizes_in(formula) <= given]
    if rules or formulas:
        yield "if (!call.status.ok()) return call.status;"
        yield "auto& sizes = call.sizes;"
    yield from (f"call.assume({cpp.expression(rule)}, {cpp.literal(rule)});" for rule in rules)
    yield from (f"sizes[{cpp.literal(formula)}] = {cpp.expression(formula)};" for formula in formulas)


def _decoder(inputs: list[_Field], manifest: dict[str, Any]) -> str:
    decoder, state = manifest["decoder"], manifest["state"]
    [tokens] = (field for field in inputs if field.entry["blob"] == decoder["tokens"])
    context, shape = [field for field in inputs if field is not tokens], tokens.entry["shape"]
    steady = dict.fromkeys([*(field.entry["blob"] for field in context), *decoder["once"]])
    start = [
        *_feed(context, manifest["assumes"]),
        *(_keep(blob, blob) for blob in steady),
        *(f"kept[{cpp.literal(x['input'])}] = detail::zeros({cpp.literal(x['zeros'])});" for x in state if x["zeros"]),
    ]
    return template("decoder.hpp.in").substitute(
        {key: decoder[key] or 0 for key in ("vocabulary", "max_length", "chunk")},
        context=_lines(field.declaration for field in context),
        inputs=" inputs" * bool(context),
        token=tokens.stored,
        width=math.prod(dim for dim in shape if isinstance(dim, int)),
        port=tokens.port,
        shape=f"{{{', '.join(str(dim) if isinstance(dim, int) else 'count' for dim in shape)}}}",
        rows="each" if decoder["all_logits"] else "the last",
        wants_logits="true" if decoder["all_logits"] else "at + most >= count",
        start=_lines(start, depth=2),
        keep_state=_lines((_keep(pair["output"], pair["input"]) for pair in state), depth=2),
        position=cpp.literal(decoder["position"]),
        logits=cpp.literal(decoder["logits"]),
    )


def _keep(blob: str, to_feed_as: str) -> str:
    return f"keep(call, {cpp.literal(blob)}, {cpp.literal(to_feed_as)});"


def _listed(dims: Iterable[int | str]) -> str:
    """For a comment."""
    return f"[{', '.join(cpp.literal(str(dim))[1:-1] for dim in dims)}]"


def _lines(lines: Iterable[str], depth: int = 1) -> str:
    return "".join(f"{'    ' * depth}{line}\n" for line in lines)
