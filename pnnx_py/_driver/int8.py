"""Putting the stage that quantises into a pipeline."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from .._ir.graph import Graph
from .._quantise.wishes import Wishes
from .pipeline import Pass, Pipeline, RulePass

if TYPE_CHECKING:
    from .._verify.model.network import Network
    from .bench import Bench

_LOWER = RulePass("lower_int8", "finish", ("int8",), description="Layers that were chosen for int8 get their codes.")


def with_int8(
    pipeline: Pipeline,
    wishes: Wishes | None,
    bench: Bench | None = None,
    progress: Callable[[str], object] | None = None,
) -> Pipeline:
    if wishes is None:
        return pipeline
    from .._quantise.search import Lab
    from .._quantise.stage import quantise

    def build(graph: Graph) -> AbstractContextManager[Network]:
        assert bench
        whole.run(graph, after="quantise")
        return bench.network(graph, fp16=graph.target.fp16)

    whole, lab = pipeline._copy(), Lab(bench.samples, build, progress or (lambda _: None)) if bench else None
    whole.insert(_LOWER, before="merge_duplicate_layers")
    whole.insert(Pass("quantise", lambda graph: quantise(graph, wishes, lab)), before=_LOWER.name)
    return whole


def with_own_scales(pipeline: Pipeline, graph: Graph) -> Pipeline:
    """For a raised graph. If its model is quantised, its target becomes int8."""
    if graph.target.fp32 or not any(operator.quantised for operator in graph):
        return pipeline
    from .._quantise.imported import adopt_scales

    graph.target, pipeline = dataclasses.replace(graph.target, int8=True), pipeline._copy()
    pipeline.insert(_LOWER, before="merge_duplicate_layers")
    pipeline.insert(adopt_scales, before=_LOWER.name)
    return pipeline
