"""The table of built-in functions. Their signatures and docstrings are the reference in `docs/builtins.md`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ..._ir.schema import FLT_MAX

Defined = TypeVar("Defined", bound=Callable[..., Any])


class Entry(NamedTuple):
    """A function's row in the reference. The topic is a module's name."""

    topic: str
    signature: str
    summary: str


class Function(NamedTuple):
    run: Callable[..., Any]
    builds: bool = False  # it is given the builder first
    entry: Entry | None = None  # where `run` was not written for rules, and so does not describe itself


FUNCTIONS: dict[str, Function] = {}
CONSTANTS = {"inf": math.inf, "nan": math.nan, "pi": math.pi, "FLT_MAX": FLT_MAX}


def define_function(function: Defined, *, builds: bool = False) -> Defined:
    """Lets rules call it by its name, less a trailing underscore."""
    FUNCTIONS[function.__name__.rstrip("_")] = Function(function, builds)
    return function


def building(function: Defined) -> Defined:
    """The same, for a function that takes the builder first."""
    return define_function(function, builds=True)


def borrower(topic: str) -> Callable[[Callable[..., Any], str, str], None]:
    """Gives a way to offer functions from elsewhere, each under the name in its signature."""

    def borrow(function: Callable[..., Any], signature: str, summary: str) -> None:
        FUNCTIONS[signature.partition("(")[0]] = Function(function, entry=Entry(topic, signature, summary))

    return borrow
