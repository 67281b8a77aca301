"""Running one operator of any vocabulary: ONNX on onnxruntime, the core on NumPy, layers on ncnn."""

import functools
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from .._errors import RunError
from .._ir.evaluate import run_core
from .._ir.graph import Operator
from .._ir.schema import Array
from .._ir.text.lines import MAGIC
from .._ncnn.layer import PREFIX, LayerSchema
from .._ncnn.layers.movement import UNSET
from .._ncnn.writer import param_words, write_layer_weights
from .._readers.onnx.schema import ML_DOMAIN, node_of
from .runtimes import run_ncnn_text, run_onnx

_CONTRIB = "com.microsoft"
# onnxruntime has no kernel for their newest form, or has retired them.
_LAST_OPSETS = dict.fromkeys(("DequantizeLinear", "MaxRoiPool", "QuantizeLinear", "RoiAlign"), 21)
_LAST_OPSETS |= dict.fromkeys(("Affine", "Crop", "DynamicSlice", "ImageScaler", "ParametricSoftplus", "Scale"), 9)
_LAST_OPSETS |= {"ScaledTanh": 9}


def run_operator(operator: Operator, inputs: list[Any], params: dict[str, Any]) -> Sequence[Array]:
    if isinstance(operator.schema, LayerSchema):
        return _run_layer(operator, operator.schema, inputs, params)
    is_node = operator.type.startswith(("onnx.", f"{_CONTRIB}.", f"{ML_DOMAIN}."))
    return (_run_node if is_node else run_core)(operator, inputs, params)


def _run_layer(layer: Operator, schema: LayerSchema, inputs: list[Array], params: dict[str, Any]) -> Sequence[Array]:
    feeds = {f"in{n}": _as_int32(x) if schema.int32_input else x.astype(np.float32) for n, x in enumerate(inputs)}
    if params.get("woffset") == UNSET:  # this Crop reads the bytes of a Quantize, which come back from ncnn as numbers
        feeds["in1"] = inputs[1].astype(np.int8).view(np.int32)
    outputs = [f"out{n}" for n in range(len(layer.outputs))]
    line = [layer.type.removeprefix(PREFIX), "layer", str(len(feeds)), str(len(outputs)), *feeds, *outputs]
    lines = [*(f"Input {name} 0 1 {name}" for name in feeds), " ".join([*line, *param_words(layer, params)])]
    write_layer_weights(layer, weights := io.BytesIO(), fp16=False)
    text = "\n".join([MAGIC, f"{len(lines)} {len(feeds) + len(outputs)}", *lines, ""])
    return run_ncnn_text(text, weights.getvalue(), feeds, outputs)


def _as_int32(array: Array) -> Array:
    """A blob that holds the bits of small integers reads as denormal floats."""
    holds_bits = array.dtype == np.float32 and np.abs(array).max() < np.finfo(np.float32).tiny
    return array.view(np.int32) if holds_bits else array.astype(np.int32)


def _run_node(operator: Operator, inputs: list[Any], params: dict[str, Any]) -> Sequence[Any]:
    schema = operator.schema
    node = node_of(operator, {k: v for k, v in params.items() if not (schema and schema.is_default(k, v, params))})
    feeds = {name: array for name, array in zip(node.input, inputs) if name}
    outputs = list(filter(None, node.output))
    opset = _LAST_OPSETS.get(node.op_type) or _newest_opset()
    results = dict(zip(outputs, run_onnx(_model_of(node, feeds, opset), feeds)))
    return [results.get(name) for name in node.output]


def _model_of(node: onnx.NodeProto, feeds: dict[str, Array], opset: int) -> bytes:
    make = onnx.helper
    inputs = [make.make_tensor_value_info(n, make.np_dtype_to_tensor_dtype(a.dtype), a.shape) for n, a in feeds.items()]
    outputs = [make.make_empty_tensor_value_info(name) for name in node.output if name]
    opsets = [make.make_opsetid("", opset), make.make_opsetid(_CONTRIB, 1), make.make_opsetid(ML_DOMAIN, 4)]
    model = make.make_model(make.make_graph([node], "node", inputs, outputs), opset_imports=opsets, ir_version=10)
    return bytes(model.SerializeToString())


@functools.cache
def _newest_opset() -> int:
    """onnxruntime lags behind onnx."""
    node, feeds = onnx.helper.make_node("Relu", ["x"], ["y"]), {"x": np.zeros(1, np.float32)}
    for opset in range(onnx.defs.onnx_opset_version(), 0, -1):
        try:
            run_onnx(_model_of(node, feeds, opset), feeds)
        except RunError:
            continue
        return opset
    raise RunError("onnxruntime runs no opset; pip install onnxruntime")
