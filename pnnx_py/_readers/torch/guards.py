"""torch.export follows one path through a model's code, and its guards tell at which sizes that is the right one."""

import ast
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

from ..._errors import OptionError, ShapeError
from ..._ir.graph import Graph
from ..._sizes.assumptions import Assumption
from ..._sizes.dims import Shape, maximum, minimum

_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod, ast.Div: lambda a, b: a * Fraction(1) / b, "min": minimum, "max": maximum,
    "math.floor": math.floor, "math.ceil": math.ceil, "math.trunc": math.trunc, "torch.sym_float": lambda x: x,
    "torch.sym_min": minimum, "torch.sym_max": maximum, "float": lambda x: x,
}  # fmt: skip
_RELATIONS: dict[Any, Callable[..., Assumption]] = {
    ast.Eq: lambda a, b: Assumption(a, "==", b),
    ast.NotEq: lambda a, b: Assumption(maximum(a - b, b - a), ">=", 1),
    ast.GtE: lambda a, b: Assumption(a, ">=", b),
    ast.Gt: lambda a, b: Assumption(a, ">=", b + 1),
    ast.LtE: lambda a, b: Assumption(b, ">=", a),
    ast.Lt: lambda a, b: Assumption(b, ">=", a + 1),
}


def assume_guards(graph: Graph, guards: Sequence[str], names: Sequence[str]) -> None:
    """`names` are those of the whole model's inputs, of which a part may have only some."""
    shapes = {port.params["name"]: port.outputs[0].shape for port in graph.inputs}
    for guard in guards:
        shown = guard
        for n, name in enumerate(names):
            shown = shown.replace(f"sizes[{n}]", f"{name}.shape")
        try:
            for assumption in _assumptions(guard, [shapes.get(name, ()) for name in names]):
                graph.sizes.assume(assumption)
        except ShapeError as error:
            raise OptionError(f"the model was exported for {shown}; export it for the sizes that you need") from error
        except (ValueError, LookupError, TypeError, SyntaxError):
            graph.notes.append(f"the export is right only where {shown}, which nothing checks")


def guards_hold(guards: Sequence[str], shapes: Sequence[Shape]) -> bool:
    try:
        return all(assumption.holds({}) for guard in guards for assumption in _assumptions(guard, shapes))
    except (ValueError, LookupError, TypeError, SyntaxError, ZeroDivisionError):
        return False


def _assumptions(guard: str, shapes: Sequence[Shape]) -> Iterator[Assumption]:
    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int(number) | float(number)):
                return number if isinstance(number, int) else Fraction(number)
            case ast.Subscript(ast.Subscript(ast.Name("sizes"), ast.Constant(int(n))), ast.Constant(int(axis))):
                return shapes[n][axis]
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, op, right):
                return _FUNCTIONS[type(op)](value(left), value(right))
            case ast.Call(function, operands):
                return _FUNCTIONS[ast.unparse(function)](*map(value, operands))
        raise ValueError(guard)

    match ast.parse(guard, mode="eval").body:
        case ast.BoolOp(ast.And(), parts):
            for part in parts:
                yield from _assumptions(ast.unparse(part), shapes)
        case ast.Compare(left, [ast.NotEq()], [ast.Constant(1)]) if not isinstance(getattr(left, "op", 0), ast.Mod):
            pass  # torch asks this of every size, to choose strides
        case ast.Compare(left, [relation], [right]):
            yield _RELATIONS[type(relation)](value(left), value(right))
        case _:
            raise ValueError(guard)
