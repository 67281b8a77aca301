"""Deciding how precisely each operator computes. Phones use fp16 wherever a layer's feature mask allows it."""

from collections import defaultdict

import numpy as np

from pnnx_py import Graph, Operator, Trait, bounds
from pnnx_py._analysis.magnitudes import magnitude
from pnnx_py._analysis.sensitivity import Loss, fragile_operators, is_filter_bank
from pnnx_py._ir.precision import FP16_MAX, HEADROOM, WINOGRAD_GAIN, Precision

# The most terms that fp16 adds up within about 1%. Like terms stall a sum; the signs of trained weights cancel errors.
_MOST_AVERAGED, _MOST_BLENDED, _MOST_WEIGHTED = 256, 1024, 16384

# Winograd's F(6,3) shrinks weights to where fp16 has few digits. Its error doubles at this root mean square, and again
# with each halving. ncnn gives wider layers F(4,3), which does not suffer.
_FAINT_WEIGHT, _MOST_CHANNELS_FOR_F63 = 2.0**-7, 128

_REASONS = {
    Loss.LARGE | Loss.SMALL: "their numbers are beyond fp16",
    Loss.OVERFLOW | Loss.UNDERFLOW | Loss.SPIKE: "a square, a sum or a divisor may be beyond fp16",
    Loss.POSITION: "they compute where to sample",
}


def choose_precision(graph: Graph) -> None:
    """What fp16 would spoil is kept in fp32, by the narrowest mask that does it."""
    fragile = {operator: lost for operator, lost in fragile_operators(graph).items() if not operator.exact}
    for operator in graph:
        if operator in fragile:
            operator.precision |= Precision.FP32
        elif operator.schema and operator.terms != 0:
            operator.precision |= _for_sums(graph, operator)
        if operator.type == "F.conv2d" and _spoilt_by_winograd(graph, operator):
            operator.precision |= Precision.NO_WINOGRAD
    if not graph.target.fp32:
        _explain(graph, fragile)


def _for_sums(graph: Graph, operator: Operator) -> Precision:
    traits, terms = operator.traits, bounds(operator.terms)[1]
    if Trait.KEEPS_INFINITY in traits:  # ncnn's sums and means have no fp16 code
        return Precision.ANY
    if Trait.MIXES in traits and any(x.value is not None for x in operator.operands):
        stalls = terms > _MOST_WEIGHTED or (terms > _MOST_BLENDED and is_filter_bank(graph, operator))
        return Precision.FP32_BLOBS if stalls else Precision.ANY
    if Trait.EXPANDS in traits:  # Softmax sums in the type of its blob
        return Precision.FP32_BLOBS if terms > _MOST_BLENDED else Precision.ANY
    most = _MOST_AVERAGED if Trait.LINEAR in traits else _MOST_BLENDED
    return Precision.FP32_ARITHMETIC if terms > most else Precision.ANY


def _spoilt_by_winograd(graph: Graph, conv: Operator) -> bool:
    x, weight, *_ = conv.operands
    applies = weight.shape[2:] == (3, 3) and conv.params["stride"] == (1, 1) and not conv.exact
    return applies and (magnitude(graph, x) * WINOGRAD_GAIN > FP16_MAX / HEADROOM or _has_faint_weights(conv))


def _has_faint_weights(conv: Operator) -> bool:
    """As a convolution has once the division of its pixels by 255 is folded into it."""
    weight, groups = conv.operands[1], conv.params["groups"]
    if weight.value is None or weight.shape[0] == groups > 1:
        return False
    outputs, inputs = weight.value.shape[:2]
    is_narrow = max(outputs // groups, inputs) <= _MOST_CHANNELS_FOR_F63
    return is_narrow and bool(0 < np.sqrt(np.square(weight.value).mean()) < _FAINT_WEIGHT)


def _explain(graph: Graph, fragile: dict[Operator, Loss]) -> None:
    by_reason = defaultdict(list)
    for operator, lost in fragile.items():
        if reason := next((text for losses, text in _REASONS.items() if lost & losses), None):
            by_reason[reason].append(operator.origin)
    for reason, origins in by_reason.items():
        graph.notes.append(f"{len(set(origins))} node(s) stay in fp32, starting at {origins[0]}: {reason}")
