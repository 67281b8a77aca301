"""Finding the few rules that could fire at an operator. A rule's text is consulted before it is compiled."""

import functools
import re
from collections.abc import Sequence

from .._ir.graph import Operator
from .pattern import source_of
from .program import Definitions
from .rule import Rule
from .source import RuleSource

_INFIX = {
    "torch.add": "+", "torch.sub": "-", "torch.mul": "*", "torch.div": "/", "torch.pow": "**", "torch.neg": "-",
    "torch.remainder": "%", "torch.matmul": "@", "torch.logical_and": "&", "torch.logical_not": "~",
    "torch.gt": ">", "torch.ge": ">",
}  # fmt: skip
_CALLED = re.compile(r"\b(?:F|torch|Tensor|ncnn)\.\w+(?=\()")
_ONE_CALL = re.compile(r"[^=]*= *(\w+\.\w+)\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)")


class Entry:
    """A rule that is compiled only when an operator appears that could be its root."""

    def __init__(self, source: RuleSource, definitions: Definitions) -> None:
        self.source, self._definitions = source, definitions

    @functools.cached_property
    def rule(self) -> Rule:
        return Rule(self.source, self._definitions)

    def could_start_at(self, type_: str) -> bool:
        """May err towards yes."""
        text = self.source.match
        if type_ not in text and not (type_ in _INFIX and _INFIX[type_] in text):
            return "rule" in self.__dict__
        root = _ONE_CALL.fullmatch(text.rpartition("\n")[2])
        return not root or root[1] == type_ or "rule" in self.__dict__

    @functools.cached_property
    def needed_types(self) -> frozenset[str]:
        """Some of the types without which it cannot match."""
        return frozenset(() if "|" in self.source.match else _CALLED.findall(self.source.match))


class RuleIndex:
    """Rules in the order in which they are tried."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._near: dict[str, list[Entry]] = {}
        self._rooted: dict[str, list[Rule]] = {}

    def __getitem__(self, type_: str) -> list[Rule]:
        if type_ not in self._rooted:
            rules = (entry.rule for entry in self.near(type_))
            self._rooted[type_] = [rule for rule in rules if any(root.type == type_ for root in rule.roots)]
        return self._rooted[type_]

    def near(self, type_: str) -> list[Entry]:
        if type_ not in self._near:
            self._near[type_] = [entry for entry in self.entries if entry.could_start_at(type_)]
        return self._near[type_]


class Shortlists:
    """For one graph, the rules that fit an operator's type and the types that its inputs come from."""

    def __init__(self, index: RuleIndex, types: set[str]) -> None:
        self._index, self._types = index, types
        self._lists: dict[tuple[object, ...], list[Rule]] = {}
        self._awaited: set[str] = set()  # types that would complete a match that was ruled out

    def __getitem__(self, operator: Operator) -> list[Rule]:
        if not self._awaited.isdisjoint(self._types):
            self._lists, self._awaited = {}, set()
        type_, sources = key = operator.type, tuple(map(source_of, operator.inputs))
        if key not in self._lists:
            entries = self._index.near(type_)
            self._awaited.update(*[entry.needed_types - self._types for entry in entries])
            rules = [entry.rule for entry in entries if entry.needed_types <= self._types]
            self._lists[key] = [
                rule for rule in rules if any(root.type == type_ and root.admits_inputs(sources) for root in rule.roots)
            ]
        return self._lists[key]
