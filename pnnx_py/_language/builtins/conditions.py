"""Conditions: declining from within an expression, and asking what the files are meant for."""

from typing import Any

from ..._errors import Declined
from ..values import Builder
from .registry import building, define_function


@define_function
def require(condition: Any, reason: str) -> bool:
    """Declines the rule with this reason, unless the condition holds."""
    if not condition:
        raise Declined(reason)
    return True


@building
def note(builder: Builder, text: str) -> None:
    """Tells the user in the summary, once. It stays even if the rule then declines."""
    if text not in builder.graph.notes:
        builder.graph.notes.append(text)


@building
def target_within(builder: Builder, *devices: str) -> bool:
    """Whether speed is wanted only on these devices, so that a choice which loses elsewhere may be made."""
    return builder.graph.target.within(*devices)


@building
def target_since(builder: Builder, release: int) -> bool:
    """Whether the files are meant for this release of ncnn or a newer one."""
    return (builder.graph.target.release or release) >= release


@building
def target_fp16(builder: Builder) -> bool:
    """Whether the weights will be stored in half precision."""
    return builder.graph.target.fp16


@building
def target_steps(builder: Builder) -> bool:
    """Whether most runs take a single token, as a decoder's do under --kv-cache."""
    return builder.graph.target.steps
