"""pnnx's text form of a graph, printed and parsed. Weights travel beside the text, by name."""

import ast
import operator as arithmetic
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._errors import ModelError, PnnxError
from . import reals
from .assumptions import Assumption
from .dims import Sym, maximum, minimum
from .graph import INPUT, OUTPUT, Graph, Operand
from .lines import (
    DTYPES,
    MAGIC,
    Line,
    LineError,
    escape,
    read_lines,
    read_scalar,
    read_tensor_type,
    split_items,
    unescape,
)  # fmt: skip
from .schema import FLOAT, Array, find_schema, functional_type

_CONSTANT, _ABSENT = "pnnx.Attribute", "None"
_SHORT_NAMES = {dtype: short for short, dtype in DTYPES.items()}
_FUNCTIONS: dict[Any, Any] = {
    ast.Add: arithmetic.add, ast.Sub: arithmetic.sub, ast.Mult: arithmetic.mul, ast.FloorDiv: arithmetic.floordiv,
    ast.Div: arithmetic.truediv, "min": minimum, "max": maximum,
}  # fmt: skip


def to_text(graph: Graph, weights: dict[str, Array] | None = None) -> str:
    """Also fills `weights`, if given, with the arrays that the text names."""
    weights = {} if weights is None else weights
    numbers: dict[Operand | None, str] = {None: _ABSENT}
    lines: list[str] = []

    def write(type_: str, inputs: Any, outputs: Any, params: Mapping[str, Any]) -> None:
        name = f"op_{len(lines)}"
        for operand in outputs:
            numbers[operand] = str(len(numbers) - 1)
        words = [numbers[operand] for operand in (*inputs, *outputs)]
        for key, value in params.items():
            if isinstance(value, np.ndarray) and value.dtype != object:
                weights[f"{name}.{key}"] = value
                words.append(f"@{escape(key)}={_tensor_type(value.shape, value.dtype)}")
            else:
                words.append(f"{escape(key)}={_write_value(value)}")
        words += [f"#{numbers[x]}={_tensor_type(x.shape, x.dtype)}" for x in outputs if x.descriptor]
        lines.append(f"{escape(type_):24} {name:8} {len(inputs)} {len(outputs)} {' '.join(words)}")

    for operator in graph:
        for operand in operator.operands:
            if operand not in numbers:
                write(_CONSTANT, [], [operand], {"data": operand.value})
        assumed = (
            {"assumes": tuple(map(tuple, graph.sizes.assumptions))} if not lines and graph.sizes.assumptions else {}
        )
        write(operator.type, operator.inputs, operator.outputs, operator.params | assumed)
    return "\n".join([MAGIC, f"{len(lines)} {len(numbers) - 1}", *lines, ""])


def _tensor_type(shape: Any, dtype: np.dtype[Any]) -> str:
    return f"({','.join(map(str, shape))}){_SHORT_NAMES.get(dtype, dtype.name)}"


def _write_value(value: Any) -> str:
    if isinstance(value, np.ndarray):
        value = tuple(value.flat)
    if isinstance(value, tuple):
        return f"({','.join(map(_write_value, value))})"
    if isinstance(value, Sym):
        return f"{{{value}}}"
    if isinstance(value, str) and read_scalar(value) != value:  # a name such as "1" must read back as text
        return f"%{ord(value[0]):02X}{escape(value[1:])}"
    return str(value) if value is None or isinstance(value, int | float) else escape(str(value))


def from_text(text: str, weights: Mapping[str, Array] | None = None) -> Graph:
    """Descriptors are inferred afresh; only those of the inputs are read."""
    graph = Graph()
    operands: dict[str, Operand | None] = {_ABSENT: None}
    try:
        for line in read_lines(enumerate(text.splitlines(), 1))[0]:
            try:
                operands.update(zip(line.outputs, _read_operator(graph, line, operands, weights or {}), strict=True))
            except (
                PnnxError,
                ValueError,
                TypeError,
                SyntaxError,
                LookupError,
                ArithmeticError,
                RecursionError,
            ) as error:
                raise LineError(line.number, str(error)) from error
    except LineError as error:
        raise ModelError(f"line {error.line}: {error}") from error
    return graph


def _read_operator(graph: Graph, line: Line, operands: Mapping[str, Any], weights: Mapping[str, Array]) -> Any:
    if undefined := [name for name in line.inputs if name not in operands]:
        raise ValueError(f"no earlier line makes the operand {undefined[0]!r}")
    inputs = [operands[name] for name in line.inputs]
    params = {unescape(key): _read_value(graph, text) for key, text in line.items.items() if key[:1] not in "@#$"}
    for key in (key[1:] for key in line.items if key.startswith("@")):
        if f"{line.name}.{key}" not in weights:
            raise ValueError(f"the weight {line.name}.{key} is missing")
        params[key] = weights[f"{line.name}.{key}"]
    type_ = functional_type(unescape(line.type))
    if type_ == OUTPUT:
        for operand in inputs:
            graph.add_output(**{"name": line.name, **params}, operand=operand)
        return []
    if type_ in (INPUT, _CONSTANT):
        dims, dtype = read_tensor_type(line.items.get(f"#{line.outputs[0]}") or line.items.get("@data", ""))
        shape = [f"{line.name}_{axis}" if dim == "?" else _read_size(graph, dim) for axis, dim in enumerate(dims)]
        if type_ == _CONSTANT:
            return [graph.constant(np.reshape(params["data"], shape), dtype)]
        for assumption in params.pop("assumes", ()):
            graph.sizes.assume(Assumption(*assumption))
        return [graph.add_input(**{"name": line.name, **params}, shape=shape, dtype=dtype or FLOAT)]
    schema = find_schema(type_)
    if schema is None or schema.infer is None:
        return graph.link(type_, inputs, [Operand() for _ in line.outputs], params).outputs
    results = graph.add(type_, *inputs, **params)
    return results if isinstance(results, tuple) else [results]


def _read_value(graph: Graph, text: str) -> Any:
    if text[:1] in ("(", "["):
        return tuple(_read_value(graph, item) for item in split_items(text[1:-1]))
    if text.startswith("{"):
        return _read_size(graph, text[1:-1])
    value = read_scalar(text)
    return unescape(value) if isinstance(value, str) else value


def _read_size(graph: Graph, text: str) -> Any:
    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int(number) | float(number)):
                return number
            case ast.Name(name):
                return graph.sizes.open(name)
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, op, right) if type(op) in _FUNCTIONS:
                return _FUNCTIONS[type(op)](value(left), value(right))
            case ast.Call(ast.Name("min" | "max" as name), [left, right]):
                return _FUNCTIONS[name](value(left), value(right))
            case ast.Call(ast.Name(name), operands) if name in reals.FUNCTIONS:
                return reals.float32(name, *map(value, operands))
        raise ValueError(f"{text!r} is not a size")

    return value(ast.parse(text.removeprefix("%"), mode="eval").body)
