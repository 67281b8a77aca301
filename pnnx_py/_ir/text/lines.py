"""The lines of pnnx's text form, shared by saved graphs and verbatim patterns."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np

MAGIC = "7767517"
CONSTANT = "pnnx.Attribute"  # the type of a line that holds a constant
DTYPES = {
    short: np.dtype(name)
    for short, name in {
        "f32": "float32", "f64": "float64", "f16": "float16", "i64": "int64", "i32": "int32", "i16": "int16",
        "i8": "int8", "u64": "uint64", "u32": "uint32", "u16": "uint16", "u8": "uint8", "bool": "bool",
    }.items()
}  # fmt: skip
_WORDS = {"None": None, "True": True, "False": False}


class LineError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Line(NamedTuple):
    number: int
    type: str
    name: str
    inputs: list[str]
    outputs: list[str]
    items: dict[str, str]  # each key keeps its sigil: `@weight`, `#shape`, `$input`


def read_lines(numbered: Iterable[tuple[int, str]]) -> tuple[list[Line], list[LineError]]:
    """The operator lines, and warnings about the header's counts."""
    rows = [(number, text.split()) for number, text in numbered if text.strip()]
    if not rows or rows[0][1] != [MAGIC]:
        raise LineError(rows[0][0] if rows else 1, f"expected the magic number {MAGIC}")
    if len(rows) < 2 or len(rows[1][1]) != 2 or not all(map(_is_count, rows[1][1])):
        raise LineError(rows[min(1, len(rows) - 1)][0], "expected the numbers of operators and operands")
    lines = [_read_line(number, words) for number, words in rows[2:]]
    counts = [len(lines), len({name for line in lines for name in line.outputs})]
    wrong = counts != [int(word) for word in rows[1][1]]
    return lines, [LineError(rows[1][0], f"the counts should be {counts[0]} {counts[1]}")] * wrong


def _is_count(word: str) -> bool:
    return re.fullmatch("[0-9]{1,9}", word) is not None


def _read_line(number: int, words: list[str]) -> Line:
    if len(words) < 4 or not all(map(_is_count, words[2:4])):
        raise LineError(number, "expected: type name input_count output_count operands... key=value...")
    middle = 4 + int(words[2])
    end = middle + int(words[3])
    if len(words) < end or any("=" in word for word in words[4:end]):
        raise LineError(number, f"the counts ask for {end - 4} operand names")
    items = {key: value for key, _, value in (word.partition("=") for word in words[end:])}
    if bare := [word for word in words[end:] if "=" not in word and not word.startswith("@")]:
        raise LineError(number, f"expected key=value, found {bare[0]!r}; check the operand counts")
    keys = Counter(word.partition("=")[0] for word in words[end:] if word[0] not in "#$")
    if repeated := [key for key, count in keys.items() if count > 1]:
        raise LineError(number, f"{repeated[0]!r} is given twice")
    return Line(number, words[0], words[1], words[4:middle], words[middle:end], items)


def split_items(text: str) -> list[str]:
    """`a,f(b,c)` is two items."""
    items, depth = list[str](), 0
    for piece in text.split(","):
        items.append(f"{items.pop()},{piece}" if depth else piece)
        depth += piece.count("(") + piece.count("[") - piece.count(")") - piece.count("]")
    return [item for item in items if item]


def read_value(text: str) -> Any:
    if text[:1] in ("(", "[") and text[-1] in ")]":
        return tuple(map(read_scalar, split_items(text[1:-1])))
    return read_scalar(text)


def read_scalar(text: str) -> Any:
    if re.fullmatch(r"[-+]?[0-9]{1,20}", text):
        return int(text)
    if re.fullmatch(r"[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|inf|nan)", text):
        return float(text)
    return _WORDS.get(text, text)


def read_tensor_type(text: str) -> tuple[list[str], np.dtype[Any] | None]:
    """`(1,3,h)f32` gives its dimensions, as text, and its type."""
    found = re.fullmatch(r"\((.*)\)(\w*)", text)
    if not found or (found[2] and found[2] not in DTYPES):
        raise ValueError(f"expected a shape and type such as (1,3,224,224)f32, found {text!r}")
    return split_items(found[1]), DTYPES.get(found[2])


def escape(text: str) -> str:
    """Names from a model become one word that holds no syntax."""
    return quote(text, safe="/:")


unescape = unquote
