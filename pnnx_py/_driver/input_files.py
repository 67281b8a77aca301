"""The files that a command reads, on which no output may land."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from .._errors import ModelError
from .._readers import is_pnnx_file

Inputs = Mapping[Path, str]  # each file, with what a message calls it
_MODEL = "the model"


def called(role: str, paths: Iterable[str | PathLike[str]]) -> dict[Path, str]:
    return {Path(path).absolute(): role for path in paths}


def model_file(model: object) -> dict[Path, str]:
    """A model in memory has none."""
    return called(_MODEL, [model] if isinstance(model, str | PathLike) else [])


def with_weights(inputs: Inputs) -> dict[Path, str]:
    """Adds the files in which a model keeps its weights, also those that the part being converted does not use."""
    models = [path for path, role in inputs.items() if role == _MODEL and path.is_file()]
    weights = [file for model in models for file in _weight_files(model, model.stat().st_mtime_ns)]
    return {**called("the model's weights", weights), **inputs}


@functools.lru_cache(1)
def _weight_files(model: Path, _modified: int) -> set[Path]:
    if is_pnnx_file(model):
        return {model.with_suffix(".bin")}
    from .._readers.onnx.file import load_model

    with contextlib.suppress(ModelError):  # its reader will say what is wrong
        proto = load_model(model, in_place=True)
        tensors = [tensor for body in (proto.graph, *proto.functions) for tensor in _tensors(body)]
        return {model.parent / e.value for t in tensors for e in t.external_data if e.key == "location" and e.value}
    return set()


def _tensors(body: Any) -> Iterator[Any]:
    """Those of an ONNX graph or function, and of the graphs inside it."""
    yield from getattr(body, "initializer", ())
    sparse = list(getattr(body, "sparse_initializer", ()))
    for attribute in (*getattr(body, "attribute_proto", ()), *(a for node in body.node for a in node.attribute)):
        if attribute.HasField("t"):
            yield attribute.t
        elif attribute.HasField("sparse_tensor"):
            sparse.append(attribute.sparse_tensor)
        elif attribute.HasField("g"):
            yield from _tensors(attribute.g)
    yield from (part for tensor in sparse for part in (tensor.values, tensor.indices))
