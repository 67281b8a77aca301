"""What ONNX declares of its operators.

The first question to onnx's registry builds every schema of every opset, which takes an eighth of a conversion's
memory. `declarations.json` holds the answers of one release of onnx, and any other release is asked itself.
"""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from ..._ir.schema import Params, plain
from .attributes import attribute_value

TABLE = Path(__file__).with_suffix(".json")
_NEWEST = (1 << 31) - 1


class Declaration(NamedTuple):
    """One version of an operator."""

    since: int
    inputs: tuple[str, ...]
    input_counts: tuple[int, int]  # the least and the most
    output_counts: tuple[int, int]
    optional_inputs: tuple[int, ...]
    attribute_types: dict[str, int]
    required_attributes: tuple[str, ...]
    defaults: Params
    has_body: bool


@functools.cache
def declaration_of(name: str, opset: int = _NEWEST) -> Declaration | None:
    if (table := _table()) is None:
        return from_registry(onnx.defs.get_schema(name, opset)) if onnx.defs.has(name, opset) else None
    if not (rows := [row for row in table.get(name, ()) if row[0] <= opset]):
        return None
    declared = Declaration._make(map(plain, rows[-1]))
    return declared._replace(defaults={key: plain(declared.defaults.get(key)) for key in declared.attribute_types})


def from_registry(schema: Any) -> Declaration:
    attributes = dict(sorted(schema.attributes.items()))
    return Declaration(
        schema.since_version,
        tuple(formal.name for formal in schema.inputs),
        (schema.min_input, schema.max_input),
        (schema.min_output, schema.max_output),
        tuple(n for n, formal in enumerate(schema.inputs) if formal.option.name == "Optional"),
        {name: int(a.type) for name, a in attributes.items()},
        tuple(name for name, a in attributes.items() if a.required),
        {name: attribute_value(a.default_value) if a.default_value.type else None for name, a in attributes.items()},
        schema.has_function or schema.has_context_dependent_function,
    )


@functools.cache
def _table() -> dict[str, list[list[Any]]] | None:
    """Each operator's versions, the oldest first. One that declares nothing new is left out."""
    table = json.loads(TABLE.read_bytes())
    return table["operators"] if table["onnx"] == onnx.__version__ else None
