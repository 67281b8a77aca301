"""Finding the few rules that could fire at an operator. A rule's text is consulted before it is compiled."""

import functools
from collections.abc import Sequence

from .._ir.graph import Operator
from .._language.definitions import Definitions
from .._language.source import RuleSource
from . import skim
from .pattern import source_of
from .rule import Rule

Sources = tuple[str | None, ...]  # the `source_of` each input


class Entry:
    """A rule that is compiled only when an operator appears that could be its root."""

    def __init__(self, source: RuleSource, definitions: Definitions) -> None:
        self.source, self._definitions = source, definitions

    @functools.cached_property
    def rule(self) -> Rule:
        return Rule(self.source, self._definitions)

    @property
    def text(self) -> str | None:
        """The match to skim, until it is compiled. Users' rules come compiled, as they may be written in other ways."""
        return None if "rule" in vars(self) else self.source.match

    @functools.cached_property
    def needed_types(self) -> frozenset[str]:
        """Some of the types without which it cannot match."""
        return skim.needed_types(self.text or "")

    def may_follow(self, sources: Sources) -> bool:
        """A match of several types reaches the others through the root's inputs."""
        return len(self.needed_types) < 2 or any(skim.mentions(self.source.match, source) for source in sources)


class RuleIndex:
    """Rules in the order in which they are tried."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._texts = [(entry, entry.text) for entry in entries]
        self._near: dict[str, list[Entry]] = {}
        self._rooted: dict[str, list[Rule]] = {}

    def __getitem__(self, type_: str) -> list[Rule]:
        if type_ not in self._rooted:
            self._rooted[type_] = _rooted_at(type_, self.near(type_))
        return self._rooted[type_]

    def near(self, type_: str) -> list[Entry]:
        if type_ not in self._near:
            symbol = skim.symbol_of(type_)
            self._near[type_] = [
                entry
                for entry, text in self._texts
                if text is None or ((type_ in text or symbol in text) and skim.root_type(text) in (type_, None))
            ]
        return self._near[type_]


class Shortlists:
    """For one graph, the rules that fit an operator's type and the types that its inputs come from."""

    def __init__(self, index: RuleIndex, types: set[str]) -> None:
        self._index, self._types = index, types
        self._lists: dict[tuple[str, Sources], list[Rule]] = {}
        self._entries: dict[str, list[Entry]] = {}
        self._awaited: set[str] = set()  # types that would complete a match that was ruled out

    def __getitem__(self, operator: Operator) -> list[Rule]:
        if not self._awaited.isdisjoint(self._types):
            self._lists, self._entries, self._awaited = {}, {}, set()
        if (type_ := operator.type) not in self._entries:
            self._entries[type_] = self._possible(type_)
        if not (entries := self._entries[type_]):
            return []
        sources = tuple(map(source_of, operator.inputs))
        if (type_, sources) not in self._lists:
            rules = _rooted_at(type_, [entry for entry in entries if entry.may_follow(sources)])
            self._lists[type_, sources] = [
                rule for rule in rules if any(root.type == type_ and root.admits_inputs(sources) for root in rule.roots)
            ]
        return self._lists[type_, sources]

    def _possible(self, type_: str) -> list[Entry]:
        entries = self._index.near(type_)
        self._awaited.update(*[entry.needed_types - self._types for entry in entries])
        return [entry for entry in entries if entry.needed_types <= self._types]


def _rooted_at(type_: str, entries: list[Entry]) -> list[Rule]:
    return [entry.rule for entry in entries if type_ in entry.rule.root_types]
