"""Reading a `.pnnx.param`: pnnx's own, or a graph of core operators that pnnx-py saved.

Both have operators named after PyTorch's, but pnnx's take other parameters. They get the prefix `pt.`, and the rules
in `patterns/pnnx` raise them. After a `pnnx.Format` line a core type means the core operator, and others pnnx's.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ... import _limits
from ..._errors import ModelError, OptionError
from ..._ir.fold import computing_dtype
from ..._ir.graph import INPUT, OUTPUT, Graph, Operand, Origin
from ..._ir.schema import FLOAT, Array, Params
from ..._ir.text.graphs import ASSUME, FORMAT, TextReader, lines_of, reading, stated_type
from ..._ir.text.lines import CONSTANT, Line, read_tensor_type, split_items, unescape
from ..._sizes.dims import LARGEST_SIZE, Dim
from ..input_shapes import InputShapes, settled_shapes
from .archive import Archive
from .call import arranged
from .expression import expand

# The lines that are no operators, with the keys that they may have. The choices of a conversion are not read back.
_PLUMBING = {
    FORMAT: {"version"},
    ASSUME: {"left", "relation", "right"},
    INPUT: {"name", "dtype", "blob", "channels_first"},
    OUTPUT: {"name", "blob", "channels_first", "defines"},
    "pnnx.Size": {"name", "least", "most", "source"},
    CONSTANT: {"data", "@data", "dtype"},
    "pnnx.Expression": {"expr"},
    "pnnx.SliceIndexes": {"indexes"},
    "prim::Constant": {"value"},
    "prim::TupleConstruct": set(),
    "prim::ListConstruct": set(),
}
_UNPACKING = ("prim::TupleUnpack", "prim::ListUnpack")


def read_pnnx(path: Path, input_shapes: InputShapes) -> Graph:
    try:
        lines = lines_of(_text_of(path))
        if any(line.type == "Input" or line.type.startswith("ncnn.") for line in lines):
            raise ModelError("it holds ncnn layers, so it has been converted already")
        reader = _Reader(Archive(path.with_suffix(".bin")), is_core=any(line.type == FORMAT for line in lines))
        reader.add_inputs([line for line in lines if line.type == INPUT], input_shapes)
        graph = reader.read(line for line in lines if line.type != INPUT)
        if not graph.outputs:
            raise ModelError(f"line {lines[-1].number if lines else 2}: the file ends without a {OUTPUT}")
    except ModelError as error:
        raise type(error)(f"{path}: {error}") from error
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    graph.prune()
    return graph


def _text_of(path: Path) -> str:
    _limits.check(path.stat().st_size, _limits.TEXT_FILE_BYTES, "bytes in the file")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ModelError(f"line {line}: this is not UTF-8; save the file as UTF-8") from error


class _Reader(TextReader):
    """An operand's name may also stand for a plain value, or for a tuple of values and operands."""

    def __init__(self, archive: Archive, *, is_core: bool) -> None:
        super().__init__({})
        self.archive, self.is_core = archive, is_core
        self.sizes: dict[str, int | str] = {}  # what each open size of the file has become
        self.stated: dict[str, tuple[str, Line]] = {}

    def add_inputs(self, lines: list[Line], given: InputShapes) -> None:
        declared: dict[str, list[int | str] | None] = {}
        dtypes: list[Any] = []
        for line in lines:
            with reading(line):
                _check_keys(line)
                name, stated = _port_name(line), stated_type(line) if len(line.outputs) == 1 else None
                if stated is None or line.inputs or name in declared or line.outputs[0] in self.operands:
                    raise ValueError("an input has a name of its own, and makes one new operand")
                sizes, dtype = read_tensor_type(stated.replace(")bf16", ")f32") or "()")
                declared[name] = [_declared_size(s, f"in{len(dtypes)}_{a}") for a, s in enumerate(sizes)]
                declared[name] = declared[name] if stated else None
                dtypes.append(computing_dtype(dtype or FLOAT))
                self.operands[line.outputs[0]] = None
        shapes = settled_shapes(self.graph, declared, given, single_batch=False)
        for line, (name, shape), dtype in zip(lines, shapes.items(), dtypes):
            for old, new in zip(declared[name] or (), shape):
                if isinstance(old, str) and self.sizes.setdefault(old, new) != new:
                    raise OptionError(f"{old} is one size in the file, so it cannot be {self.sizes[old]} and {new}")
            self.operands[line.outputs[0]] = self.graph.add_input(name, shape, dtype)

    def open_size(self, name: str) -> Dim:
        if name not in self.sizes:
            raise ValueError(f"no input has the open size {name}")
        size = self.sizes[name]
        return self.graph.sizes.open(size) if isinstance(size, str) else size

    def weight(self, line: Line, key: str) -> Array:
        return self.archive.weight(f"{line.name}.{key}", line.items[f"@{key}"])

    def results(self, line: Line, inputs: list[Any]) -> Sequence[Any]:
        _check_keys(line)
        origin = _origin_of(line)

        def call(type_: str, *arguments: Any) -> Operand:
            return self._link(origin, *arranged(type_, arguments, {}, {}), [""])[0]

        match line.type:
            case "pnnx.Format" | "pnnx.Size" | "pnnx.Assume" | "pnnx.Attribute":
                return super().results(line, inputs)
            case "pnnx.Output" if "defines" in line.items:
                return super().results(line, inputs)
            case "pnnx.Output":
                return self._add_outputs(line, inputs)
            case "pnnx.Expression":
                whole = re.search(r"\)[iu]\d+$", stated_type(line)) is not None
                return [expand(line.items["expr"], inputs, call, whole=whole)]
            case "pnnx.SliceIndexes":
                return [expand(f"[{line.items['indexes'][1:-1]}]", inputs, call, whole=True)]
            case "prim::Constant":
                return [self.value(line.items.get("value", "None"))]
            case "prim::TupleConstruct" | "prim::ListConstruct":
                _limits.check(len(list(_leaves(inputs))), _limits.TEXT_VALUE, "items in a list")
                return [tuple(inputs)]
            case type_ if type_ in _UNPACKING and len(inputs) == 1 and isinstance(inputs[0], tuple):
                return inputs[0]
        return self._add_operator(line, origin, inputs)

    def _add_operator(self, line: Line, origin: Origin, inputs: list[Any]) -> Sequence[Operand]:
        params, unnamed = self.params(line), list(zip(line.inputs, inputs))
        flags = {key: self.value(text) for key, text in line.items.items() if f"@{key}" in line.items}
        for key, name in ((key[1:], name) for key, name in line.items.items() if key.startswith("$")):
            position = next((n for n, (other, _) in enumerate(unnamed) if other == name), None)
            if position is None or key in params:
                raise ValueError(f"${key}={name} must name one more input of the operator")
            params[key] = unnamed.pop(position)[1]
        found = arranged(origin.type, [value for _, value in unnamed], params, flags, prefer_core=self.is_core)
        if not self.is_core:  # a saved graph is meant to be edited, after which its shapes are out of date
            self.stated |= {name: (line.items[f"#{name}"], line) for name in line.outputs if f"#{name}" in line.items}
        return self._link(origin, *found, line.outputs)

    def _link(
        self, origin: Origin, type_: str, inputs: Sequence[Any], params: Params, names: Sequence[str]
    ) -> Sequence[Operand]:
        operator = self.graph.link(type_, self.graph.as_operands(inputs), [Operand(name=n) for n in names], params)
        operator.origins = (origin,)
        return operator.outputs

    def _add_outputs(self, line: Line, inputs: list[Any]) -> Sequence[Operand]:
        for value in _leaves(inputs):
            if not isinstance(value, Operand):
                raise ValueError(f"an output must be a tensor, not {value!r}")
            name = _port_name(line) if "name" in line.items else f"out{len(self.graph.outputs)}"
            if value.name in self.stated:
                text, maker = self.stated[value.name]
                shape = tuple(int(s) if s.isdecimal() else None for s in split_items(text[1:].partition(")")[0]))
                value = self._link(_origin_of(maker), *arranged("pnnx.Stated", [value, shape], {}, {}), [value.name])[0]
            self.graph.add_output(name, value)
        return []


def _check_keys(line: Line) -> None:
    for key in line.items if line.type in _PLUMBING else ():
        if key[:1] not in ("#", "$") and key not in _PLUMBING[line.type]:
            raise ValueError(f"{line.type} has no parameter {key!r}")


def _origin_of(line: Line) -> Origin:
    return Origin(unescape(line.type), f"{line.name} (line {line.number})")


def _port_name(line: Line) -> str:
    return unescape(line.items.get("name", line.name))


def _declared_size(text: str, anonymous: str) -> int | str:
    name = anonymous if text == "?" else text.removeprefix("%")
    if not (name.isidentifier() or (text.isdecimal() and 0 < int(text) <= LARGEST_SIZE)):
        raise ValueError(f"the size of an input is ?, %name or a number from 1 to {LARGEST_SIZE:,}, not {text!r}")
    return int(text) if text.isdecimal() else name


def _leaves(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        yield from _leaves(value) if isinstance(value, tuple) else [value]
