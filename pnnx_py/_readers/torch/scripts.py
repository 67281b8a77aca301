"""TorchScript, through the ONNX exporter that reads it."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch

from ..._errors import ModelError
from ..input_shapes import Sizes
from . import adaptive
from .calls import Flat, failing_as
from .script_graphs import prepared_function

_OPSET = 18
_SAME_IN_ONNX = {"sinh": "Sinh", "cosh": "Cosh", "asinh": "Asinh", "acosh": "Acosh", "atanh": "Atanh"}


def script_to_onnx(flat: Flat, shapes: Sequence[Sizes], outputs: Sequence[str]) -> onnx.ModelProto:
    axes = {
        name: {axis: dim for axis, dim in enumerate(shape) if isinstance(dim, str)}
        for name, shape in zip(flat.input_names, shapes)
    }
    with (
        failing_as(ModelError, "PyTorch's exporter cannot translate the model"),
        _registered(adaptive.symbolics() | {f"aten::{name}": _node(type_) for name, type_ in _SAME_IN_ONNX.items()}),
        tempfile.TemporaryDirectory() as folder,  # a message cannot hold over 2 GB
    ):
        torch.onnx.export(
            prepared_function(flat),
            tuple(tensor.clone() for tensor in flat.example),
            path := str(Path(folder, "model.onnx")),
            dynamo=False,
            input_names=flat.input_names,
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=_OPSET,
            do_constant_folding=False,
        )
        return onnx.load(path)


def _node(type_: str) -> Callable[..., Any]:
    return lambda g, x: g.op(type_, x)


@contextlib.contextmanager
def _registered(symbolics: dict[str, Callable[..., Any]]) -> Iterator[None]:
    """Only for a while, since the caller's own exports must not change."""
    for name, symbolic in symbolics.items():
        torch.onnx.register_custom_op_symbolic(name, symbolic, _OPSET)
    try:
        yield
    finally:
        for name in symbolics:
            torch.onnx.unregister_custom_op_symbolic(name, _OPSET)
