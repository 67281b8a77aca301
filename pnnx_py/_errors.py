"""Every error that pnnx-py raises on purpose."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_MOST_LISTED = 8


class PnnxError(Exception):
    """The base of all pnnx-py errors. Its text is meant for the user."""


class ModelError(PnnxError):
    """The model is unreadable or invalid."""


class ShapeError(ModelError):
    """An operator's inputs and parameters do not fit together."""


class LimitError(ModelError):
    """The input is past one of the stated limits."""


class OptionError(PnnxError):
    """An option does not fit the model or the pipeline."""


class PatternError(PnnxError):
    """A mistake in a pattern file. The text starts with the file and line."""


class PassError(PnnxError):
    """A pass left the graph in a state that would compute something else."""


class OutputError(PnnxError):
    """The results could not be written."""


class RunError(PnnxError):
    """onnxruntime or ncnn is missing, or could not run the model."""


class Declined(PnnxError):
    """Raised inside a rule or callback to leave this match alone. The text is the reason."""


class Refusal(NamedTuple):
    """One source node that cannot be converted."""

    type: str
    node: str
    reasons: tuple[str, ...]


class UnsupportedError(PnnxError):
    """The model is valid, but some of its nodes cannot be expressed in ncnn."""

    def __init__(self, refusals: Sequence[Refusal]) -> None:
        super().__init__(refusals)
        self.refusals = tuple(dict.fromkeys(refusals))
        self.is_remedied = False  # whether the whole model converts with the flags in the advice
        self.advice = "Export the model without these nodes, or add a rule for them with --patterns."

    def __str__(self) -> str:
        nodes: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
        for refusal in sorted(self.refusals, key=lambda refusal: refusal.type):
            nodes[refusal.type, refusal.reasons].append(refusal.node)
        lines = [f"cannot convert {len(self.refusals)} node(s):"]
        for (type_, reasons), names in nodes.items():
            lines.append(f"  {type_}: {listing(names)}")
            lines += [f"    {_with_short_formulas(reason)}" for reason in reasons]
        return "\n".join([*lines, self.advice])


def _with_short_formulas(text: str) -> str:
    """The formula for an open size can fill pages. Its parentheses tell it from a long name."""
    return re.sub(r"[\w()*/%+,-]{120,}", lambda found: f"{found[0][:80]}..." if "(" in found[0] else found[0], text)


def listing(names: Sequence[str]) -> str:
    """Names from a model, quoted and cut to a readable length."""
    shown = ", ".join(repr(name if len(name) <= 100 else name[:97] + "...") for name in names[:_MOST_LISTED])
    return shown + (f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """The tail of a message about a misspelt name."""
    import difflib

    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
