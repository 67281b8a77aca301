"""Making one round of a refusal: all obstacles, advice that was tried, and what the sizes in it are."""

from __future__ import annotations

import re
from collections.abc import Mapping

import onnx

from .._errors import PnnxError, UnsupportedError
from .._ir.graph import Graph
from .._readers import Model, is_pnnx_file, open_model
from .._sizes.dims import DataSize, Shape
from .decoder import advice_for
from .obstacles import all_refusals
from .pipeline import Pipeline
from .remedies import Remedies, Trial, place_of


def complete(
    error: UnsupportedError,
    model: Model | Graph,
    graph: Graph,
    declared: Mapping[str, Shape],
    pipeline: Pipeline,
    convert: Trial,
) -> None:
    """`graph` is as the refusal left it, and `declared` has its inputs' shapes as they were read."""
    advice, is_enough = "", False
    if graph is not model:
        advice, is_enough = Remedies(graph, declared, error.refusals, convert).advice(len(graph))
    error.refusals = tuple(dict.fromkeys(all_refusals(graph, error.refusals, pipeline, lambda: _annotations(model))))
    error.is_remedied = is_enough
    error.advice = advice if is_enough else "\n".join(filter(None, [advice, error.advice]))
    error.advice = advice_for(graph) or error.advice
    reasons = " ".join(reason for refusal in error.refusals for reason in refusal.reasons)
    error.advice = "\n".join(filter(None, [_sizes_in(reasons, graph, declared), error.advice]))


def explain_sizes(error: PnnxError, graph: Graph, declared: Mapping[str, Shape]) -> None:
    if explained := _sizes_in(str(error), graph, declared):
        error.args = (f"{error}\n{explained}",)


def _sizes_in(text: str, graph: Graph, declared: Mapping[str, Shape]) -> str:
    words = set(re.findall(r"\w+", re.sub(r"(?<!\w)'[^']*'", "", text)))  # what is quoted is a node or a tensor
    given = {str(dim) for shape in declared.values() for dim in shape}
    meanings = []
    for name, symbol in graph.sizes.symbols.items():
        if name in words and isinstance(symbol, DataSize):
            meanings.append(f"{name} is a size that {symbol.source or 'the model'} takes from data")
        elif name in words and name in given:
            meanings.append(f"{name} is {place_of(name, declared)}")
    return f"Here {'; '.join(meanings)}." if meanings else ""


def _annotations(model: Model | Graph) -> dict[str, onnx.TypeProto]:
    if isinstance(model, Graph) or is_pnnx_file(model):
        return {}
    graph = open_model(model)[0].graph
    return {value.name: value.type for value in (*graph.value_info, *graph.output, *graph.input)}
