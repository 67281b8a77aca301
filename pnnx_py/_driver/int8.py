"""Putting the stage that quantises into a pipeline."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._quantise.wishes import Wishes
from .pipeline import Pass, Pipeline, RulePass

if TYPE_CHECKING:
    from .bench import Bench

_LOWER = RulePass("lower_int8", "finish", ("int8",), description="Layers that were chosen for int8 get their codes.")


def with_int8(pipeline: Pipeline, wishes: Wishes | None, bench: Bench | None = None) -> Pipeline:
    if wishes is None:
        return pipeline
    from .._quantise.stage import quantise

    whole = pipeline._copy()
    whole.insert(_LOWER, before="bind_sizes")
    whole.insert(Pass("quantise", lambda graph: quantise(graph, wishes)), before=_LOWER.name)
    return whole
