"""TorchScript, through the ONNX exporter that reads it."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import onnx
import torch

from ..._errors import ModelError
from ..input_shapes import Sizes
from . import own_functions
from .calls import Flat, failing_as
from .script_graphs import prepared_function

_OPSET = 20
_SAME_IN_ONNX = {"sinh": "Sinh", "cosh": "Cosh", "asinh": "Asinh", "acosh": "Acosh", "atanh": "Atanh"}


def script_to_onnx(flat: Flat, shapes: Sequence[Sizes], outputs: Sequence[str]) -> onnx.ModelProto:
    axes = {
        name: {axis: dim for axis, dim in enumerate(shape) if isinstance(dim, str)}
        for name, shape in zip(flat.input_names, shapes)
    }
    with (
        failing_as(ModelError, "PyTorch's exporter cannot translate the model"),
        _registered(own_functions.symbolics() | _SYMBOLICS),
        mock.patch.object(torch._C, "_jit_onnx_log"),  # a failure would print the whole graph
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


def _fold(g: Any, x: Any, size: Any, kernel: Any, *window: Any) -> Any:
    """The exporter's own lists the pads in another order than ONNX reads them."""
    dilations, pads, strides = (torch.onnx.symbolic_helper._parse_arg(value, "is") for value in window)
    return g.op("Col2Im", x, size, kernel, dilations_i=dilations, pads_i=pads * 2, strides_i=strides)


def _floor_divide(g: Any, a: Any, b: Any) -> Any:
    """The exporter's own rounds towards 0, so that `-h // 8` is off by one."""
    if any(map(torch.onnx.symbolic_helper._is_fp, (a, b))):
        return g.op("Floor", g.op("Div", a, b))
    return g.op("Div", g.op("Sub", a, g.op("Mod", a, b)), b)


def _bitwise(kind: str) -> Callable[..., Any]:
    """The exporter's own take only booleans."""

    def symbolic(g: Any, a: Any, b: Any) -> Any:
        result = g.original_node.output().type()
        dtype = result.dtype() if isinstance(result, torch.TensorType) else None
        if dtype is torch.bool or all(map(torch.onnx.symbolic_helper._is_bool, (a, b))):
            return g.op(kind, *(g.op("Cast", x, to_i=onnx.TensorProto.BOOL) for x in (a, b)))
        to = onnx.helper.np_dtype_to_tensor_dtype(torch.empty(0, dtype=dtype or torch.int64).numpy().dtype)
        return g.op(f"Bitwise{kind}", *(g.op("Cast", x, to_i=to) for x in (a, b)))

    return symbolic


_SYMBOLICS = {f"aten::{name}": _node(type_) for name, type_ in _SAME_IN_ONNX.items()}
_SYMBOLICS |= {"aten::col2im": _fold, "aten::floor_divide": _floor_divide, "aten::floordiv": _floor_divide}
for _kind in ("And", "Or", "Xor"):  # the exporter drops a name's last underscore
    _SYMBOLICS |= dict.fromkeys((f"aten::__{_kind.lower()}_", f"aten::bitwise_{_kind.lower()}"), _bitwise(_kind))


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
