"""What the user asks of quantisation."""

import math
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from .._errors import OptionError
from .._ir.graph import Operator

BUDGET = 0.05


class Wishes(NamedTuple):
    budget: float
    force_int8: Sequence[str]  # names of nodes, or globs
    keep_float: Sequence[str]


def wishes_for(
    int8: bool, budget: float | None, force_int8: Sequence[str], keep_float: Sequence[str], *, has_samples: bool
) -> Wishes | None:
    if not int8:
        if budget is not None or force_int8 or keep_float:
            raise OptionError("--int8-budget, --force-int8 and --keep-float go with --int8")
        return None
    if budget is not None and not 0 <= budget <= math.inf:
        raise OptionError(f"the budget is a share of the outputs' spread, such as {BUDGET}, not {budget}")
    if budget is not None and not has_samples:
        raise OptionError("a budget is measured on samples; give real inputs with --sample")
    return Wishes(BUDGET if budget is None else budget, force_int8, keep_float)


def is_named(layer: Operator, patterns: Iterable[str]) -> bool:
    """A name may hold brackets, so it also stands for itself."""
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns for _, name in layer.origins)
