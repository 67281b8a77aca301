"""The `define`s of a pattern file, and those of other files that it can see."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import _limits
from .expression import BUILDER, Code, Compiler
from .program import Program, Statement, Step, all_statements, read_statements, run
from .source import Clause, Text
from .syntax import parse
from .values import Builder, Env

_NAME = re.compile(r"(?<![.\w])\w+(?=\()|(?<=reduce\()\w+|(?<=iterate\()\w+")


class Definition:
    """One `define`. It is compiled on first use, and sees what its own file sees."""

    def __init__(self, name: str, source: Clause, scope: Definitions) -> None:
        self.name, self.source, self.scope = name, source, scope

    @functools.cached_property
    def parts(self) -> tuple[str, list[Statement]]:
        """The signature and the body."""
        head = self.source.head
        if found := re.match(r"(\w+\(.*?\))\s*=(?!=)", head.text):
            result = head.holding(f"return {self.source.joined.text[found.end() :].strip()}")
            return found[1], [Statement("return", result, [])]
        body = read_statements(self.source._replace(head=head.holding("")))
        if not _always_ends(body):
            raise head.error("expected `define name(x) = expression`, or a body that ends with `return`")
        return head.text.removesuffix(":"), body

    @functools.cached_property
    def compiled(self) -> tuple[list[str], str | None, dict[str, Code], list[Step]]:
        """The parameters, the one that takes the remaining arguments, the defaults and the steps."""
        signature, body = self.parts
        header = parse(self.source.head, f"def {signature}: pass")
        assert isinstance(header, ast.FunctionDef)
        names = [argument.arg for argument in header.args.args]
        rest = header.args.vararg.arg if header.args.vararg else None
        compiler = Compiler(set(), "", self.scope, self.source.head)
        defaults = dict(zip(reversed(names), map(compiler.compile, reversed(header.args.defaults))))
        compiler.bound |= {*names, *([rest] if rest else [])}
        return names, rest, defaults, Program(compiler, body, ("return",)).steps

    def call(self, builder: Builder, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        names, rest, defaults, steps = self.compiled
        env: Env = dict(zip(names, arguments), **keywords)
        if keywords or len(arguments) != len(names):
            env = {key: code({BUILDER: builder}) for key, code in defaults.items()} | env
            if env.keys() != set(names) or (len(arguments) > len(names) and not rest):
                raise TypeError(f"expected {self.parts[0]}")
        env[BUILDER] = builder
        if rest:
            env[rest] = tuple(arguments[len(names) :])
        builder.spend(1)
        builder.depth += 1
        try:
            _limits.check(builder.depth, _limits.NESTING, f"nested calls of {self.name}")
            return run(steps, env).value
        finally:
            builder.depth -= 1


def _always_ends(body: list[Statement]) -> bool:
    """Whether every path through it reaches `return` or `refuse`."""
    if not body or body[-1].keyword != "else":
        return bool(body) and body[-1].keyword in ("return", "refuse")
    start = max((n for n, statement in enumerate(body) if statement.keyword == "if"), default=0)
    return all(_always_ends(branch.block) for branch in body[start:])


class Definitions:
    """What one file can call: its `own` defines, and then those in `shared`.

    Several files may share one name, and then only they can use it. The `strangers` are looked at only for a message.
    """

    def __init__(
        self, sources: Mapping[str, Clause], shared: Mapping[str, list[Definition]], strangers: Iterable[Definitions]
    ) -> None:
        self.own = {name: Definition(name, source, self) for name, source in sources.items()}
        self.shared, self.strangers = shared, strangers

    def __contains__(self, name: object) -> bool:
        return name in self.own or name in self.shared

    def __iter__(self) -> Iterator[str]:
        return iter([*self.own, *self.shared])

    def _candidates(self, name: str) -> list[Definition]:
        return [self.own[name]] if name in self.own else self.shared.get(name, [])

    def find(self, name: str, where: Text) -> Any:
        first, *others = self._candidates(name)
        if others:
            files = " and ".join(definition.source.head.file for definition in (first, *others))
            raise where.error(f"{name!r} is defined in {files}; rename one, or define it in this file")
        return first.call

    def hint(self, name: str) -> str:
        for scope in self.strangers:
            if name in scope.own:
                return f"; the define in {scope.own[name].source.head.file} is private to that file"
        return ""

    def reached_from(self, statements: Iterable[str]) -> list[str]:
        """These statements, and then those of every define that they lead to."""
        found, seen = [(self, text) for text in statements], set()
        for scope, text in found:  # which grows as defines are reached
            for name in _NAME.findall(text):
                for definition in scope._candidates(name):
                    if definition not in seen:
                        seen.add(definition)
                        found += [(definition.scope, inner.where.text) for inner in all_statements(definition.parts[1])]
        return [text for _, text in found]
