"""Passes, and the ordered list of them that a conversion runs."""

from __future__ import annotations

import copy
import importlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from .._errors import OptionError, PassError, UnsupportedError, suggestion
from .._ir.graph import INPUT, OUTPUT, Graph, Stage
from .._ncnn.layer import PREFIX
from .._readers import PNNX_PREFIX
from .._rewrite.callback import CallbackEntry, Match
from .._rewrite.dispatch import Entry, RuleIndex
from .._rewrite.library import PNNX_RULES, builtin_rules, pattern_files, user_rules
from .._rewrite.raising import raise_graph
from .._rewrite.worklist import refusal, rewrite
from .plugins import installed_plugins

# Released names of rules that are gone. Scripts that turn them off still run.
_RETIRED_RULES = ("backport_axis_of_four", "refuse_random", "refuse_shape_from_data")


@dataclass(frozen=True)
class Pass:
    """A function that edits the graph. A `required` pass cannot be moved or removed."""

    name: str
    run: Callable[[Graph], object]
    required: bool = False

    @property
    def description(self) -> str:
        """The first line of the function's docstring, or of its module's if that is named for it."""
        module, name = inspect.getmodule(self.run), getattr(self.run, "__name__", self.name)
        text = module.__doc__ if module and module.__name__.endswith(f".{name}") else None
        return (text or self.run.__doc__ or "").strip().partition("\n")[0]

    @classmethod
    def from_match(cls, name: str, match: str, callback: Callable[[Match], Any]) -> Pass:
        """Calls back wherever the text matches. The callback returns the replacement, or None to decline."""
        CallbackEntry(name, match, callback)  # so that a mistake in the text shows now

        def run(graph: Graph) -> None:
            original = set(graph)

            def call_back(found: Match) -> Any:
                """A replacement that matches again, as when only weights change, is left alone."""
                return None if original.isdisjoint(found.operators) else callback(found)

            rewrite(graph, RuleIndex([CallbackEntry(name, match, call_back)]))

        run.__doc__ = callback.__doc__
        return cls(name, run)


@dataclass(frozen=True)
class RulePass:
    """Applies the user's rules of one stage, and then the built-in ones from some folders or files of `patterns/`."""

    name: str
    stage: str
    places: tuple[str, ...]
    required: bool = False
    description: str = ""

    def apply(self, graph: Graph, rules: RuleIndex) -> None:
        if self.stage == "raise":
            raise_graph(graph, rules)
            graph.stage = max(graph.stage, Stage.RAISED)
        elif self.stage == "lower":
            rewrite(graph, rules, backward=True)
            if left := [operator for operator in graph if not operator.type.startswith((PREFIX, INPUT, OUTPUT))]:
                raise UnsupportedError([refusal(graph, operator, rules[operator.type]) for operator in left])
            graph.stage = Stage.LOWERED
        else:
            rewrite(graph, rules)


class Pipeline:
    """The built-in passes, in order, with what installed plug-ins add and the rules in `patterns`."""

    def __init__(self, patterns: Iterable[str | PathLike[str]] = (), *, plugins: bool = True) -> None:
        patterns = [patterns] if isinstance(patterns, str | PathLike) else patterns
        self._passes: list[Pass | RulePass] = list(importlib.import_module("pnnx_py.passes").PASSES)
        self._rules: list[Entry] = []
        self._pattern_files: list[Path] = []
        self._disabled_rules: set[str] = set()
        self._watch: Callable[[list[Entry]], list[Entry]] = list
        for plugin in installed_plugins() if plugins else ():
            try:
                plugin.load()(self)
            except Exception as error:
                raise OptionError(f"the plug-in {plugin.value} failed: {error!r}; mend or uninstall it") from error
        self.add_patterns(*patterns)

    def __iter__(self) -> Iterator[Pass | RulePass]:
        return iter(self._passes)

    @property
    def names(self) -> list[str]:
        return [step.name for step in self._passes]

    def add_patterns(self, *paths: str | PathLike[str]) -> None:
        """The rules in these files and folders are tried before all that it has so far."""
        self._rules[:0] = user_rules(paths)
        self._pattern_files += [file.absolute() for file in pattern_files(paths)]

    def insert(
        self, step: Pass | RulePass | Callable[[Graph], object], *, before: str | None = None, after: str | None = None
    ) -> None:
        """A plain function is named after itself."""
        step = step if isinstance(step, Pass | RulePass) else Pass(step.__name__, step)
        if step.name in self.names:
            raise OptionError(f"there is already a pass named {step.name!r}")
        self._passes.insert(self._place(before, after), step)

    def move(self, name: str, *, before: str | None = None, after: str | None = None) -> None:
        old, new = self._position(name), self._place(before, after)
        if self._passes[old].required:
            raise OptionError(f"the pass {name!r} is required, and stays in its place")
        self._passes.insert(new - (new > old), self._passes.pop(old))

    def remove(self, name: str) -> None:
        """Removes a pass or, if none has that name, a rule."""
        if name not in self.names and name in (*self._rule_names(), *_RETIRED_RULES):
            self._disabled_rules.add(name)
        elif self._passes[self._position(name, self._rule_names())].required:
            raise OptionError(f"the pass {name!r} is required")
        else:
            del self._passes[self._position(name)]

    def run(
        self,
        graph: Graph,
        *,
        after: str | None = None,
        through: str | None = None,
        observe: Callable[[str, Graph], object] | None = None,
    ) -> None:
        """Runs all passes, or those behind `after` and up to `through`. `observe` sees the graph after each."""
        start, end = (None if name is None else self._position(name) + 1 for name in (after, through))
        for step in self._passes[start:end]:
            try:
                if isinstance(step, Pass):
                    step.run(graph)
                else:
                    step.apply(graph, self._index(step, graph))
            except PassError as error:
                raise PassError(f"in the pass {step.name}: {error}") from error
            finally:
                graph.analyses.clear()
            if observe:
                observe(step.name, graph)

    def _copy(self) -> Pipeline:
        """One to which a conversion can add passes of its own."""
        other = copy.copy(self)
        other._passes = list(self._passes)
        return other

    def _index(self, step: RulePass, graph: Graph) -> RuleIndex:
        from_pnnx = step.stage == "raise" and any(type_.startswith(PNNX_PREFIX) for type_ in graph.types)
        places = (*step.places, *[PNNX_RULES] * from_pnnx)
        entries = [entry for entry in self._rules if entry.source.stage == step.stage] + builtin_rules(*places)
        return RuleIndex(self._watch([entry for entry in entries if entry.source.name not in self._disabled_rules]))

    def _rule_names(self) -> list[str]:
        return [entry.source.name for entry in (*self._rules, *builtin_rules())]

    def _position(self, name: str, other_names: Sequence[str] = ()) -> int:
        if name not in self.names:
            hint = suggestion(name, [*self.names, *other_names]) or f"; the passes are {', '.join(self.names)}"
            raise OptionError(f"there is no pass {name!r}{hint}")
        return self.names.index(name)

    def _place(self, before: str | None, after: str | None) -> int:
        if (before is None) == (after is None):
            raise OptionError("give either `before` or `after`")
        return self._position(before or after or "") + (before is None)
