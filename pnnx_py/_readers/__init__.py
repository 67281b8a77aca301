"""Readers: from files to graphs."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

from .._errors import ModelError
from .._ir.graph import Graph
from .._ir.schema import PROVIDERS, Schema
from .._ir.storage import read_ahead
from .onnx import recurrent_loops  # noqa: F401 (it registers a function for rules)
from .torch.export import Export

if TYPE_CHECKING:
    from onnx import ModelProto

    from .input_shapes import InputShapes

Model: TypeAlias = "str | PathLike[str] | ModelProto | Export"
PNNX_PREFIX = "pt."  # before the types of pnnx's operators, whose parameters are not always those of the core's


def is_pnnx_file(model: Model) -> TypeGuard[str | PathLike[str]]:
    return isinstance(model, str | PathLike) and Path(model).suffix.lower() == ".param"


def stem_of(path: Path) -> str:
    return path.stem.removesuffix(".pnnx") if is_pnnx_file(path) else path.stem


def read(model: Model, input_shapes: InputShapes) -> Graph:
    """The model's graph as it stands, of `onnx.*` or pnnx's operators that have no descriptors yet."""
    if is_pnnx_file(model):
        from .pnnx.graph import read_pnnx

        return read_pnnx(Path(model), input_shapes)
    if isinstance(model, str | PathLike):
        read_ahead(Path(model))  # while onnx is imported
    from .onnx.graph import read_onnx

    return read_onnx(*open_model(model), input_shapes)


def open_model(model: Model) -> tuple[ModelProto, Path | None]:
    """The model, and the file where its large weights have stayed."""
    from .onnx.file import load_model

    if isinstance(model, str | PathLike):
        return load_model(Path(model), in_place=True), Path(model)
    if isinstance(model, Export):
        return model.proto, None
    check_is_model(model)
    return model, None


def check_is_model(model: object) -> None:
    """For what is neither a path nor PyTorch's."""
    from onnx import ModelProto

    if not isinstance(model, ModelProto):
        weights = "; a state dict has only weights, so load it into its module" * isinstance(model, Mapping)
        raise ModelError(
            f"an object of the type {type(model).__name__} is no model. Give a path, an onnx.ModelProto, a "
            f"torch.nn.Module or an exported program{weights}"
        )


def _onnx_schema(name: str) -> Schema | None:
    from .onnx.schema import onnx_schema  # importing onnx is most of the start-up time

    return onnx_schema(name)


def _ml_schema(name: str) -> Schema | None:
    from .onnx.schema import ml_schema

    return ml_schema(f"ai.{name}")


def _pnnx_schema(name: str) -> Schema | None:
    from .pnnx.schema import pnnx_schema

    return pnnx_schema(name)


PROVIDERS.update({"onnx": _onnx_schema, "ai": _ml_schema, PNNX_PREFIX[:-1]: _pnnx_schema})
