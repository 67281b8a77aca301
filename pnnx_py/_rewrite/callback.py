"""Rules whose match is text and whose replacement is a Python function."""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from .._errors import Declined, PassError
from .._ir.graph import Graph, Operator
from .._ir.schema import as_tuple
from .._language.expression import BUILDER
from .._language.program import Step
from .._language.source import Clause, RuleSource, Text
from .._language.values import Env
from .dispatch import Entry
from .library import builtin_definitions
from .pattern import IGNORED, matched_operators
from .rule import Rule


class Match(dict[str, Any]):
    """The captures by name. `operators` are the matched ones, the last statement's first."""

    def __init__(self, env: Env) -> None:
        super().__init__({name: value for name, value in env.items() if name and isinstance(name, str)})
        self.graph: Graph = env[BUILDER].graph
        self.operators: list[Operator] = matched_operators(env)


class CallbackEntry(Entry):
    def __init__(self, name: str, match: str, callback: Callable[[Match], Any]) -> None:
        head = Text(f"<{name}>", 0, "")
        # The rule's one clause, with the text indented under it.
        written = Clause("rule", head, "match\n" + textwrap.indent(match.expandtabs(4), "  "))
        super().__init__(RuleSource(name, "optimize", written, {}, ""), builtin_definitions())
        self.rule = _CallbackRule(self.source, callback)


class _CallbackRule(Rule):
    def __init__(self, source: RuleSource, callback: Callable[[Match], Any]) -> None:
        super().__init__(source, builtin_definitions())
        self._callback = callback
        self.redefined = [output for output in self.outputs if output != IGNORED]

    def steps(self) -> Iterator[Step]:
        yield None, self._call_back

    def _call_back(self, env: Env) -> None:
        results = self._callback(Match(env))
        if results is None:
            raise Declined
        results = as_tuple(results)
        if len(results) != len(self.outputs):
            raise PassError(f"the match has {len(self.outputs)} result(s), but the callback gave {len(results)}")
        env.update(zip(self.outputs, results))
