"""Compiling the whitelisted part of Python's syntax into closures. Lists are tuples."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from operator import methodcaller
from typing import Any, NoReturn, Protocol

from .._errors import suggestion
from .._ir.enumerations import ENUMERATIONS
from .._ir.graph import Operand
from .._ir.schema import SCHEMAS, Schema, find_schema
from .._sizes.dims import Undecided
from . import values
from .builtins import CONSTANTS, FUNCTIONS
from .source import Text
from .syntax import dotted_name, parse, resolve_type, without_weight_sigils
from .values import Builder, Env

Code = Callable[[Env], Any]
BUILDER = ""
_ITEMS_COPIED_IN_A_STEP = 256


class Definitions(Protocol):
    def __contains__(self, name: object) -> bool: ...
    def __iter__(self) -> Iterator[str]: ...
    def find(self, name: str, where: Text) -> Callable[..., Any]: ...
    def hint(self, name: str) -> str: ...


class Compiler:
    """Compiles statements in order, and so knows which names are bound."""

    def __init__(self, bound: set[str], stage: str, definitions: Definitions, where: Text) -> None:
        self.bound, self.stage, self.definitions, self.where = set(bound), stage, definitions, where
        self.functions = FUNCTIONS

    def expression(self, where: Text) -> Code:
        return self.compile(self._parsed(where))

    def condition(self, where: Text) -> Callable[[Env], bool]:
        code = self._data(self._parsed(where))

        def holds(env: Env) -> bool:
            value = code(env)
            if type(value) is Operand or callable(value):
                raise TypeError(f"a condition needs a truth value, not a {'function' if callable(value) else 'tensor'}")
            return bool(value)

        return holds

    def _parsed(self, where: Text) -> ast.expr:
        self.where = where
        node = parse(where, f"({without_weight_sigils(where.text)}\n)")
        if not isinstance(node, ast.Expr):
            self.fail("expected an expression")
        return node.value

    def statement(self, where: Text) -> tuple[list[str], Code]:
        """The names that it binds, and code that binds them."""
        self.where = where
        match parse(where, without_weight_sigils(where.text)):
            case ast.Assign([target], ast.Call() as call) if isinstance(target, ast.Tuple):
                value = self._Call(call, self._count_of(target))
            case ast.Assign([target], expression):
                value = self.compile(expression)
            case ast.AugAssign(ast.Name() as target, op, operand):
                value = self._augmented(target, op, operand)
            case ast.Expr(ast.Call(ast.Name("require" | "assume" | "at_least")) as call):
                return [], self.compile(call)
            case _:
                self.fail("expected `name = expression`")
        names, bind = self.target(target)
        return names, lambda env: bind(env, value(env))

    def _augmented(self, target: ast.Name, op: ast.operator, operand: ast.expr) -> Code:
        apply, old, more = self._binary(op), self._data(target), self._data(operand)

        def update(env: Env) -> Any:
            a, b = old(env), more(env)
            if isinstance(op, ast.Add) and type(a) is type(b) is tuple:
                # Copying a list is far cheaper than a step, and a loop that collects results copies it every time.
                env[BUILDER].spend(len(b) + len(a) // _ITEMS_COPIED_IN_A_STEP)
                return a + b
            return apply(env[BUILDER], a, b)

        return update

    def _count_of(self, target: ast.Tuple) -> Code:
        """How many results an ONNX operator is asked for: `*ys` takes as many as it matched."""
        starred = [dotted_name(item.value) for item in target.elts if isinstance(item, ast.Starred)]
        return lambda env: len(target.elts) + sum(len(env.get(name, "?")) - 1 for name in starred)

    def fail(self, message: str) -> NoReturn:
        raise self.where.error(message)

    def target(self, node: ast.expr) -> tuple[list[str], Callable[[Env, Any], None]]:
        if isinstance(node, ast.Name):
            self.bound.add(name := node.id)
            return [name], lambda env, value: env.__setitem__(name, value)
        if not isinstance(node, ast.Tuple | ast.List):
            self.fail("only names can be assigned to")
        items = node.elts
        star = next((n for n, item in enumerate(items) if isinstance(item, ast.Starred)), None)
        parts = [self.target(item.value if isinstance(item, ast.Starred) else item) for item in items]

        def bind(env: Env, value: Any) -> None:
            value = tuple(value)
            if star is not None:
                end = max(star, len(value) - (len(parts) - star - 1))
                value = (*value[:star], value[star:end], *value[end:])
            if len(value) != len(parts):
                raise ValueError(f"cannot unpack {len(value)} value(s) into {len(parts)} names")
            for (_, bind_part), item in zip(parts, value):
                bind_part(env, item)

        return [name for names, _ in parts for name in names], bind

    def compile(self, node: ast.AST) -> Code:
        method: Callable[[ast.AST], Code] | None = getattr(self, f"_{type(node).__name__}", None)
        return method(node) if method else self.fail(f"`{ast.unparse(node)[:60]}` is not part of the language")

    def _data(self, node: ast.expr) -> Code:
        """What is tested or computed with. A function there lacks its call, and would be true and equal to nothing."""
        code, results = self.compile(node), [node]
        for result in results:  # which grows by the alternatives within
            if isinstance(result, ast.BoolOp | ast.IfExp):
                results += result.values if isinstance(result, ast.BoolOp) else [result.body, result.orelse]
            elif isinstance(result, ast.Attribute) and self._members(result.value):
                continue
            elif (name := dotted_name(result)) and name not in self.bound and name not in CONSTANTS:
                self.fail(f"{name!r} is a function, and nothing here binds that name; call it, as in {name}(x)")
        return code

    def _Constant(self, node: ast.Constant) -> Code:
        value = node.value
        return lambda _: value

    def _Name(self, node: ast.Name) -> Code:
        name = node.id
        if name in self.bound:
            return methodcaller("get", name)  # an alternative that was not taken leaves its names None
        if name in CONSTANTS:
            return lambda _: CONSTANTS[name]
        if name not in self.definitions and name not in self.functions:
            hint = suggestion(name, [*self.bound, *CONSTANTS]) or self.definitions.hint(name)
            self.fail(f"the name {name!r} is not bound{hint}")
        return self._as_value(node)

    def _Attribute(self, node: ast.Attribute) -> Code:
        if not (members := self._members(node.value)):
            return self._as_value(node)
        if node.attr not in members:
            self.fail(f"there is no {ast.unparse(node)}; the members are {', '.join(members)}")
        return self._Constant(ast.Constant(members[node.attr].value))

    def _members(self, node: ast.expr) -> Mapping[str, Enum]:
        """Those of the enumeration that it names, if it names one."""
        if isinstance(node, ast.Name) and node.id in ENUMERATIONS and node.id not in self.bound:
            return ENUMERATIONS[node.id].__members__
        return {}

    def _as_value(self, node: ast.expr) -> Code:
        function = self._callee(node, None)
        return lambda env: lambda *arguments, **keywords: function(env, arguments, keywords)

    def _items(self, nodes: list[ast.expr]) -> Code:
        codes = [self.compile(node.value if isinstance(node, ast.Starred) else node) for node in nodes]
        starred = [isinstance(node, ast.Starred) for node in nodes]
        if not any(starred):
            return _applied(lambda *items: items, codes)

        def spread(env: Env) -> tuple[Any, ...]:
            items = tuple([item for code, star in zip(codes, starred) for item in (code(env) if star else [code(env)])])
            env[BUILDER].spend(len(items))
            return items

        return spread

    def _Tuple(self, node: ast.Tuple | ast.List) -> Code:
        return self._items(node.elts)

    _List = _Tuple

    def _keywords(self, pairs: list[tuple[Any, ast.expr]]) -> Code:
        """A later key overrides an earlier one, so `**rest, stride=2` changes one parameter."""
        codes = [(key, self.compile(value)) for key, value in pairs]

        def build(env: Env) -> dict[str, Any]:
            result: dict[str, Any] = {}
            for key, code in codes:
                if key is None:
                    result.update(code(env))
                else:
                    result[key if isinstance(key, str) else key(env)] = code(env)
            return result

        return build

    def _Dict(self, node: ast.Dict) -> Code:
        return self._keywords([(key and self.compile(key), value) for key, value in zip(node.keys, node.values)])

    def _JoinedStr(self, node: ast.JoinedStr) -> Code:
        parts = self._items([part.value if isinstance(part, ast.FormattedValue) else part for part in node.values])

        def join(env: Env) -> str:
            text = "".join(map(str, parts(env)))
            env[BUILDER].spend(len(text))
            return text

        return join

    def _binary(self, op: ast.AST) -> Callable[[Builder, Any, Any], Any]:
        return values.binary(type(op)) or self.fail(f"the operator {type(op).__name__} is not part of the language")

    def _BinOp(self, node: ast.BinOp) -> Code:
        return self._infix(node.op, node.left, node.right)

    def _infix(self, op: ast.AST, *sides: ast.expr) -> Code:
        apply, (left, right) = self._binary(op), map(self._data, sides)
        return lambda env: apply(env[BUILDER], left(env), right(env))

    def _UnaryOp(self, node: ast.UnaryOp) -> Code:
        match node:
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return self._Constant(ast.Constant(-number))
        apply, operand = values.unary(type(node.op)), self._data(node.operand)
        return lambda env: apply(env[BUILDER], operand(env))

    def _Compare(self, node: ast.Compare) -> Code:
        if len(node.ops) == 1:
            return self._infix(node.ops[0], node.left, node.comparators[0])
        first = self._data(node.left)
        steps = list(zip(map(self._binary, node.ops), map(self._data, node.comparators)))

        def compare(env: Env) -> Any:
            left, result = first(env), True
            for apply, code in steps:
                if not result:
                    break
                result = apply(env[BUILDER], left, left := code(env))
            return result

        return compare

    def _BoolOp(self, node: ast.BoolOp) -> Code:
        leading, last = list(map(self._data, node.values[:-1])), self.compile(node.values[-1])
        stop = isinstance(node.op, ast.Or)

        def decide(env: Env) -> Any:
            for code in leading:
                if bool(value := code(env)) is stop:
                    return value
            return last(env)

        return decide

    def _IfExp(self, node: ast.IfExp) -> Code:
        test, then, otherwise = self._data(node.test), self.compile(node.body), self.compile(node.orelse)
        return lambda env: then(env) if test(env) else otherwise(env)

    def _Subscript(self, node: ast.Subscript) -> Code:
        index = self.compile(node.slice)
        if members := self._members(node.value):
            return lambda env: members[index(env).upper()].value
        value = self._data(node.value)
        return lambda env: value(env)[index(env)]

    def _Slice(self, node: ast.Slice) -> Code:
        bounds = node.lower, node.upper, *([node.step] if node.step else [])
        return _applied(slice, [self.compile(part or ast.Constant(None)) for part in bounds])

    def _comprehension(self, element: ast.expr, generators: list[ast.comprehension]) -> Code:
        outer, loops = set(self.bound), []
        for loop in generators:
            loops.append((self.compile(loop.iter), self.target(loop.target)[1], list(map(self._data, loop.ifs))))
        value = self.compile(element)
        self.bound = outer

        def run(env: Env, level: int, results: list[Any]) -> list[Any]:
            source, bind, tests = loops[level]
            items = source(env)
            env[BUILDER].spend(len(items))
            for item in items:
                bind(env, item)
                if tests and not all(test(env) for test in tests):
                    continue
                if level + 1 < len(loops):
                    run(env, level + 1, results)
                else:
                    results.append(value(env))
            return results

        return lambda env: tuple(run(dict(env), 0, []))

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Code:
        return self._comprehension(node.elt, node.generators)

    _GeneratorExp = _ListComp

    def _DictComp(self, node: ast.DictComp) -> Code:
        pairs = self._comprehension(ast.Tuple([node.key, node.value]), node.generators)
        return lambda env: dict(pairs(env))

    def _Call(self, node: ast.Call, outputs: Code | None = None) -> Code:
        called = dotted_name(node.func) or ""
        if called == "known" and len(node.args) == 1:
            return functools.partial(_known, self._data(node.args[0]))
        builtin = None if called in self.bound or called in self.definitions else self.functions.get(called)
        if builtin and not builtin.builds and not node.keywords and ast.Starred not in map(type, node.args):
            return _applied(builtin.run, list(map(self.compile, node.args)))
        arguments, function = self._items(node.args), self._callee(node.func, outputs)
        if not node.keywords:
            return lambda env: function(env, arguments(env), {})
        keywords = self._keywords([(keyword.arg, keyword.value) for keyword in node.keywords])
        if "." in called and (schema := find_schema(resolve_type(called, self.stage, matching=False))):
            for name in (k.arg for k in node.keywords if k.arg and k.arg not in (*schema.defaults, *schema.inputs)):
                if not name.isdigit():
                    self.fail(f"{schema.type} has no parameter {name!r}{suggestion(name, schema.defaults)}")
        return lambda env: function(env, arguments(env), keywords(env))

    def _callee(self, node: ast.expr, outputs: Code | None) -> Callable[[Env, Any, Any], Any]:
        name = dotted_name(node) or self.fail("only functions and operators can be called")
        if name not in self.bound:
            return self._function(name, outputs)
        # A local name wins if it holds a function. `shape(x)` still works beside a list that was captured as `shape`.
        outer = self._function(name, outputs) if name in self.definitions or name in self.functions else None

        def call_local(env: Env, arguments: Any, keywords: Any) -> Any:
            if callable(local := env.get(name)):
                return local(*arguments, **keywords)
            if outer is None:
                raise TypeError(f"{name!r} is called, but holds no function")
            return outer(env, arguments, keywords)

        return call_local

    def _function(self, name: str, outputs: Code | None) -> Callable[[Env, Any, Any], Any]:
        if name in self.definitions:
            defined = self.definitions.find(name, self.where)
            return lambda env, arguments, keywords: defined(env[BUILDER], arguments, keywords)
        if name in self.functions:
            run, builds, _ = self.functions[name]
            if builds:
                return lambda env, arguments, keywords: run(env[BUILDER], *arguments, **keywords)
            return lambda _, arguments, keywords: run(*arguments, **keywords)
        type_ = resolve_type(name, self.stage, matching=False)
        schema = find_schema(type_)
        if self.stage == "raise" and type_.startswith("com.microsoft."):  # onnxruntime's, which onnx does not declare
            schema = schema or Schema(type=type_, defaults={}, variadic=True)
        if schema is None:
            known = SCHEMAS if "." in name else [*self.functions, *self.definitions]
            hint = self.definitions.hint(name) or suggestion(name, known)
            raise self.where.error(f"unknown function or operator {name!r}{hint}")

        def add(env: Env, arguments: Any, keywords: Any) -> Any:
            result = env[BUILDER].add(type_, *schema.arrange(arguments, keywords), outputs(env) if outputs else 1)
            return (result,) if outputs and not isinstance(result, tuple) else result

        return add


def _applied(function: Callable[..., Any], arguments: list[Code]) -> Code:
    """Most calls have one or two arguments, and running rules is mostly calls."""
    match arguments:
        case [a]:
            return lambda env: function(a(env))
        case [a, b]:
            return lambda env: function(a(env), b(env))
    return lambda env: function(*[code(env) for code in arguments])


def _known(claim: Code, env: Env) -> bool:
    """`known(a < b)` is false, rather than declining, where the answer depends on an open size."""
    try:
        return bool(claim(env))
    except Undecided:
        return False
