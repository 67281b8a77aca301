"""What the language's operators mean. On a tensor of the graph they add an operator; otherwise they compute."""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _limits
from .._ir.graph import Graph, Operand
from .._sizes.dims import Sym

Env = dict[Any, Any]  # values by name, matched operators by their Call, and in a rule's body its builder

INFIX: dict[type, str] = {
    ast.Add: "torch.add", ast.Sub: "torch.sub", ast.Mult: "torch.mul", ast.Div: "torch.div", ast.Pow: "torch.pow",
    ast.Mod: "torch.remainder", ast.MatMult: "torch.matmul", ast.BitAnd: "torch.logical_and",
    ast.BitOr: "torch.logical_or", ast.Gt: "torch.gt", ast.GtE: "torch.ge",
}  # fmt: skip
PREFIX: dict[type, str] = {ast.USub: "torch.neg", ast.Invert: "torch.logical_not"}
_ON_VALUES: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow, ast.MatMult: operator.matmul,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert, ast.Not: operator.not_,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.is_, ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items, ast.NotIn: lambda item, items: item not in items,
}  # fmt: skip
_MIRRORED = {ast.Lt: ast.Gt, ast.LtE: ast.GtE}


class Builder:
    """Where a rule's new operators go. Also holds the budget of one attempt."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.steps = self.depth = 0

    def add(self, type_: str, inputs: Sequence[Any], params: dict[str, Any], outputs: int = 1) -> Any:
        return self.graph.add(type_, *inputs, **params)

    def inline(self, body: Graph, inputs: Sequence[Any]) -> tuple[Operand, ...]:
        raise TypeError("subgraphs can be inlined only while raising")

    def spend(self, steps: int) -> None:
        self.steps += steps
        _limits.check(self.steps, _limits.EXPRESSION_STEPS, "steps in one rule")


def check_allocation(elements: int) -> None:
    _limits.check(4 * elements, _limits.CONSTANT_BYTES, "bytes in a computed constant")


def binary(kind: type) -> Callable[[Builder, Any, Any], Any] | None:
    if kind in _MIRRORED:
        mirrored: Any = binary(_MIRRORED[kind])
        return lambda builder, a, b: mirrored(builder, b, a)
    if kind not in _ON_VALUES:
        return None
    compute = _ON_VALUES[kind]
    type_, params = ("torch.div", {"rounding_mode": "floor"}) if kind is ast.FloorDiv else (INFIX.get(kind), {})
    if type_ is None:
        return lambda _, a, b: compute(a, b)

    def apply(builder: Builder, a: Any, b: Any) -> Any:
        if type(a) is Operand or type(b) is Operand:
            return builder.add(type_, (a, b), params)
        if type(a) is not int or type(b) is not int or kind in (ast.Mult, ast.Pow):
            _check_growth(builder, kind, a, b)
        return compute(a, b)

    return apply


def _check_growth(builder: Builder, kind: type, a: Any, b: Any) -> None:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        shape = a.shape[:-1] + b.shape[-1:] if kind is ast.MatMult else np.broadcast_shapes(a.shape, b.shape)
        if math.prod(shape) > max(a.size, b.size):
            size = math.prod(shape) * max(a.itemsize, b.itemsize)
            _limits.check(size, _limits.WORKING_BYTES, "bytes in an array that a rule computes")
    elif isinstance(a, int) and isinstance(b, int):
        bits = a.bit_length() * b if kind is ast.Pow else a.bit_length() + b.bit_length()
        _limits.check(bits, _limits.NUMBER_BITS, "bits in a number")
    elif isinstance(a, str) and kind is ast.Mod:
        raise TypeError("use an f-string to format text")
    elif isinstance(a, tuple | str) or isinstance(b, tuple | str):
        items, other = (a, b) if isinstance(a, tuple | str) else (b, a)
        repeated = kind is ast.Mult and not isinstance(other, np.ndarray | Sym)
        builder.spend(len(items) * max(operator.index(other), 0) if repeated else len(items))


def unary(kind: type) -> Callable[[Builder, Any], Any]:
    compute, type_ = _ON_VALUES[kind], PREFIX.get(kind)
    return lambda builder, a: builder.add(type_, (a,), {}) if type_ and type(a) is Operand else compute(a)
