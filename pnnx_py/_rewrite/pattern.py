"""The structure that terse and verbatim blocks compile to, and matching it against a graph.

Each term yields every way in which it can match, as an environment, so that a failed guard backtracks.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from .._ir.graph import Operand, Operator
from .._ir.needs import Elementwise
from .._ir.schema import Schema, find_schema, plain
from .._ir.storage import store
from .._language.values import Env

IGNORED = "_"
NEAR = 2e-4


def same_value(a: Any, b: Any) -> bool:
    """Floats are compared as the float32 that models store."""
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return a is b or (np.shape(a) == np.shape(b) and np.array_equal(a, b))
    return bool(a == b) or (type(a) is type(b) is float and abs(a - b) <= 1e-7 * abs(a))


def source_of(operand: Operand | None) -> str | None:
    """The type that makes an input; "" for a constant."""
    return None if operand is None else operand.producer.type if operand.producer else ""


def bind(env: Env, name: str, value: Any) -> Sequence[Env]:
    if name in env:
        return [env] if same_value(env[name], value) else []
    return [env if name == IGNORED else {**env, name: value}]


class Term:
    """Matches an operand or, in a parameter's place, its value."""

    def match(self, subject: Any, env: Env) -> Sequence[Env] | Iterator[Env]:
        raise NotImplementedError

    def fits(self, subject: Any) -> bool:
        """Whether it matches while no name is bound."""
        return any(True for _ in self.match(subject, {}))

    def children(self) -> Sequence[Term]:
        return ()

    def roots(self) -> list[Call]:
        return []

    def admits(self, source: str | None) -> bool:
        """Whether it could match an input, judged by `source_of` alone."""
        return source is not None


class Capture(Term):
    def __init__(self, name: str) -> None:
        self.name = name

    def match(self, subject: Any, env: Env) -> Sequence[Env]:
        return bind(env, self.name, subject)


class Constant(Capture):
    """`@w` binds an array of numbers."""

    def match(self, subject: Operand, env: Env) -> Sequence[Env]:
        value = subject.value
        if value is None or value.dtype == object:
            return []
        store.note_read(value.nbytes)
        return bind(env, self.name, value)

    def admits(self, source: str | None) -> bool:
        return source == ""


class Known(Capture):
    """`$shape` binds a number or a flat list, in which there may be open sizes."""

    def match(self, subject: Operand, env: Env) -> Sequence[Env]:
        value = subject.value
        if value is None:
            return []
        return bind(env, self.name, plain(value.ravel().tolist()) if value.ndim else value.item())


class Optional(Term):
    def __init__(self, inner: Capture, default: Any) -> None:
        self.inner, self.default = inner, default

    def match(self, subject: Operand | None, env: Env) -> Sequence[Env]:
        return self.inner.match(subject, env) if subject else bind(env, self.inner.name, self.default)

    def children(self) -> Sequence[Term]:
        return [self.inner]

    def admits(self, source: str | None) -> bool:
        return source is None or self.inner.admits(source)


class Number(Term):
    """A constant of one element."""

    def __init__(self, value: float, tolerance: float = 1e-7) -> None:
        self.value, self.tolerance = value, tolerance

    def match(self, subject: Operand, env: Env) -> Sequence[Env]:
        array = subject.value
        if array is None or array.size != 1 or array.dtype == object:
            return []
        return [env] * (abs(array.item() - self.value) <= self.tolerance * abs(self.value))

    def admits(self, source: str | None) -> bool:
        return source == ""


class Literal(Term):
    def __init__(self, value: Any) -> None:
        self.value = value

    def match(self, subject: Any, env: Env) -> Sequence[Env]:
        return [env] * same_value(self.value, subject)


class Items(Term):
    """`(a, b)` takes a list apart."""

    def __init__(self, items: Sequence[Term]) -> None:
        self.items = items

    def match(self, subject: Any, env: Env) -> Sequence[Env] | Iterator[Env]:
        fits = isinstance(subject, tuple) and len(subject) == len(self.items)
        return _match_all(list(zip(self.items, subject)), env) if fits else []

    def children(self) -> Sequence[Term]:
        return self.items


class Either(Term):
    def __init__(self, options: Sequence[Term]) -> None:
        self.options = options

    def match(self, subject: Any, env: Env) -> Iterator[Env]:
        for option in self.options:
            yield from option.match(subject, env)

    def children(self) -> Sequence[Term]:
        return self.options

    def roots(self) -> list[Call]:
        return [root for option in self.options for root in option.roots()]

    def admits(self, source: str | None) -> bool:
        return any(option.admits(source) for option in self.options)


class Named(Term):
    """The result of an earlier statement, or an operand whose shape and type are given."""

    def __init__(self, name: str, inner: Term) -> None:
        self.name, self.inner = name, inner
        self.shape: Term | None = None
        self.dtype: np.dtype[Any] | None = None

    def match(self, subject: Operand, env: Env) -> Iterator[Env]:
        if self.dtype is None or subject.dtype == self.dtype:
            for found in self.inner.match(subject, env):
                for shaped in self.shape.match(subject.shape, found) if self.shape else [found]:
                    yield from bind(shaped, self.name, subject)

    def children(self) -> Sequence[Term]:
        return [self.inner, *([self.shape] if self.shape else [])]

    def roots(self) -> list[Call]:
        return self.inner.roots()

    def admits(self, source: str | None) -> bool:
        return self.inner.admits(source)


class Result(Term):
    """One output of an operator."""

    def __init__(self, call: Call, position: int = 0) -> None:
        self.call, self.position = call, position

    def match(self, subject: Operand, env: Env) -> Sequence[Env] | Iterator[Env]:
        producer = subject.producer
        if producer is None or producer.type != self.call.type or subject not in producer.outputs[self.position :][:1]:
            return ()
        return self.call.match(producer, env)

    def children(self) -> Sequence[Term]:
        return [self.call]

    def roots(self) -> list[Call]:
        return [self.call]

    def admits(self, source: str | None) -> bool:
        return source == self.call.type


class Call(Term):
    """An operator. A parameter that is not mentioned must have its default, unless `rest` takes it."""

    def __init__(self, type_: str, inputs: Sequence[Term | None], params: dict[str, Term]) -> None:
        self.type, self.inputs, self.params = type_, list(inputs), params
        self._captured = [(name, term.name) for name, term in params.items() if type(term) is Capture]
        self._literals = [(name, term.value) for name, term in params.items() if type(term) is Literal]
        self._tested = [(name, term) for name, term in params.items() if type(term) not in (Capture, Literal)]
        self.schema: Schema | None = find_schema(type_)
        self.more_inputs: str | None = None  # `*xs`
        self.rest: str | None = None  # `**rest`
        self.outputs: list[str] = []
        self.more_outputs: str | None = None

    def children(self) -> Sequence[Term]:
        return [term for term in (*self.inputs, *self.params.values()) if term]

    def match(self, subject: Operator, env: Env) -> Iterator[Env]:
        if self in env:
            if env[self] is subject:
                yield env
            return
        for name, value in self._literals:
            if not same_value(value, subject.params.get(name)):
                return
        if not self.rest and self.unmentioned(subject):
            return
        for order in self.orders(subject.inputs):
            if (pairs := self._input_pairs(order)) is not None:
                for found in _match_all(pairs, env):
                    if (own := self._own_names(subject, found)) is not None:
                        yield from _match_all(tests, own) if (tests := self._parameter_pairs(subject)) else (own,)

    def _input_pairs(self, operands: tuple[Operand | None, ...]) -> list[tuple[Term, Operand | None]] | None:
        pairs = []
        for term, operand in zip(self.inputs, operands):
            if (operand is None) != (term is None) and type(term) is not Optional:
                return None
            if type(term) is Number and operand and self._adds_axes(operand, operands):
                return None
            if term:
                pairs.append((term, operand))
        return pairs

    def _adds_axes(self, constant: Operand, operands: tuple[Operand | None, ...]) -> bool:
        """A constant that does so by broadcasting is more than a number."""
        if constant.value is None or not (self.schema and isinstance(self.schema.layout, Elementwise)):
            return False
        return constant.rank > max((x.rank for x in operands if x and x.value is None), default=constant.rank)

    def admits_inputs(self, sources: tuple[str | None, ...]) -> bool:
        return any(
            all(term.admits(source) if term else source is None for term, source in zip(self.inputs, order))
            for order in self.orders(sources)
        )

    def orders(self, given: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        """The ways to pair an operator's inputs with the terms."""
        count, inputs = len(self.inputs), given
        if missing := count - len(given):
            if missing < 0 and not self.more_inputs:
                return []
            inputs = given[:count] + (None,) * missing
        return [inputs, inputs[::-1]] if count == 2 and self.schema and self.schema.commutative else [inputs]

    def _parameter_pairs(self, subject: Operator) -> list[tuple[Any, Any]]:
        """Those that are more than a name or a literal."""
        return [(term, subject.params.get(name)) for name, term in self._tested] if self._tested else []

    def _own_names(self, subject: Operator, env: Env) -> Env | None:
        """With the operator, its outputs, named parameters and what the stars take; None if one is bound otherwise."""
        outputs = subject.outputs
        pairs: list[tuple[str, Any]] = list(zip(self.outputs, chain(outputs, repeat(None))))
        for parameter, name in self._captured:
            pairs.append((name, subject.params.get(parameter)))
        if self.more_outputs:
            pairs.append((self.more_outputs, outputs[len(self.outputs) :]))
        if self.more_inputs:
            pairs.append((self.more_inputs, subject.inputs[len(self.inputs) :]))
        if self.rest:
            pairs.append((self.rest, {k: v for k, v in subject.params.items() if k not in self.params}))
        env = {**env, self: subject}
        for name, value in pairs:
            if name != IGNORED and env.setdefault(name, value) is not value and not same_value(env[name], value):
                return None
        return env

    def unmentioned(self, subject: Operator) -> str | None:
        """A parameter that is neither mentioned nor at its default."""
        for name, value in subject.params.items():
            if name not in self.params and not (self.schema and self.schema.is_default(name, value, subject.params)):
                return name
        return None

    def mismatch(self, subject: Operator) -> str | None:
        """Why the operator itself does not match, in a user's words."""
        names = self.schema.inputs if self.schema else ()
        for position, (term, operand) in enumerate(zip(self.inputs, subject.inputs)):
            inner = term.inner if isinstance(term, Optional) else term
            if operand and isinstance(inner, Constant | Known) and not inner.fits(operand):
                label = names[position] if position < len(names) else position
                return f"its input {label!r} depends on data, but must be known at conversion time"
        if len(subject.inputs) > len(self.inputs) and not self.more_inputs:
            return f"only its first {len(self.inputs)} input(s) are handled"
        failed = [name for name, term in self.params.items() if not term.fits(subject.params.get(name))]
        name = failed[0] if failed else None if self.rest else self.unmentioned(subject)
        return name and f"{name}={subject.params.get(name)!r} is not handled"


def _match_all(pairs: Sequence[tuple[Any, Any]], env: Env, start: int = 0) -> Iterator[Env]:
    for position in range(start, len(pairs)):
        term, subject = pairs[position]
        found = term.match(subject, env)
        if type(found) is not list:  # only a term that can match in several ways needs recursion
            for each in found:
                yield from _match_all(pairs, each, position + 1)
            return
        if not found:
            return
        env = found[0]
    yield env


class Pattern(NamedTuple):
    """`root` is the last statement. `others` are statements that it does not read: siblings on a shared input."""

    root: Term
    others: list[Call]

    def terms(self) -> list[Term]:
        found: dict[Term, None] = {}
        pending: list[Term] = [self.root, *self.others]
        while pending:
            if (term := pending.pop()) not in found:
                found[term] = None
                pending += term.children()
        return list(found)

    def names(self) -> set[str]:
        terms = self.terms()
        names = {getattr(term, "name", None) for term in terms}
        for call in (term for term in terms if isinstance(term, Call)):
            names |= {*call.outputs, call.more_inputs, call.more_outputs, call.rest}
        return {name for name in names if name and name != IGNORED}

    def match(self, operator: Operator, env: Env) -> Iterable[Env]:
        found = self.root.match(operator.outputs[0], env)
        return (whole for part in found for whole in self._siblings(part, 0)) if self.others else found

    def _siblings(self, env: Env, position: int) -> Iterator[Env]:
        if position == len(self.others):
            yield env
            return
        call, taken = self.others[position], matched_operators(env)
        operands = [x for operator in taken for x in (*operator.operands, *operator.outputs)]
        for reader in dict.fromkeys(reader for x in operands for reader in x.readers):
            if reader.type == call.type and reader not in taken:
                for found in call.match(reader, env):
                    yield from self._siblings(found, position + 1)


def matched_operators(env: Env) -> list[Operator]:
    """The root first."""
    return [value for key, value in reversed(env.items()) if type(key) is not str]
