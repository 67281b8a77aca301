"""Levelling opsets: old nodes are brought into their newest form, so that no rule asks which opset it faces."""

from typing import Any

import numpy as np
import onnx

from ..._ir.schema import Params

NEWEST_OPSET = min(29, onnx.defs.onnx_opset_version())  # whose meanings both the rules and onnx know
_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
# Attributes that later became inputs, in the order of those inputs after the first.
_NOW_INPUTS: dict[str, tuple[str | None, ...]] = {
    **{f"Reduce{name}": ("axes",) for name in _REDUCTIONS},
    **dict.fromkeys(("Squeeze", "Unsqueeze"), ("axes",)),
    "Clip": ("min", "max"),
    "DFT": (None, "axis"),
    "Dropout": ("ratio",),
    "Pad": ("pads", "value"),
    "Reshape": ("shape",),
    "Slice": ("starts", "ends", "axes"),
    "Split": ("split",),
    "TopK": ("k",),
    "Upsample": ("scales",),
}
FORMER_NAMES = {"Upsample": "Resize", "Scatter": "ScatterElements", "SimplifiedLayerNormalization": "RMSNormalization"}
_REDEFINED_IN = {"Cast": 6, "Pad": 2, "Tile": 6, "Upsample": 7}
_OBSOLETE = ("broadcast", "consumed_inputs", "is_test")
_GRID_MODES = {"bilinear": "linear", "bicubic": "cubic"}


def level(name: str, opset: int, inputs: list[Any], params: Params, outputs: int) -> tuple[str, list[Any], Params]:
    """An input may come back as a plain value, which is to become a constant."""
    if name == "BatchNormalization" and opset < 14 and outputs > 1 and not params.get("is_test"):
        params["training_mode"] = 1  # only its outputs tell
    if opset < 7:
        name, params = _before_opset_7(name, opset, params)
    for position, attribute in enumerate(_NOW_INPUTS.get(name, ()), 1):
        if (value := params.pop(attribute or "", None)) not in (None, ()):
            inputs += [None] * (position + 1 - len(inputs))
            inputs[position] = np.asarray(value)  # a bare number would take the type of the data
    if name == "Upsample" or (name == "Resize" and opset < 11):
        old = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "outwards"}  # up, when it shrinks
        return "Resize", [inputs[0], None, *inputs[1:]], params | old
    if name in ("Softmax", "LogSoftmax", "Hardmax") and opset < 13:
        return f"Flat{name}", inputs, params  # it works on all the axes from `axis` on, as one
    if name == "MeanVarianceNormalization" and opset < 9:
        return "OldNormalization", inputs, params  # it has flags in place of axes
    if name == "Scan" and opset < 9:
        return "BatchedScan", inputs, params
    if name == "GridSample" and "mode" in params:
        params["mode"] = _GRID_MODES.get(params["mode"], params["mode"])
    if name == "BatchNormalization" and params.get("spatial") == 1:
        del params["spatial"]
    if name == "RoiAlign" and opset < 16:
        params["coordinate_transformation_mode"] = "output_half_pixel"
    return FORMER_NAMES.get(name, name), inputs, params


def _before_opset_7(name: str, opset: int, params: Params) -> tuple[str, Params]:
    """ONNX's own version converter would not do: it aligns broadcast axes wrongly."""
    if opset < _REDEFINED_IN.get(name, 0):
        return f"{name}-1", params  # no rule has this name, so the node is refused
    given = {key: value for key, value in params.items() if key not in _OBSOLETE and value is not None}
    given = ({"axis": 1} if name in ("Concat", "PRelu") else {}) | given
    if "axis" in given and (name == "PRelu" or "broadcast" in params):
        return "Aligned", given | {"op": name}  # its second input starts at that axis of the first
    return name, given
