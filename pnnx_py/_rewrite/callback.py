"""Rules whose match is text and whose replacement is a Python function."""

from collections.abc import Callable
from typing import Any

from .._errors import Declined
from .._ir.graph import Graph, Operator
from .expression import BUILDER
from .library import Entry, builtin_definitions
from .pattern import Env, matched_operators
from .source import Clause, RuleSource, Text, numbered_lines


class Match(dict[str, Any]):
    """The captures by name. `operators` are the matched ones, the last statement's first."""

    def __init__(self, env: Env) -> None:
        super().__init__({name: value for name, value in env.items() if name and isinstance(name, str)})
        self.graph: Graph = env[BUILDER].graph
        self.operators: list[Operator] = matched_operators(env)


class CallbackEntry(Entry):
    def __init__(self, name: str, match: str, callback: Callable[[Match], Any]) -> None:
        head = Text(f"<{name}>", 1, 0, "")
        clause = Clause("match", head, numbered_lines(match, head.file))
        super().__init__(RuleSource(name, "optimize", head, {}, [clause]), builtin_definitions())
        self.rule = rule = self.compile()

        def call_back(env: Env) -> None:
            results = callback(Match(env))
            if results is None:
                raise Declined
            env.update(zip(rule.outputs, results if isinstance(results, tuple) else [results]))

        rule.steps.append((None, call_back))
        rule.redefined = [output for output in rule.outputs if output != "_"]
