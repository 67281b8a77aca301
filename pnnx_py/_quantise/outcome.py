"""What quantisation chose and measured, in words."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

_REASONS = {
    "slower": "would be no faster",
    "by request": "are kept by request",
    "over budget": "would pass the budget",
    "values": "are small and fill the cache of values",
    "needs samples": "need samples",
    "float in the model": "are so in the model",
    "no range": "have no fixed range for their input",
    "other codes": "have codes that ncnn cannot hold",
}


def outcome_lines(outcome: Mapping[str, Any]) -> list[str]:
    """`outcome` is the manifest's entry `int8`."""
    layers = outcome["layers"]
    left = Counter(layer["why"] for layer in layers if not layer["int8"])
    reasons = ", ".join(f"{count} {_REASONS[why]}" for why, count in left.items())
    lines = [
        f"{len(layers) - left.total()} of {len(layers)} layer(s) with weights" + f"; in float, {reasons}" * bool(left)
    ]
    if "error" in outcome:
        where = f"{outcome['held_apart']} of {outcome['samples']} sample(s), held apart"
        where = where if outcome["held_apart"] else "the one sample, which also calibrated it; give more"
        error, budget = (_percent(outcome[key]) for key in ("error", "budget"))
        lines += [f"an error of {error} on {where}; the budget is {budget}"]
        lines += [f"the weights take {_percent(outcome['size'])} of their size in float"]
    elif left.total() < len(layers) and outcome.get("from_model"):
        lines += ["their scales are the model's own; --no-int8 makes every layer a float one"]
    elif left.total() < len(layers):
        lines += ["the error was not measured; with --sample it is, and is kept within a budget"]
    return [f"int8: {line}" for line in lines]


def _percent(share: float | None) -> str:
    return "unbounded" if share is None else f"{100 * share:.3g}%"
