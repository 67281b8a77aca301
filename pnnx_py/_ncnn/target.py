"""Converting for an older ncnn release: what it lacks, and the rules that stand in for that."""

import datetime
import functools
from typing import Any

from .._errors import OptionError
from .._ir.graph import Operator
from .._ir.target import PRECISIONS, Target
from .._rewrite.dispatch import RuleIndex
from .._rewrite.library import builtin_rules
from .._rewrite.rule import Rule
from .layer import OLDEST, PREFIX
from .releases import features_used


class Release(Target):
    release: int

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            datetime.date.fromisoformat(str(self.release))
        except ValueError:
            raise OptionError(f"an ncnn release is a date, such as 20250503, not {self.release}") from None
        if self.release < OLDEST:
            raise OptionError(f"ncnn {self.release} is too old; the oldest release that is supported is {OLDEST}")

    @functools.cached_property
    def _rules(self) -> RuleIndex:
        return RuleIndex(builtin_rules("backport"))

    def lacks(self, operator: Operator) -> str:
        for feature in features_used(operator):
            if feature.release > self.release:
                what = f"{operator.type.removeprefix(PREFIX)} {feature.what}".strip()
                return f"{what} needs ncnn {feature.release}, but --ncnn-version is {self.release}"
        return ""

    def stand_ins(self, operator: Operator) -> list[Rule]:
        rules = self._rules[operator.type] if self.lacks(operator) else []
        return [rule for rule in rules if any(rule.matches(operator))]


def target_for(
    device: str | None,
    release: int | None,
    *,
    fp16: bool,
    precision: str = "auto",
    int8: bool = False,
    steps: bool = False,
) -> Target:
    if precision not in PRECISIONS:
        raise OptionError(f"the precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
    if int8 and precision == "fp32":
        raise OptionError("--precision fp32 leaves no layer to quantise; give it or --int8, not both")
    facts: dict[str, Any] = {"device": device, "fp16": fp16, "int8": int8, "fp32": precision == "fp32", "steps": steps}
    return Target(**facts) if release is None else Release(release=release, **facts)
