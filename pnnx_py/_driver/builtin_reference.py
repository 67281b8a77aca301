"""The reference of what rules can call, generated from signatures, docstrings and schemas."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._ir.enumerations import ENUMERATIONS
from .._ir.schema import REQUIRED, SCHEMAS, Schema
from .._language.builtins.registry import CONSTANTS, FUNCTIONS, Entry, Function
from .._language.definitions import Definition
from .._rewrite.library import builtin_definitions

_INTRODUCTION = """# Built-ins

What a [rule](patterns.md) can call. `pnnx-py patterns builtins` generates this page.

A *tensor* is an operand of the graph, and an *array* is known during conversion. A *size* is an integer, or a formula
in open sizes. `known(a < b)` is false where the answer depends on an open size; the bare comparison declines the rule.
"""
_FIRST_TOPICS = ("tensors", "lists", "numbers", "arrays", "sizes", "conditions", "ranges")
_CORE_PREFIXES = ("F.", "torch.", "Tensor.")


def builtin_reference() -> str:
    """The page, as Markdown."""
    constants = f"The constants are {_listed(CONSTANTS)}."
    return "\n".join([_INTRODUCTION, constants, *_functions(), *_definitions(), *_operators(), *_enumerations()])


def _functions() -> Iterator[str]:
    topics: dict[str, list[Entry]] = defaultdict(list)
    for name, function in sorted(FUNCTIONS.items()):
        entry = function.entry or _entry(name, function)
        topics[entry.topic].append(entry)
    for topic in sorted(topics, key=_place):
        title, _, text = _paragraph(sys.modules[topic].__doc__).partition(": ")
        yield from _section(title, text[:1].upper() + text[1:], "Function", "Gives or does")
        yield from (_row(entry.signature, entry.summary) for entry in topics[topic])


def _place(topic: str) -> tuple[int, bool, str]:
    name = topic.rpartition(".")[2]
    return (*_FIRST_TOPICS, name).index(name), name == "retired", name


def _entry(name: str, function: Function) -> Entry:
    parameters = list(inspect.signature(function.run).parameters.values())[function.builds :]
    signature = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    return Entry(function.run.__module__, f"{name}{signature}", _paragraph(function.run.__doc__))


def _definitions() -> Iterator[str]:
    text = "These are written in the language. The others in `patterns/lib` are visible too, but may change."
    yield from _section("Defines", text, "Define", "Gives")
    for name, [definition, *_] in sorted(builtin_definitions().shared.items()):
        if Path(definition.source.head.file).stem == "common" or name == "pick":
            yield _row(definition.parts[0], _comment_above(definition))


def _comment_above(definition: Definition) -> str:
    head = definition.source.head
    lines, comment = Path(head.file).read_text("utf-8").splitlines()[: head.line - 1], list[str]()
    while lines and lines[-1].startswith("#"):
        comment.insert(0, lines.pop().lstrip("# "))
    return " ".join(comment)


def _operators() -> Iterator[str]:
    text = (
        "Calling one adds it to the graph. They have PyTorch's meanings, and are declared in "
        "[`pnnx_py/_ops`](../pnnx_py/_ops). The `ncnn.*` layers are in "
        "[`pnnx_py/_ncnn/layers`](../pnnx_py/_ncnn/layers)."
    )
    yield from _section("Core operators", text, "Operator and inputs", "Parameters")
    for type_, schema in sorted(SCHEMAS.items()):
        if type_.startswith(_CORE_PREFIXES):
            parameters = (name if value is REQUIRED else f"{name}={value!r}" for name, value in schema.defaults.items())
            yield _row(f"{type_}({', '.join(_inputs(schema))})", _listed(parameters))


def _inputs(schema: Schema) -> list[str]:
    names = [name if n < schema.required_inputs else f"{name}=None" for n, name in enumerate(schema.inputs)]
    return names + ["*inputs"] * schema.variadic


def _enumerations() -> Iterator[str]:
    text = 'Names for the numbers that layers take, as in `Unary.ROUND` or `Unary["round"]`.'
    yield from _section("Enumerations", text, "Enumeration", "Members")
    yield from (_row(name, _listed(members.__members__)) for name, members in sorted(ENUMERATIONS.items()))


def _section(title: str, text: str, *headings: str) -> list[str]:
    return ["", f"## {title}", "", text, "", f"| {' | '.join(headings)} |", "|---|---|"]


def _row(code: str, text: str) -> str:
    return "| `{}` | {} |".format(code, text.replace("|", "\\|"))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _paragraph(docstring: str | None) -> str:
    return " ".join((docstring or "").split())
