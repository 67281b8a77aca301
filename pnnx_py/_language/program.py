"""Sequences of statements: the body of a rule, or of a `define`."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .. import _limits
from .._errors import Declined
from .._ir.graph import Operand
from .expression import BUILDER, Code, Compiler
from .source import Clause, Text
from .syntax import parse
from .values import Builder, Env

Step = tuple[Text | None, Code]  # a Python callback has no line, and its errors are its own


def run(steps: list[Step], env: Env) -> Any:
    """Gives the last step's value. A Python error is a mistake in the pattern file, and is reported at its line."""
    result = None
    for where, code in steps:
        try:
            result = code(env)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            if where is None:
                raise
            raise where.error(f"{type(error).__name__}: {error}") from error
    return result


def guard(compiler: Compiler, where: Text) -> Step:
    """A guard without a reason only tells sibling rules apart, and is left out of messages."""
    found = re.fullmatch(r'(.*)\belse\s+(f?"[^"]*")', where.text)
    condition = compiler.expression(where.holding(found[1]) if found else where)
    reason = compiler.expression(where.holding(found[2])) if found else lambda _: ""

    def check(env: Env) -> None:
        try:
            holds = condition(env)  # which may itself decline
            if isinstance(holds, Operand):
                raise TypeError("a guard needs a truth value, not a tensor")
            if not holds:
                raise Declined(reason(env))
        except Declined:
            if not env[BUILDER].graph.waives(where):
                raise

    return where, check


class Definitions:
    """The `define`s that rules can call, each compiled on first use."""

    def __init__(self, sources: Mapping[str, Clause], outer: "Definitions | None" = None) -> None:
        self._sources, self._outer = sources, outer
        self._compiled: dict[str, Callable[..., Any]] = {}

    def __contains__(self, name: object) -> bool:
        return name in self._sources or (self._outer is not None and name in self._outer)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._sources, *(self._outer or [])])

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._sources and self._outer is not None:
            return self._outer[name]
        if name not in self._compiled:
            self._compiled[name] = self._compile(name, self._sources[name])
        return self._compiled[name]

    def statements(self, name: str) -> list[str]:
        if name not in self._sources and self._outer is not None:
            return self._outer.statements(name)
        return [line.text for line in _split_definition(self._sources[name])[1]]

    def _compile(self, name: str, source: Clause) -> Callable[..., Any]:
        signature, body = _split_definition(source)
        header = parse(source.head, f"def {signature}: pass")
        assert isinstance(header, ast.FunctionDef)
        names, rest = [argument.arg for argument in header.args.args], header.args.vararg
        compiler = Compiler(set(), "", self, source.head)
        defaults = dict(zip(reversed(names), map(compiler.compile, reversed(header.args.defaults))))
        compiler.bound |= {*names, *([rest.arg] if rest else [])}
        steps: list[Step] = []
        for line in body[:-1]:
            when = line.text.startswith("when ")
            steps.append(guard(compiler, line.holding(line.text[5:])) if when else (line, compiler.statement(line)[1]))
        steps.append((body[-1], compiler.expression(body[-1])))

        def call(builder: Builder, /, *arguments: Any, **keywords: Any) -> Any:
            env: Env = dict(zip(names, arguments), **keywords)
            if keywords or len(arguments) != len(names):
                env = {key: code({BUILDER: builder}) for key, code in defaults.items()} | env
                if env.keys() != set(names) or (len(arguments) > len(names) and not rest):
                    raise TypeError(f"expected {signature}")
            env[BUILDER] = builder
            if rest:
                env[rest.arg] = arguments[len(names) :]
            builder.spend(1)
            builder.depth += 1
            try:
                _limits.check(builder.depth, _limits.NESTING, f"nested calls of {name}")
                return run(steps, env)
            finally:
                builder.depth -= 1

        return call


def _split_definition(source: Clause) -> tuple[str, list[Text]]:
    """The signature, and the statements; the last of them is the result."""
    if found := re.match(r"(\w+\(.*?\))\s*=(?!=)", source.head.text):
        return found[1], [source.head.holding(source.joined.text[found.end() :].strip())]
    body = Clause("", source.head.holding(""), source.body).statements()
    if not body or not body[-1].text.startswith("return "):
        raise source.head.error("expected `define name(x) = expression`, or a body that ends with `return`")
    return source.head.text, [*body[:-1], body[-1].holding(body[-1].text.removeprefix("return "))]
