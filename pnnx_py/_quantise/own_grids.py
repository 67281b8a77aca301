"""The grid on which a quantised model itself rounds a convolution's input."""

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import Params
from .._language.builtins.int8 import TOP_CODE, keeps_codes
from .costs import Cost
from .sites import Convolution

_LEAST_STEP = 2.0**-15  # ARM holds its inverse in fp16
# Their results lie within the ranges of their inputs.
_KEEP_RANGES = ("Concat", "Crop", "Permute", "PixelShuffle", "Pooling", "Reorg", "Reshape", "ShuffleChannel", "Slice")


def own_request(site: Convolution, cost: Cost) -> Params | str:
    """The parameters that make the layer round as the model does, or why it stays in float."""
    if not (span := _range_of(site.layer.operands[0])):
        return "no range"
    filler = site.layer.params["pad_value"] * site.is_padded  # of a Pad that the layer has taken in
    low, high = min(span[0], filler), max(span[1], filler)
    # ncnn has 255 codes to the model's 256, so the step grows a little.
    zero = float(np.rint(-TOP_CODE * (high + low) / (high - low)))
    step = max(high / max(TOP_CODE - zero, 1), -low / max(TOP_CODE + zero, 1))
    if zero and not (site.can_shift and (site.shifts_freely or cost.affords_shift)):
        return "slower"
    groups, outputs = site.weights.shape[:2]
    if step < _LEAST_STEP or not keeps_codes(site.weights.reshape(groups if groups > 1 else outputs, -1)):
        return "other codes"
    return {"int8": True, "input_step": step, "input_zero": zero}


def _range_of(x: Operand) -> tuple[float, float] | None:
    pending, seen, spans = [x], {x}, []
    while pending:
        if span := (x := pending.pop()).calibrated:
            spans.append(span)
        elif x.producer and x.producer.type.removeprefix("ncnn.") in _KEEP_RANGES:
            pending += [y for y in x.producer.operands if y not in seen]
            seen.update(x.producer.operands)
        else:
            return None
    return min(low for low, _ in spans), max(high for _, high in spans)
