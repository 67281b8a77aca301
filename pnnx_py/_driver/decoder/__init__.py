"""`--kv-cache`: a decoder keeps its past in state that the caller only passes on, and takes nothing but new tokens."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..._errors import OptionError
from ..._ir.graph import Graph, Stage
from ..._readers import Model, open_model
from ..pipeline import Pass, Pipeline, RulePass
from .caches import appends_in, keep_past
from .merged import is_merged

_TUNE = RulePass("tune_steps", "finish", ("steps", "finish/reshape"), description="Products suit a single token.")


def with_kv_cache(pipeline: Pipeline, model: Model | Graph, kv_cache: bool, all_logits: bool) -> Pipeline:
    if all_logits and not kv_cache:
        raise OptionError("--all-logits goes with --kv-cache; without that, a model gives all its logits anyway")
    if not kv_cache:
        return pipeline
    if isinstance(model, Graph) and model.stage > Stage.READ:
        raise OptionError("a loaded graph takes its past not to be empty; for kv_cache, convert the model itself")
    from .inputs import make_inputs
    from .limits import find_chunk, find_max_length, stated_length
    from .state import add_state, use_layer_cache

    stated = stated_length(Path(model)) if isinstance(model, str | Path) else None

    def start_empty(graph: Graph) -> None:
        make_inputs(graph, lambda trial: plain.run(trial, through="raise"))

    plain, pipeline = pipeline, pipeline._copy()
    pipeline.insert(start_empty, before="raise")
    pipeline.insert(Pass("keep_past", lambda graph: keep_past(graph, all_logits)), after="raise")
    pipeline.insert(Pass("find_max_length", lambda graph: find_max_length(graph, stated)), after="keep_past")
    pipeline.insert(find_chunk, before="slice_early" if "slice_early" in pipeline.names else "decompose")
    pipeline.insert(add_state, after="layout")
    pipeline.insert(use_layer_cache, after="lower")
    pipeline.insert(_TUNE, before="merge_duplicate_layers")
    return pipeline


def with_presents(model: Model, end_at: Sequence[str]) -> list[str]:
    """A choice among a decoder's outputs still needs those that continue its caches."""
    outputs = [value.name for value in open_model(model)[0].graph.output]
    presents = [name for name in outputs if name.startswith("present") and name not in end_at]
    return [*end_at, *(presents if set(end_at) <= set(outputs) else ())]


def advice_for(graph: Graph) -> str:
    """For a graph that is refused without the flag."""
    return "This is a merged decoder; convert it with --kv-cache." if is_merged(graph) else ""


def suggest_kv_cache(graph: Graph) -> None:
    if is_merged(graph):
        graph.notes.append(
            "this merged decoder computes both of its branches at each step, each with its own weights; "
            "--kv-cache keeps one, and adds `generate`"
        )
    elif any(append.is_returned for append in appends_in(graph)):
        graph.notes.append("this is a decoder with a past; --kv-cache lets ncnn keep that, and adds `generate`")
