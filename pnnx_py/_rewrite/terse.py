"""Terse `match` blocks: statements that read like equations."""

import ast
import warnings
from typing import Any

from .. import _limits
from .._errors import ShapeError, suggestion
from .._ir.graph import Graph
from .._ir.schema import SCHEMAS, Schema, find_schema
from .._language.expression import BUILDER, Compiler
from .._language.program import run
from .._language.source import Text
from .._language.syntax import CONSTANT, KNOWN, OPTIONAL, desugar, dotted_name, parse, resolve_type
from .._language.values import INFIX, PREFIX, Builder
from .pattern import (
    IGNORED,
    NEAR,
    Call,
    Capture,
    Constant,
    Either,
    Items,
    Known,
    Literal,
    Named,
    Number,
    Optional,
    Pattern,
    Result,
    Term,
)

_OWN_PREFIXES = ("F", "torch", "Tensor", "nn", "onnx", "ncnn")


def checked_call(where: Text, type_: str, arguments: list[Any], keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Sorts a call's inputs from its parameters, and checks their names against the schema."""
    schema = find_schema(type_)
    if schema is None:
        if type_.split(".")[0] in _OWN_PREFIXES or "." not in type_:
            warnings.warn(str(where.error(f"unknown operator {type_!r}{suggestion(type_, SCHEMAS)}")), stacklevel=1)
        return arguments, keywords
    try:
        inputs, params = schema.arrange(arguments, keywords)
    except TypeError as error:
        raise where.error(str(error)) from error
    for name in params.keys() - schema.defaults.keys():
        raise where.error(f"{type_} has no parameter {name!r}{suggestion(name, schema.defaults)}")
    return inputs, params


def literal(where: Text, schema: Schema | None, name: str, value: Any) -> Literal:
    """`stride=1` matches `(1, 1)`. Axis numbers are left alone: their spelling depends on the rank."""
    if schema and name in schema.spell and name not in ("dim", "dims"):
        try:
            return Literal(schema.spell[name](value, 0))
        except (ShapeError, TypeError) as error:
            raise where.error(f"{name}: {error}") from error
    return Literal(value)


def assemble(where: Text, statements: list[Term]) -> Pattern:
    if not statements or not statements[-1].roots():
        raise where.error("a match must end with an operator")
    pattern = Pattern(statements[-1], [])
    terms = pattern.terms()
    for statement in reversed(statements):
        if set(statement.roots()).isdisjoint(terms):
            if len(statement.roots()) != 1:
                raise where.error("a statement that no other reads must be a single operator")
            pattern.others.append(statement.roots()[0])
            terms = pattern.terms()
    if sum(isinstance(term, Call) for term in terms) > _limits.PATTERN_OPERATORS:
        raise where.error(f"the match is past the limit of {_limits.PATTERN_OPERATORS} operators")
    return pattern


class TerseMatch:
    def __init__(self, compiler: Compiler, constants: dict[str, Any]) -> None:
        self.compiler, self.constants = compiler, constants
        self.defined: dict[str, Term] = {}
        self.free: set[str] = set()

    def pattern(self, where: Text, statements: list[Text]) -> Pattern:
        return assemble(where, [self.statement(statement) for statement in statements[: _limits.PATTERN_OPERATORS + 1]])

    def statement(self, where: Text) -> Term:
        self.compiler.where = where
        node = parse(where, desugar(where.text))
        if not isinstance(node, ast.Assign) or len(node.targets) != 1:
            raise where.error("expected `y = operator(x, ...)`")
        targets = list(node.targets[0].elts if isinstance(node.targets[0], ast.Tuple) else node.targets)
        more = self.take_starred(targets)
        names, term = list(map(self.name, targets)), self.operand(node.value)
        for name in (self.free | self.defined.keys()).intersection(names) - {IGNORED}:
            raise where.error(f"{name!r} is already in use; define each name once, before it is read")
        if isinstance(term, Result) and not isinstance(node.value, ast.Name):
            term.call.outputs, term.call.more_outputs = names, more
            self.defined |= {name: Result(term.call, n) for n, name in enumerate(names) if name != IGNORED}
            return term
        if len(names) != 1 or more:
            raise where.error("only an operator can have several results")
        self.defined[names[0]] = Named(names[0], term)
        return self.defined[names[0]]

    def name(self, node: ast.expr) -> str:
        return node.id if isinstance(node, ast.Name) else self.compiler.fail(f"expected a name: `{ast.unparse(node)}`")

    def take_starred(self, nodes: list[ast.expr]) -> str | None:
        """Removes a last `*name`, and gives the name."""
        if not (nodes and isinstance(last := nodes[-1], ast.Starred)):
            return None
        nodes.pop()
        return self.name(last.value)

    def operand(self, node: ast.expr) -> Term:
        match node:
            case ast.Name(name) if name in self.defined:
                return self.defined[name]
            case ast.Name(name) if name not in self.constants:
                self.free.add(name)
                return Capture(name)
            case ast.BinOp(left, ast.BitOr(), right):
                return Either([self.operand(left), self.operand(right)])
            case ast.BinOp(left, op, right) if type(op) in INFIX:
                return Result(Call(INFIX[type(op)], [self.operand(left), self.operand(right)], {}))
            case ast.UnaryOp(ast.Invert(), ast.Constant() | ast.UnaryOp() as number):
                return Number(self.number(number), NEAR)
            case ast.UnaryOp(op, inner) if type(op) in PREFIX and not isinstance(inner, ast.Constant):
                return Result(Call(PREFIX[type(op)], [self.operand(inner)], {}))
            case ast.Call(ast.Name(sigil), [name_node]) if sigil in (CONSTANT, KNOWN):
                return (Constant if sigil == CONSTANT else Known)(self.name(name_node))
            case ast.Call(ast.Name(sigil), [inner, default]) if sigil == OPTIONAL:
                if isinstance(term := self.operand(inner), Capture):
                    return Optional(term, self.value(default))
            case ast.Call():
                return Result(self.call(node))
        return Number(self.number(node))

    def call(self, node: ast.Call) -> Call:
        where = self.compiler.where
        type_ = resolve_type(dotted_name(node.func) or self.name(node.func), self.compiler.stage, matching=True)
        arguments = list(node.args)
        more = self.take_starred(arguments)
        inputs, params = checked_call(where, type_, arguments, {k.arg: k.value for k in node.keywords if k.arg})
        while more and inputs and inputs[-1] is None:
            inputs.pop()
        absent = [item is None or (isinstance(item, ast.Constant) and item.value is None) for item in inputs]
        terms = [None if none else self.operand(item) for item, none in zip(inputs, absent)]
        schema = find_schema(type_)
        call = Call(type_, terms, {name: self.parameter(value, schema, name) for name, value in params.items()})
        call.more_inputs = more
        call.rest = next((self.name(k.value) for k in node.keywords if not k.arg), None)
        return call

    def parameter(self, node: ast.expr, schema: Schema | None, key: str) -> Term:
        match node:
            case ast.Name(name) if name not in self.constants:
                return Capture(name)
            case ast.BinOp(left, ast.BitOr(), right):
                return Either([self.parameter(left, schema, key), self.parameter(right, schema, key)])
            case ast.Tuple(items) | ast.List(items) if any(isinstance(item, ast.Name) for item in items):
                return Items([self.parameter(item, None, key) for item in items])
        return literal(self.compiler.where, schema, key, self.value(node))

    def value(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        return run([(self.compiler.where, self.compiler.compile(node))], {**self.constants, BUILDER: Builder(Graph())})

    def number(self, node: ast.expr) -> float:
        value = self.value(node)
        return value if isinstance(value, int | float) else self.compiler.fail(f"cannot match `{ast.unparse(node)}`")
