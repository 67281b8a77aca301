"""pnnx's text form of a graph, printed and parsed. Weights travel beside the text, by name."""

import ast
import contextlib
import operator as arithmetic
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ... import _limits
from ..._errors import LimitError, ModelError, PnnxError
from ..._sizes import reals
from ..._sizes.assumptions import Assumption
from ..._sizes.dims import DataSize, Dim, Sym, maximum, minimum
from ..fold import computing_dtype
from ..graph import INPUT, OUTPUT, Graph, Operand, Operator, Stage
from ..respell import respell
from ..schema import FLOAT, Array, Params, as_tuple, find_schema, functional_type
from .lines import (
    CONSTANT,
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
)

ASSUME = "pnnx.Assume"
SIZE = "pnnx.Size"  # declares a size from data, which an output with `defines` then defines
FORMAT, _VERSION = "pnnx.Format", 1  # the line that says that the operators are the core's, not pnnx's
_ABSENT = "None"
# Other readers of the format cut a shape at its commas and its first closing bracket.
_AS_ONE_SIZE, _AS_FORMULA = str.maketrans("(),", "{};"), str.maketrans("{};", "(),")
_RELATIONS = {"equals": "==", "at_least": ">="}
_SHORT_NAMES = {dtype: short for short, dtype in DTYPES.items()}
_FUNCTIONS: dict[Any, Any] = {
    ast.Add: arithmetic.add, ast.Sub: arithmetic.sub, ast.Mult: arithmetic.mul, ast.FloorDiv: arithmetic.floordiv,
    ast.Div: lambda a, b: a * Fraction(1) / b, "min": minimum, "max": maximum,
}  # fmt: skip


class Form(NamedTuple):
    """How an operator is written. Its `words` go into the line as they are."""

    type: str
    inputs: Sequence[Operand | None]
    params: Mapping[str, Any]
    words: Sequence[str] = ()


def to_text(graph: Graph, weights: dict[str, Array] | None = None) -> str:
    """Also fills `weights`, if given, with the arrays that the text names."""
    return spelled(graph, {} if weights is None else weights, as_it_is)


def as_it_is(operator: Operator) -> Form:
    return Form(operator.type, operator.inputs, operator.params)


def spelled(graph: Graph, weights: dict[str, Array], form_of: Callable[[Operator], Form]) -> str:
    numbers: dict[Operand | None, str] = {None: _ABSENT}
    lines: list[str] = []

    def write(type_: str, inputs: Any, outputs: Any, params: Mapping[str, Any], more: Sequence[str] = ()) -> None:
        name = f"op_{len(lines)}"
        for operand in outputs:
            numbers[operand] = str(len(numbers) - 1)
        words = [numbers[operand] for operand in (*inputs, *outputs)] + list(more)
        shapes = {x: x.shape for x in outputs if x.descriptor}
        if type_ == INPUT and "declared_shape" in params and graph.stage < Stage.LAID_OUT:  # it is respelled again
            shapes[outputs[0]], params = params["declared_shape"], _without(params, "declared_shape")
        if type_ in (INPUT, CONSTANT) and shapes.get(outputs[0]) == ():  # pnnx and Netron have no shape `()`
            params = {**params, "dtype": _short_name(outputs[0].dtype)}
        for key, value in params.items():
            if isinstance(value, np.ndarray) and value.dtype != object:
                weights[f"{name}.{key}"] = value
                words.append(f"@{escape(key)}={_tensor_type(value.shape, value.dtype)}")
            else:
                words.append(f"{escape(key)}={_write_value(value)}")
        words += [f"#{numbers[x]}={_tensor_type(shape, x.dtype)}" for x, shape in shapes.items() if shape]
        lines.append(f"{escape(type_):24} {name:8} {len(inputs)} {len(outputs)} {' '.join(words)}")

    write(FORMAT, [], [], {"version": _VERSION})
    for port in graph.inputs:
        write(INPUT, [], port.outputs, port.params)
    for size in (size for size in graph.sizes.symbols.values() if isinstance(size, DataSize)):
        write(SIZE, [], [], dict(zip(("name", "least", "most", "source"), (size.text, *size.natural, size.source))))
    for left, relation, right in graph.sizes.assumptions:
        word = next(word for word, sign in _RELATIONS.items() if sign == relation)
        write(ASSUME, [], [], {"left": left, "relation": word, "right": right})
    for operator in (operator for operator in graph if operator.type != INPUT):
        form = form_of(operator)
        for operand in form.inputs:
            if operand and operand not in numbers and operand.value is not None:
                write(CONSTANT, [], [operand], {"data": operand.value if operand.rank else operand.value.item()})
        write(form.type, form.inputs, operator.outputs, form.params, form.words)
    return "\n".join([MAGIC, f"{len(lines)} {len(numbers) - 1}", *lines, ""])


def _tensor_type(shape: Any, dtype: np.dtype[Any]) -> str:
    sizes = (f"%{size}".translate(_AS_ONE_SIZE) if isinstance(size, Sym) else str(size) for size in shape)
    return f"({','.join(sizes)}){_short_name(dtype)}"


def _short_name(dtype: np.dtype[Any]) -> str:
    return _SHORT_NAMES.get(dtype, dtype.name)


def _without(params: Mapping[str, Any], name: str) -> Params:
    return {key: value for key, value in params.items() if key != name}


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
    return TextReader(weights or {}).read(lines_of(text))


def lines_of(text: str) -> list[Line]:
    try:
        return read_lines(enumerate(text.split("\n"), 1))[0]
    except LineError as error:
        raise ModelError(f"line {error.line}: {error}") from error


def stated_type(line: Line) -> str:
    """The shape and type of an input or a constant, as text; empty if the line has none."""
    scalar = f"(){line.items['dtype']}" if "dtype" in line.items else ""
    return line.items.get(f"#{line.outputs[0]}", scalar)


@contextlib.contextmanager
def reading(line: Line) -> Iterator[None]:
    """Whatever goes wrong inside is a mistake in that line."""
    try:
        _limits.check(max(map(len, line.items.values()), default=0), _limits.TEXT_VALUE, "characters in a value")
        yield
    except (PnnxError, ValueError, TypeError, SyntaxError, LookupError, ArithmeticError, RecursionError) as error:
        kind = LimitError if isinstance(error, LimitError) else ModelError
        raise kind(f"line {line.number}: {str(error)[:500]}") from error


class TextReader:
    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.graph, self.weights = Graph(), weights
        self.operands: dict[str, Any] = {_ABSENT: None}
        self.data_sizes: dict[str, Sym] = {}

    def read(self, lines: Iterable[Line]) -> Graph:
        for line in lines:
            with reading(line):
                if undefined := [name for name in line.inputs if name not in self.operands]:
                    raise ValueError(f"no earlier line makes the operand {undefined[0]!r}")
                results = self.results(line, [self.operands[name] for name in line.inputs])
                if len(results) != len(line.outputs):
                    raise ValueError(f"{line.type} has {len(results)} output(s), not {len(line.outputs)}")
                for name, result in zip(line.outputs, results):
                    if name in self.operands:
                        raise ValueError(f"the operand {name!r} is made twice")
                    self.operands[name] = result
        return self.graph

    def results(self, line: Line, inputs: list[Any]) -> Sequence[Any]:
        graph, params = self.graph, self.params(line)
        type_ = functional_type(unescape(line.type))
        if type_ == FORMAT:
            if params != {"version": _VERSION}:
                raise ValueError(f"this pnnx-py reads only version={_VERSION} of the format; upgrade it")
            return []
        if type_ == ASSUME:
            claim = Assumption(params["left"], _RELATIONS[params["relation"]], params["right"])
            if not claim.symbols and not claim.holds({}):
                left, right = (line.items[side].strip("{}") for side in ("left", "right"))
                raise ValueError(f"the graph needs {left} {claim.relation} {right}, which the input shapes break")
            graph.sizes.assume(claim)
            respell(graph)
            return []
        if type_ == SIZE:
            least, most = arithmetic.index(params["least"]), arithmetic.index(params["most"])
            if not 0 <= least <= most <= _limits.DATA_SIZE or params["name"] in graph.sizes.symbols:
                raise ValueError(f"a size needs a new name, and bounds from 0 to {_limits.DATA_SIZE}")
            self.data_sizes[params["name"]] = graph.sizes.of_data(least, most, params.get("source", ""), params["name"])
            return []
        if type_ == OUTPUT and "defines" in params:
            graph.add_measure(self.data_sizes[params["defines"]], *inputs)
            return []
        if type_ == OUTPUT:
            for operand in inputs:
                graph.add_output(**{"name": line.name, **params}, operand=operand)
            if "mat_axes" in params:
                graph.stage = Stage.LAID_OUT
            return []
        if type_ == CONSTANT and isinstance(params.get("data"), np.ndarray):
            return [graph.constant(params["data"])]
        if type_ in (INPUT, CONSTANT):
            dims, dtype = read_tensor_type(stated_type(line))
            shape = [f"{line.name}_{axis}" if dim == "?" else self.size(dim) for axis, dim in enumerate(dims)]
            if type_ == CONSTANT:
                return [graph.constant(np.reshape(params["data"], shape), dtype and computing_dtype(dtype))]
            return [graph.add_input(**{"name": line.name, **params, "dtype": dtype or FLOAT}, shape=shape)]
        schema = find_schema(type_)
        if schema is None or schema.infer is None:
            return graph.link(type_, inputs, [Operand() for _ in line.outputs], params).outputs
        return as_tuple(graph.add(type_, *inputs, **params))

    def params(self, line: Line) -> Params:
        """With the weights. Where `bias=True` stands beside `@bias`, this has the weight."""
        params = {unescape(key): self.value(text) for key, text in line.items.items() if key[:1] not in "@#$"}
        return params | {key[1:]: self.weight(line, key[1:]) for key in line.items if key.startswith("@")}

    def weight(self, line: Line, key: str) -> Array:
        if f"{line.name}.{key}" not in self.weights:
            raise ValueError(f"the weight {line.name}.{key} is missing")
        return self.weights[f"{line.name}.{key}"]

    def value(self, text: str, depth: int = 0) -> Any:
        _limits.check(depth, _limits.NESTING, "nested lists")
        if text[:1] + text[-1:] in ("()", "[]"):
            return tuple(self.value(item, depth + 1) for item in split_items(text[1:-1]))
        if text[:1] + text[-1:] == "{}":
            return self.size(text[1:-1])
        value = read_scalar(text)
        return unescape(value) if isinstance(value, str) else value

    def open_size(self, name: str) -> Dim:
        return self.graph.sizes.open(name)

    def size(self, text: str) -> Any:
        def value(node: ast.expr) -> Any:
            match node:
                case ast.Constant(int(number) | float(number)):
                    return number
                case ast.Name(name):
                    return self.data_sizes[name] if name in self.data_sizes else self.open_size(name)
                case ast.UnaryOp(ast.USub(), operand):
                    return -value(operand)
                case ast.BinOp(left, op, right) if type(op) in _FUNCTIONS:
                    result = _FUNCTIONS[type(op)](value(left), value(right))
                    _limits.check(len(getattr(result, "terms", ())), _limits.EXPRESSION_DEPTH, "terms in a size")
                    return result
                case ast.Call(ast.Name("min" | "max" as name), [left, right]):
                    return _FUNCTIONS[name](value(left), value(right))
                case ast.Call(ast.Name(name), operands) if name in reals.FUNCTIONS:
                    return reals.float32(name, *map(value, operands))
            raise ValueError(f"{text!r} is not a size")

        _limits.check(len(text), _limits.SIZE_CHARACTERS, "characters in a size")
        size = value(ast.parse(text.removeprefix("%").translate(_AS_FORMULA), mode="eval").body)
        if isinstance(size, Fraction):
            return int(size) if size.denominator == 1 else float(size)
        return size
