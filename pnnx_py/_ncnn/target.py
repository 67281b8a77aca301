"""Converting for an older ncnn release: what it lacks, and the rules that stand in for that."""

import datetime

from .._errors import OptionError
from .._ir.graph import Operator
from .._ir.target import Target
from .._rewrite.dispatch import RuleIndex
from .._rewrite.library import builtin_rules
from .._rewrite.rule import Rule
from .layer import OLDEST, PREFIX
from .releases import features_used


class Release(Target):
    def __init__(self, date: int, *, fp16: bool = False) -> None:
        super().__init__(fp16=fp16)
        try:
            datetime.date.fromisoformat(str(date))
        except ValueError:
            raise OptionError(f"an ncnn release is a date, such as 20250503, not {date}") from None
        if date < OLDEST:
            raise OptionError(f"ncnn {date} is too old; the oldest release that is supported is {OLDEST}")
        self._date, self._rules = date, RuleIndex(builtin_rules("backport"))

    def lacks(self, operator: Operator) -> str:
        for feature in features_used(operator):
            if feature.release > self._date:
                what = f"{operator.type.removeprefix(PREFIX)} {feature.what}".strip()
                return f"{what} needs ncnn {feature.release}, but --ncnn-version is {self._date}"
        return ""

    def stand_ins(self, operator: Operator) -> list[Rule]:
        rules = self._rules[operator.type] if self.lacks(operator) else []
        return [rule for rule in rules if any(rule.matches(operator))]
