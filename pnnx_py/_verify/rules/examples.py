"""Turning a rule's `example` and `reject` clauses into graphs that its match fits."""

import ast
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ..._errors import ShapeError, suggestion
from ..._ir.graph import Graph, Operand, Operator
from ..._ir.schema import FLOAT, Array, as_tuple, find_schema, plain
from ..._language.builtins.registry import Function
from ..._language.expression import BUILDER, Compiler
from ..._language.program import run
from ..._language.source import Clause
from ..._language.syntax import parse
from ..._language.values import Builder, check_allocation
from ..._ncnn.target import target_for
from ..._readers.onnx.graph import function_body, parse_subgraph
from ..._rewrite import pattern as terms
from ..._rewrite.rule import Rule
from ..._sizes.dims import Sym, substitute

_TARGET_KEYS = ("for_device", "for_release", "for_int8", "for_steps")
_OWN_KEYS = ("live", "outputs", "expect", "read_by", "because", "exact", *_TARGET_KEYS)
_MOST_POINTS = 2000


class Tensor(NamedTuple):
    """An array that stands for a constant, or for an input with open sizes."""

    array: Any
    shape: tuple[Any, ...] | None = None  # None for a constant


class Example:
    """One point of a clause's grid, with one choice among the match's alternatives."""

    def __init__(self, rule: Rule, clauses: Sequence[Clause], choices: list[int]) -> None:
        self.rule, self.where, self._clauses = rule, clauses[-1].head, clauses
        self.is_reject = clauses[-1].keyword == "reject"
        self.graph, self.sizes = Graph(), dict[str, int]()
        self.graph.functions = function_body
        self.feeds: list[Array] = []
        self.choices, self.widths = list(choices), list[int]()
        self._random = np.random.default_rng(0)
        self._built: dict[Any, Any] = {}
        self.values = self._evaluate(clauses)
        device, release, int8, steps = map(self.values.get, _TARGET_KEYS)
        self.graph.target = target_for(device, release, fp16=False, int8=bool(int8), steps=bool(steps))
        with self.graph.deriving():
            self.root: Operator = self._operand(rule.pattern.root).producer
            if self.values.get("exact"):
                self.root.exact = True
            for call in rule.pattern.others:
                self._call(call)
            for name in [*(rule.redefined or rule.outputs), *self.values.get("live", ())]:
                for result in as_tuple(self._built.get(name, ())):
                    self.graph.add_output(name, self._observed(result))
        held = {dim for port in self.graph.inputs for dim in port.outputs[0].shape}
        for size in (size for size in map(self.graph.sizes.open, self.sizes) if size not in held):
            self._leaf(self._drawn((size,), np.zeros, np.float32), constant=False)  # ncnn can measure only blobs

    def __str__(self) -> str:
        shown = {name: getattr(value, "array", value) for name, value in (self.rule.constants | self.values).items()}
        return ", ".join(f"{k}={f'array{list(v.shape)}' if isinstance(v, np.ndarray) else v}" for k, v in shown.items())

    def again(self) -> "Example":
        """The same point, in a graph that no rule has touched."""
        return Example(self.rule, self._clauses, self.choices)

    def _observed(self, result: Operand) -> Operand:
        """`read_by` names a core operator, for a rule that asks, or an ONNX one that makes a tensor of a sequence."""
        if "read_by" not in self.values:
            return result
        if "." in self.values["read_by"]:
            return cast(Operand, self.graph.add(self.values["read_by"], result))
        schema: Any = find_schema(f"onnx.{self.values['read_by']}")
        return self.graph.link(schema.type, [result], [Operand()], dict.fromkeys(schema.defaults, 0)).outputs[0]

    def _choose(self, options: Any) -> Any:
        self.widths.append(len(options))
        return options[self.choices[len(self.widths) - 1] if len(self.widths) <= len(self.choices) else 0]

    def _evaluate(self, clauses: Sequence[Clause]) -> dict[str, Any]:
        """Keys are evaluated in order, and each sees those before it. A later clause overrides an earlier one."""
        compiler = Compiler(set(self.rule.constants), self.rule.stage, self.rule.definitions, self.where)
        makers: dict[str, Callable[..., Any]] = {
            "rand": lambda *shape: self._drawn(shape, self._random.standard_normal, FLOAT),
            "uniform": lambda a, b, *shape: self._drawn(shape, lambda s: self._random.uniform(a, b, s), FLOAT),
            "randint": lambda a, b, *shape: self._drawn(shape, lambda s: self._random.integers(a, b, s), np.int64),
            "randbool": lambda *shape: self._drawn(shape, lambda s: self._random.integers(0, 2, s), bool),
            "each": lambda *options: self._choose(options),
            "constant": Tensor,
            "subgraph": parse_subgraph,
            "sequence": lambda *items: list(items),
            "variable": functools.partial(self._leaf, constant=False),
            "open": self._open,
        }
        compiler.functions = compiler.functions | {name: Function(make) for name, make in makers.items()}
        nodes = {key: (clause.head, node) for clause in clauses for key, node in _keys(clause).items()}
        if self.is_reject:
            nodes.pop("expect", None)
        env: dict[Any, Any] = {**self.rule.constants, BUILDER: Builder(self.graph)}
        for key, (compiler.where, node) in nodes.items():
            if key == "live":
                env[key] = [item.id for item in ast.walk(node) if isinstance(item, ast.Name)]
            else:
                env[key] = run([(compiler.where, compiler.compile(node))], env)
            compiler.bound.add(key)
        return {key: env[key] for key in nodes}

    def _open(self, size: int) -> Sym:
        self.sizes[name := f"n{len(self.sizes)}"] = size
        return self.graph.sizes.open(name)

    def _drawn(self, shape: tuple[Any, ...], draw: Callable[[Any], Any], dtype: Any) -> Any:
        sizes = substitute(shape, self.sizes)
        check_allocation(math.prod(sizes))
        array = np.asarray(draw(sizes)).astype(dtype)
        return array if sizes == shape else Tensor(array, shape)

    def _value(self, name: str) -> Any:
        if name not in self.values:
            raise self.where.error(f"the example does not give {name!r}{suggestion(name, self.values)}")
        return self.values[name]

    def _leaf(self, value: Any, constant: bool) -> Any:
        if value is None or isinstance(value, Operand):
            return value
        if isinstance(value, list):
            return self.graph.add("prim.ListConstruct", *[self._leaf(item, False) for item in value])
        tensor = value if isinstance(value, Tensor) else Tensor(value, None if constant else np.shape(value))
        operand = self.graph.constant(np.zeros(0, np.int64) if isinstance(value, tuple) and not value else tensor.array)
        if tensor.shape is None or operand.value is None or operand.value.dtype == object:
            return operand
        self.feeds.append(operand.value)
        return self.graph.add_input(f"in{len(self.feeds)}", tensor.shape, operand.dtype)

    def _operand(self, term: Any) -> Any:
        match term:
            case None:
                return None
            case terms.Number():
                return self.graph.constant(float(term.value))
            case terms.Either():
                return self._operand(self._choose([o for o in term.options if self._can_build(o)] or term.options))
            case terms.Result():
                return self._call(term.call)[term.position]
            case terms.Optional():
                return self._operand(term.inner) if self.values.get(term.inner.name) is not None else None
        if term.name not in self._built:
            if isinstance(term, terms.Named) and term.roots():
                self._built[term.name] = self._operand(term.inner)
            else:
                constant = isinstance(getattr(term, "inner", term), terms.Constant | terms.Known)
                self._built[term.name] = self._leaf(self._value(term.name), constant)
        return self._built[term.name]

    def _can_build(self, term: terms.Term | None) -> bool:
        """A tensor that is given as None rules out the alternatives that need it."""
        match term:
            case terms.Capture():
                return self.values.get(term.name, True) is not None
            case terms.Named():
                return self._can_build(term.inner)
            case terms.Either():
                return any(map(self._can_build, term.options))
            case terms.Result():
                return all(map(self._can_build, term.call.inputs))
        return True

    def _parameter(self, term: Any, default: Any = None) -> Any:
        match term:
            case terms.Literal():
                return term.value
            case terms.Either():
                return self._parameter(self._choose(term.options))
            case terms.Items():
                return tuple(map(self._parameter, term.items))
        return plain(self.values.get(term.name, default))

    def _call(self, call: terms.Call) -> Any:
        if call not in self._built:
            self._built[call] = results = self._add(call)
            self._built |= {name: result for name, result in zip(call.outputs, results) if name != terms.IGNORED}
            self._built[call.more_outputs] = results[len(call.outputs) :]
        return self._built[call]

    def _add(self, call: terms.Call) -> tuple[Operand, ...]:
        inputs = [self._operand(term) for term in call.inputs]
        inputs += [self._leaf(value, False) for value in self.values.get(call.more_inputs or "", ())]
        defaults = call.schema.defaults if call.schema else {}
        params = {name: self._parameter(term, defaults.get(name)) for name, term in call.params.items()}
        if call.rest:
            extra = self.values.keys() - self.rule.pattern.names() - set(_OWN_KEYS)
            params |= {key: plain(self.values[key]) for key in extra if key in defaults or not call.schema}
            params |= self.values.get(call.rest, {})
        if call.schema and call.schema.infer:
            try:
                return as_tuple(self.graph.add(call.type, *inputs, **params))
            except (ShapeError, TypeError) as error:
                raise self.where.error(f"the example does not fit {call.type}: {error}") from error
        outputs = [Operand() for _ in range(self.values.get("outputs", max(len(call.outputs), 1)))]
        return self.graph.link(call.type, self.graph.as_operands(inputs), outputs, defaults | params).outputs


def _keys(clause: Clause) -> dict[str, ast.expr]:
    match parse(clause.head, f"_({clause.joined.text})"):
        case ast.Expr(ast.Call(ast.Name(), [], keywords)):
            return {name: node for keyword in keywords for name, node in _named(clause, keyword)}
    raise clause.head.error("expected `name=value, ...`")


def _named(clause: Clause, keyword: ast.keyword) -> list[tuple[str, ast.expr]]:
    """pnnx's names, such as `0` and `op_0.weight`, are no identifiers, and come as `**{"0": value}`."""
    match keyword:
        case ast.keyword(str(name), node):
            return [(name, node)]
        case ast.keyword(None, ast.Dict(keys, nodes)) if all(isinstance(key, ast.Constant) for key in keys):
            return [(str(ast.literal_eval(key)), node) for key, node in zip(keys, nodes) if key]
    raise clause.head.error("expected `name=value, ...`")


def examples_of(rule: Rule) -> Iterator[Example]:
    for clause in _clauses(rule, "example"):
        yield from itertools.islice(_grid(rule, clause), _MOST_POINTS)


def rejects_of(rule: Rule) -> Iterator[Example]:
    """Each changes the first point of the first example."""
    first = _clauses(rule, "example")[:1]
    return (Example(rule, [*first, clause], []) for clause in _clauses(rule, "reject") if _is_for(rule, clause))


def _is_for(rule: Rule, reject: Clause) -> bool:
    """A reject that gives a value to one of the family's names is only for the members that have that value."""
    literals = {name: node.value for name, node in _keys(reject).items() if isinstance(node, ast.Constant)}
    return all(literals.get(name, value) == value for name, value in rule.constants.items())


def _clauses(rule: Rule, keyword: str) -> list[Clause]:
    return [clause for clause in rule.source.clauses if clause.keyword == keyword]


def _grid(rule: Rule, clause: Clause) -> Iterator[Example]:
    """Counts through every `each` and every alternative, like an odometer."""
    choices: list[int] = []
    while True:
        yield (example := Example(rule, [clause], choices))
        choices = (choices + [0] * len(example.widths))[: len(example.widths)]
        while choices and choices[-1] + 1 == example.widths[len(choices) - 1]:
            choices.pop()
        if not choices:
            return
        choices[-1] += 1
