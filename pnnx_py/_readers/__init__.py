"""Readers: from files to graphs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from .._ir.graph import Graph
from .._ir.schema import PROVIDERS, Schema

if TYPE_CHECKING:
    import onnx

Model: TypeAlias = "str | PathLike[str] | onnx.ModelProto"


def read(model: Model, input_shapes: Mapping[str, Sequence[int | str]] | None = None) -> Graph:
    """The model's graph as it stands, of `onnx.*` operators that have no descriptors yet."""
    from .onnx_graph import read_onnx

    return read_onnx(*open_model(model), input_shapes or {})


def open_model(model: Model) -> tuple[onnx.ModelProto, Path | None]:
    """The model, and the file where its large weights have stayed."""
    from .onnx_file import load_model

    return (load_model(Path(model), in_place=True), Path(model)) if isinstance(model, str | PathLike) else (model, None)


def _onnx_schema(name: str) -> Schema | None:
    from .onnx_schema import onnx_schema  # importing onnx is most of the start-up time

    return onnx_schema(name)


PROVIDERS["onnx"] = _onnx_schema
