"""Watching one rule through a conversion: where it fired, and how near it came elsewhere."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

from .._errors import Declined
from .._ir.graph import Operand, Operator, Origin
from .._language.program import Step
from .._language.source import Text
from .._language.values import Builder, Env
from .dispatch import Entry
from .pattern import IGNORED, Call, Constant, Either, Known, Named, Number, Optional, Result, Term, source_of
from .rule import Rule


class Reach(enum.IntEnum):
    """How far an attempt got."""

    UNMATCHED = enum.auto()
    PREEMPTED = enum.auto()
    DECLINED = enum.auto()
    FIRED = enum.auto()


class Attempt(NamedTuple):
    reach: Reach
    progress: int  # operators matched, or steps passed
    where: Text
    why: str


class Watch:
    """Holds the attempt that got furthest at each source node."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.attempts: dict[Origin, Attempt] = {}

    def entries(self, entries: list[Entry]) -> list[Entry]:
        """The rule is replaced by one that reports, and a probe in front sees the operators that it is not offered."""
        probes = [self._entry(entry, _Probe) for entry in entries if entry.source.name == self.name]
        return probes + [self._entry(e, _Watched) if e.source.name == self.name else e for e in entries]

    def note(self, operator: Operator, attempt: Attempt) -> None:
        self.attempts[operator.origin] = max(self.attempts.get(operator.origin, attempt), attempt, key=lambda a: a[:2])

    def _entry(self, entry: Entry, kind: type["_Reporting"]) -> Entry:
        result = Entry(entry.source, entry.rule.definitions)
        result.rule = kind(entry, self)
        return result


class _Reporting(Rule):
    def __init__(self, entry: Entry, watch: Watch) -> None:
        super().__init__(entry.source, entry.rule.definitions)
        self.watch = watch
        self.match_line = self.source.clauses[0].head.holding("match")


class _Probe(_Reporting):
    def __init__(self, entry: Entry, watch: Watch) -> None:
        super().__init__(entry, watch)
        self.roots = [Call(root.type, [], {}) for root in self.roots]
        for root in self.roots:
            root.more_inputs = IGNORED

    def apply(self, operator: Operator, builder: Builder) -> None:
        if any(self.matches(operator)):
            attempt = Attempt(Reach.PREEMPTED, 0, self.match_line, "it matched, but an earlier rule took the node")
        else:
            progress, why = _nearest(self.pattern.root, operator.outputs[0])
            why = why or "a name that it uses twice stands for different things, or a sibling is missing"
            attempt = Attempt(Reach.UNMATCHED, progress, self.match_line, why)
        self.watch.note(operator, attempt)


class _Watched(_Reporting):
    def __init__(self, entry: Entry, watch: Watch) -> None:
        super().__init__(entry, watch)
        self.check()
        self._at = 0, self.match_line

    def steps(self) -> Iterator[Step]:
        for number, (where, code) in enumerate(super().steps(), 1):
            self._at = number, where or self.match_line
            yield where, code

    def _rewrite(self, env: Env, builder: Builder) -> list[Operand]:
        root, self._at = next(env[call] for call in self.roots if call in env), (0, self.match_line)
        try:
            results = super()._rewrite(env, builder)
        except Declined as reason:
            silent = "" if self._at[0] else "a result inside the match has another reader"
            self.watch.note(root, Attempt(Reach.DECLINED, *self._at, str(reason) or silent))
            raise
        self.watch.note(root, Attempt(Reach.FIRED, 0, self.source.head, ""))
        return results


def _nearest(term: Term | None, operand: Operand | None) -> tuple[int, str]:
    """How many operators and numbers fit, in the best pairing, and the first thing that does not."""
    match term:
        case Named() | Optional() if operand:
            return _nearest(term.inner, operand)
        case Either():
            return max((_nearest(option, operand) for option in term.options), key=_merit)
        case Result() if operand and operand.producer and operand.producer.type == term.call.type:
            return _nearest_call(term.call, operand.producer)
        case Result():
            return 0, f"it expects {term.call.type}, but finds {_described(operand)}"
        case Number():
            fits = operand is not None and term.fits(operand)
            return fits, "" if fits else f"it expects the number {term.value}, but finds {_described(operand)}"
        case Constant() | Known() if operand and not term.fits(operand):
            return 0, f"it expects {term.name} to be a constant, but finds {_described(operand)}"
    if term.admits(source_of(operand)) if term else operand is None:
        return 0, ""
    return 0, f"it expects {'an' if term else 'no'} input, but finds {_described(operand)}"


def _nearest_call(call: Call, operator: Operator) -> tuple[int, str]:
    pairings = [(1, f"it expects {call.type} to have at most {len(call.inputs)} input(s)")]
    for order in call.orders(operator.inputs):
        counts, reasons = zip((1, ""), *map(_nearest, call.inputs, order))
        own = call.mismatch(operator)
        pairings.append((sum(counts), next(filter(None, reasons), own and f"in {call.type}, {own}") or ""))
    return max(pairings[1:] or pairings, key=_merit)


def _merit(found: tuple[int, str]) -> tuple[bool, int]:
    return not found[1], found[0]


def _described(operand: Operand | None) -> str:
    if operand is None or operand.value is None:
        return source_of(operand) or "none"
    return f"the number {operand.value.flat[0]}" if operand.value.size == 1 else f"a constant of {list(operand.shape)}"
