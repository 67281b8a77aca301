"""Sequences of statements, with their loops and conditionals: the body of a rule, or of a `define`."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._errors import Declined
from .expression import BUILDER, Code, Compiler
from .source import Clause, Text
from .syntax import parse_target
from .values import Env

Step = tuple[Text | None, Code]  # a Python callback has no line, and its errors are its own
_KEYWORD = re.compile(r"(?:if|elif|else|for|while|return|break|continue)\b|(?:when|refuse) +(?![=,]|[-+*/]=)")
_HEADERS = ("if", "elif", "else", "for", "while")


class Exit(NamedTuple):
    """What `return`, `break` and `continue` give in order to leave the blocks around them."""

    keyword: str
    value: Any = None


class Statement(NamedTuple):
    keyword: str  # empty for an assignment
    where: Text  # all of it but its block
    block: "list[Statement]"

    @property
    def rest(self) -> Text:
        return self.where.holding(self.where.text.removeprefix(self.keyword).removesuffix(":").strip())


def read_statements(clause: Clause) -> list[Statement]:
    """Deeper indentation is the block of a loop or a conditional, and continues any other statement."""
    statements = []
    for part in [clause] if clause.head.text else clause.parts():
        found = _KEYWORD.match(part.head.text)
        keyword = found[0].strip() if found else ""
        if keyword not in _HEADERS:
            statements.append(Statement(keyword, part.joined, []))
        elif block := read_statements(part._replace(head=part.head.holding(""))):
            statements.append(Statement(keyword, part.head, block))
        else:
            raise part.head.error(f"`{keyword}` needs an indented block on the lines below it")
    return statements


def all_statements(statements: list[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        yield from all_statements(statement.block)


def run(steps: Iterable[Step], env: Env) -> Any:
    """Gives the last step's value. A Python error is a mistake in the pattern file, and is reported at its line."""
    result = None
    for where, code in steps:
        try:
            result = code(env)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            if where is None:
                raise
            raise where.error(f"{type(error).__name__}: {error}") from error
        if type(result) is Exit:
            break
    return result


def guard(compiler: Compiler, where: Text) -> Step:
    """A guard without a reason only tells sibling rules apart, and is left out of messages."""
    found = re.fullmatch(r'(.*)\belse\s+(f?"[^"]*")', where.text)
    holds = compiler.condition(where.holding(found[1]) if found else where)
    reason = compiler.expression(where.holding(found[2])) if found else lambda _: ""

    def check(env: Env) -> None:
        try:
            if not holds(env):  # which may itself decline
                raise Declined(reason(env))
        except Declined:
            if not env[BUILDER].graph.waives(where):
                raise

    return where, check


class Program:
    """Compiles statements into `steps`, and lists the `names` that they bind."""

    def __init__(self, compiler: Compiler, statements: list[Statement], exits: tuple[str, ...] = ()) -> None:
        self._compiler = compiler
        self.names: list[str] = []
        self.steps = self._block(statements, exits)

    def _block(self, statements: list[Statement], exits: tuple[str, ...]) -> list[Step]:
        """`exits` are the keywords that can leave it."""
        chains: list[list[Statement]] = []
        for statement in statements:
            if statement.keyword not in ("elif", "else"):
                chains.append([statement])
            elif chains and chains[-1][-1].keyword in ("if", "elif"):
                chains[-1].append(statement)
            else:
                hint = "; to continue a statement, indent it more deeply"
                raise statement.where.error(f"this `{statement.keyword}` follows no `if`{hint}")
        return [(chain[0].where, self._chain(chain, exits)) for chain in chains]

    def _chain(self, chain: list[Statement], exits: tuple[str, ...]) -> Code:
        """One statement, or an `if` with its `elif` and `else`."""
        statement = chain[0]
        match statement.keyword:
            case "":
                names, code = self._compiler.statement(statement.where)
                self.names += names
                return code
            case "when":
                return guard(self._compiler, statement.rest)[1]
            case "refuse":
                return guard(self._compiler, statement.where.holding(f"False else {statement.rest.text}"))[1]
            case "if":
                return self._conditional(chain, exits)
            case "for" | "while":
                return self._loop(statement, exits)
            case keyword if keyword not in exits:
                raise statement.where.error(f"`{keyword}` belongs in a {'define' if keyword == 'return' else 'loop'}")
            case "return":
                value = self._compiler.expression(statement.rest)
                return lambda env: Exit("return", value(env))
            case keyword:
                _expect_bare(statement)
                return lambda _: Exit(keyword)

    def _conditional(self, chain: list[Statement], exits: tuple[str, ...]) -> Code:
        branches = [(self._test(branch), self._block(branch.block, exits)) for branch in chain]

        def choose(env: Env) -> Any:
            for test, steps in branches:
                if run(test, env):
                    return run(steps, env)
            return None

        return choose

    def _test(self, statement: Statement) -> list[Step]:
        if statement.keyword != "else":
            return [(statement.where, self._compiler.condition(statement.rest))]
        _expect_bare(statement)
        return [(statement.where, lambda _: True)]

    def _loop(self, statement: Statement, exits: tuple[str, ...]) -> Code:
        rounds = self._items(statement) if statement.keyword == "for" else self._while_true(statement)
        steps = self._block(statement.block, (*exits, "break", "continue"))

        def repeat(env: Env) -> Exit | None:
            for _ in rounds(env):
                env[BUILDER].spend(1)
                result = run(steps, env)
                if type(result) is Exit and result.keyword != "continue":
                    return None if result.keyword == "break" else result
            return None

        return repeat

    def _items(self, statement: Statement) -> Code:
        """Code that binds each item in turn, as it is iterated over."""
        target, separator, source = statement.rest.text.partition(" in ")
        if not separator:
            raise statement.where.error("expected `for name in items`")
        items = self._compiler.expression(statement.where.holding(source))
        names, bind = self._compiler.target(parse_target(statement.where, target))
        self.names += names
        return lambda env: (bind(env, item) for item in items(env))

    def _while_true(self, statement: Statement) -> Code:
        holds = self._compiler.condition(statement.rest)
        return lambda env: iter(lambda: holds(env), False)


def _expect_bare(statement: Statement) -> None:
    if statement.rest.text:
        hint = "; write `elif`" if statement.rest.text.startswith("if ") else ""
        raise statement.where.error(f"nothing may follow `{statement.keyword}` on its line{hint}")
