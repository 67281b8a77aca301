"""Which values fp16 would spoil.

A walk forwards finds what each tensor would lose, and a walk backwards what its readers need. Where the two meet, it
is fragile. Both stop at convolutions and the like, which are costly in fp32, unless a number is plainly out of range.
"""

import enum
from collections import defaultdict

from .._ir.graph import INPUT, OUTPUT, Graph, Operand, Operator
from .._ir.precision import FP16_LEAST, FP16_MAX, HEADROOM
from .._ir.traits import Trait
from .._sizes.dims import bounds
from .magnitudes import AS_IF_INFINITE, magnitude
from .ranges import span

_FEW_TERMS = 4  # A product of so few is arithmetic on coordinates.
_LARGE_SHIFT = 4


class Loss(enum.IntFlag):
    NONE = 0
    LARGE = enum.auto()  # its magnitude is too large
    SMALL = enum.auto()  # its magnitude is too small
    OVERFLOW = enum.auto()  # some elements may be too large, as squares and sums may
    UNDERFLOW = enum.auto()  # some elements may be too small, as a zero with an epsilon added is
    SPIKE = enum.auto()  # it is the inverse of what may be too small
    DIGITS = enum.auto()  # it still has all the digits of the model's inputs
    POSITION = enum.auto()  # its rounding error, however ordinary, moves a sampling point


_NOTHING, _RANGE = Loss.NONE, Loss.OVERFLOW | Loss.UNDERFLOW


def fragile_operators(graph: Graph) -> dict[Operator, Loss]:
    """Those that make or read a fragile value, in order, each with what fp16 would do to it."""
    operators = list(graph)
    risks: dict[Operand, Loss] = {}
    for operator in operators:
        risks |= {x: _risks_of_constant(graph, x) for x in operator.operands if x.value is not None}
        risks |= {y: _risks(graph, operator, y, risks) for y in operator.outputs}
    needs, found = defaultdict[Operand, Loss](lambda: _NOTHING), {}
    for operator in reversed(operators):
        lost = wanted = _NOTHING
        for y in operator.outputs:
            lost, wanted = lost | (risks[y] & needs[y]), wanted | needs[y]
        for position, x in enumerate(operator.operands):
            need = _needs(graph, operator, position, wanted)
            needs[x] |= need
            lost |= risks[x] & need & (Loss.LARGE | Loss.SMALL if x.value is not None else need)
        if lost and operator.schema:
            found[operator] = lost
    return dict(reversed(found.items()))


def is_light(operator: Operator) -> bool:
    """Whether it does a few operations for each element, which cost little more in fp32."""
    if Trait.MIXES in operator.traits:
        return bool(0 < bounds(operator.terms)[1] <= _FEW_TERMS)
    return Trait.BLENDS not in operator.traits


def _out_of_range(graph: Graph, x: Operand) -> Loss:
    size = magnitude(graph, x)
    if size > FP16_MAX / HEADROOM and span(graph, x).peak > FP16_MAX:
        return Loss.LARGE
    return Loss.SMALL if size < FP16_LEAST else _NOTHING


def _risks_of_constant(graph: Graph, x: Operand) -> Loss:
    risks = _out_of_range(graph, x)
    return risks | Loss.DIGITS | (Loss.UNDERFLOW if risks == Loss.SMALL else _NOTHING)


def _risks(graph: Graph, operator: Operator, y: Operand, known: dict[Operand, Loss]) -> Loss:
    risks, traits = _out_of_range(graph, y), operator.traits
    if y.dtype.kind != "f" or operator.type == INPUT:
        return risks | Loss.DIGITS | Loss.POSITION
    if not is_light(operator):
        return risks
    inherited, shared = _NOTHING, Loss.DIGITS
    for x in operator.operands:
        inherited, shared = inherited | known[x], shared & known[x]
    risks |= shared | Loss.POSITION
    if Trait.MOVES in traits:
        return risks | (inherited & (_RANGE | Loss.SPIKE))
    certain = span(graph, y)
    if Trait.EXPANDS in traits:
        risks |= _RANGE
    elif Trait.LINEAR in traits and Trait.COMPRESSES not in traits:
        risks |= inherited & _RANGE
    if Trait.POLE in traits and Trait.LINEAR not in traits and Loss.UNDERFLOW in inherited and certain.high > FP16_MAX:
        risks |= Loss.SPIKE
    if certain.least >= FP16_LEAST:
        risks &= ~Loss.UNDERFLOW
    elif certain.least:
        risks |= Loss.UNDERFLOW
    return risks & ~(Loss.OVERFLOW | Loss.SPIKE) if certain.peak <= FP16_MAX else risks


def _needs(graph: Graph, operator: Operator, position: int, wanted: Loss) -> Loss:
    """What the operator needs of one operand, if `wanted` is needed of its results."""
    if operator.type == OUTPUT:
        return Loss.LARGE | Loss.SMALL | Loss.OVERFLOW
    traits, operands = operator.traits, operator.operands
    needs = Loss.SPIKE | _needs_of_magnitude(graph, operator, position, wanted)
    if Trait.SAMPLES in traits and position:
        return needs | Loss.POSITION
    if not is_light(operator):
        return needs | (Loss.OVERFLOW if Trait.COMPRESSES in traits else _NOTHING)
    if Trait.SAMPLES not in traits:
        needs |= wanted & (Loss.DIGITS | Loss.POSITION)
    if Trait.LINEAR in traits or Trait.EXPANDS in traits:
        needs |= wanted & _RANGE
    if traits & (Trait.COMPRESSES | Trait.PERIODIC) or _scales_down(graph, operator, position):
        needs |= Loss.OVERFLOW
    if Trait.POLE in traits and operands[-1].value is None:
        needs |= Loss.UNDERFLOW
    if traits & (Trait.STEP | Trait.PERIODIC) or _takes_offset_away(graph, operator):
        needs |= Loss.DIGITS
    return needs


def _needs_of_magnitude(graph: Graph, operator: Operator, position: int, wanted: Loss) -> Loss:
    sizes, traits = [magnitude(graph, x) for x in operator.operands], operator.traits
    result = magnitude(graph, operator.outputs[0])
    large = _NOTHING if Trait.MIXES in traits and sizes[position] >= AS_IF_INFINITE else Loss.LARGE
    if Trait.MIXES in traits and position > 1:  # a bias
        return large
    if result < FP16_LEAST:
        return large | (wanted & Loss.SMALL)
    drowns = Trait.LINEAR in traits and result >= max(sizes)
    return large if drowns else large | Loss.SMALL


def _scales_down(graph: Graph, operator: Operator, position: int) -> bool:
    """As a mean does, or the factor that makes a mean of a sum."""
    x, y = operator.operands[position], operator.outputs[0]
    averages = Trait.LINEAR in operator.traits and operator.terms != 0
    return averages or (Trait.LINEAR in operator.traits and magnitude(graph, y) < magnitude(graph, x))


def _takes_offset_away(graph: Graph, operator: Operator) -> bool:
    """As in `x - 37`, which suggests that x is near 37."""
    shifts = (magnitude(graph, x) for x in operator.operands if x.value is not None)
    return Trait.CANCELS in operator.traits and _LARGE_SHIFT < max(shifts, default=0) < FP16_MAX
