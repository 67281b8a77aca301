"""Keeping some layers in fp32 while the runtime computes in 16 bits, as it does by default on ARM and on GPUs."""

import math

from pnnx_py import Graph, Operand, Operator

_FP16_MAX, _FP16_MIN_NORMAL = 65504.0, 2.0**-14
_HEADROOM = 16  # for a guess at a blob's magnitude
_BOUNDED = ("Softmax", "Sigmoid", "TanH", "HardSigmoid", "Threshold", "LayerNorm", "RMSNorm", "GroupNorm", "SDPA")
_MUL, _DIV = 2, 3


def pin_out_of_range(graph: Graph) -> None:
    """Makes a layer exact if fp16 cannot hold its numbers, and under `fp16` also those that its large results reach.

    ncnn rounds weights as it loads them, even on x86, so storing them in fp32 is not enough.
    """
    large: dict[Operand, float] = {}  # guesses, which take every other blob to be of size 1
    pinned = []
    for layer in graph:
        if layer.schema is None:
            continue
        peaks, incoming = layer.peaks, max((large.get(x, 1.0) for x in layer.operands), default=1.0)
        gain, largest = _gain(layer, peaks), max([*peaks, *_scalars(layer)], default=0.0)
        vanishes = bool(peaks and layer.inputs) and 0 < gain < _FP16_MIN_NORMAL
        if largest <= _FP16_MAX and incoming == 1 and not vanishes:
            continue
        if not layer.exact:
            layer.exact = True
            pinned.append(layer)
            if peaks and layer.inputs and (vanishes or largest > _FP16_MAX):
                size = gain if vanishes else largest
                graph.notes.append(f"the weights of {layer} stay in fp32: fp16 cannot hold {size:.3g}")
        result = max(incoming * gain, largest if largest > _FP16_MAX else 0)
        follows = graph.target.fp16 or layer.type in ("ncnn.MemoryData", "ncnn.Split")
        if follows and result > _FP16_MAX / _HEADROOM and layer.type.removeprefix("ncnn.") not in _BOUNDED:
            large |= dict.fromkeys(layer.outputs, result)
    if graph.target.fp16 and (count := sum(layer.type != "ncnn.Split" for layer in pinned)):
        graph.notes.append(f"{count} layer(s) compute in fp32 because of numbers beyond fp16, starting at {pinned[0]}")


def _scalars(layer: Operator) -> list[float]:
    """Those that enter arithmetic. A bound or a padding value that turns infinite does no harm."""
    names = {"ncnn.BinaryOp": ["b"], "ncnn.Power": ["scale", "shift"], "ncnn.Reduction": ["coeff"]}.get(layer.type, [])
    return [abs(value) for name in names if (value := layer.params[name]) is not None and math.isfinite(value)]


def _gain(layer: Operator, peaks: list[float]) -> float:
    if layer.type == "ncnn.BinaryOp" and layer.params["b"] and layer.params["op_type"] in (_MUL, _DIV):
        return float(abs(layer.params["b"]) ** (1 if layer.params["op_type"] == _MUL else -1))
    return peaks[0] if peaks else 1.0
