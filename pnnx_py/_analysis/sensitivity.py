"""Which values fp16 would spoil.

A walk forwards finds what each tensor would lose, and a walk backwards what its readers need. Where the two meet, it
is fragile. Both stop at convolutions and the like, which are costly in fp32, unless a number is plainly out of range.
"""

import enum
import functools
from collections.abc import Iterable

from .._ir.graph import OUTPUT, Graph, Operand, Operator
from .._ir.precision import FP16_LEAST, FP16_MAX, HEADROOM
from .._ir.traits import Span, Trait
from .._sizes.dims import bounds
from .magnitudes import AS_IF_INFINITE, magnitude
from .ranges import span, transferred

_FEW_TERMS = 4  # A product of so few is arithmetic on coordinates.
_SHORT_SUM = 64
_SHORT_PRODUCT = 1024  # longer than any head of attention
_LARGE_SHIFT = 4
_EPSILON = 1e-12


class Loss(enum.Flag):
    NONE = 0
    LARGE = enum.auto()  # its magnitude is too large
    SMALL = enum.auto()  # its magnitude is too small
    OVERFLOW = enum.auto()  # some elements may be too large, as squares and sums may
    UNDERFLOW = enum.auto()  # some elements may be too small, as a zero with an epsilon added is
    SPIKE = enum.auto()  # it is the inverse of what may be too small
    DIGITS = enum.auto()  # it still has all the digits of the model's inputs
    POSITION = enum.auto()  # its rounding error, however ordinary, moves a sampling point


_NOTHING, _RANGE, _MAGNITUDE = Loss.NONE, Loss.OVERFLOW | Loss.UNDERFLOW, Loss.LARGE | Loss.SMALL


def fragile_operators(graph: Graph) -> dict[Operator, Loss]:
    """Those that make or read a fragile value, in order, each with what fp16 would do to it."""
    operators = list(graph)
    risks = {y: Loss.DIGITS for port in graph.inputs for y in port.outputs}
    for operator in operators:
        if operator.schema:
            _add_risks(graph, operator, risks)
    fragile: dict[Operand, Loss] = {}
    found = {}
    for operator in reversed(operators):
        lost = wanted = _union(fragile.get(y) for y in operator.outputs)
        for position, x in enumerate(operator.operands):
            if loss := _loss(graph, operator, position, risks.get(x, _NOTHING), wanted):
                fragile[x], lost = fragile.get(x, _NOTHING) | loss, lost | loss
        if lost and operator.schema:
            found[operator] = lost
    return dict(reversed(found.items()))


def is_light(operator: Operator) -> bool:
    """Whether it does a few operations for each element, which cost little more in fp32."""
    if Trait.MIXES in (traits := operator.traits):
        return bool(0 < bounds(operator.terms)[1] <= _FEW_TERMS)
    return Trait.BLENDS not in traits


def is_filter_bank(graph: Graph, operator: Operator) -> bool:
    """Whether it adds up with constant weights of one sign, as mel filters and blurs do, so that nothing cancels."""
    if operator.traits & (Trait.MIXES | Trait.COMPRESSES) != Trait.MIXES:
        return False
    weights = (span(graph, x) for x in operator.operands[:2] if x.value is not None)
    return any(each.low >= 0 or each.high <= 0 for each in weights)


def _is_long_correlation(operator: Operator) -> bool:
    """As a Gram matrix is. It has no trained weights to keep its sums ordinary."""
    is_product = operator.traits & (Trait.MIXES | Trait.COMPRESSES) == Trait.MIXES
    is_live = all(x.value is None for x in operator.operands)
    return is_product and is_live and bounds(operator.terms)[0] > _SHORT_PRODUCT


def _union(losses: Iterable[Loss | None]) -> Loss:
    return functools.reduce(Loss.__or__, filter(None, losses), _NOTHING)


def _add_risks(graph: Graph, operator: Operator, risks: dict[Operand, Loss]) -> None:
    """Operands that risk nothing, as most do, are left out."""
    for x in (*operator.operands, *operator.outputs):
        if (x.value is not None or x.producer is operator) and (loss := _out_of_range(graph, x)):
            risks[x] = loss
    inherited = _union(map(risks.get, operator.operands))
    if not is_light(operator):
        if loss := _risks_of_sums(graph, operator, inherited):
            risks |= {y: risks.get(y, _NOTHING) | loss for y in operator.outputs}
        return
    if any(x.value is None and Loss.DIGITS not in risks.get(x, _NOTHING) for x in operator.operands):
        inherited &= ~Loss.DIGITS
    for y in operator.outputs:
        loss = Loss.DIGITS if y.dtype.kind != "f" else _risks_of_elements(graph, operator, y, inherited)
        if loss:
            risks[y] = risks.get(y, _NOTHING) | loss


def _out_of_range(graph: Graph, x: Operand) -> Loss:
    size = magnitude(graph, x)
    if size > FP16_MAX / HEADROOM and span(graph, x).peak > FP16_MAX:
        return Loss.LARGE
    return Loss.SMALL if size < FP16_LEAST else _NOTHING


def _risks_of_sums(graph: Graph, operator: Operator, inherited: Loss) -> Loss:
    if inherited & _RANGE and is_filter_bank(graph, operator):
        return inherited & _RANGE
    return Loss.OVERFLOW if _is_long_correlation(operator) else _NOTHING


def _risks_of_elements(graph: Graph, operator: Operator, y: Operand, inherited: Loss) -> Loss:
    traits = operator.traits
    if Trait.MOVES in traits:
        return inherited and inherited & ~_MAGNITUDE
    if not (inherited or operator.params or Trait.EXPANDS in traits):
        return _NOTHING
    risks, certain = inherited & Loss.DIGITS, span(graph, y)
    if Trait.LINEAR in traits and Trait.COMPRESSES not in traits:
        risks |= inherited & _RANGE
    if Trait.ACCUMULATES in traits:
        risks |= Loss.OVERFLOW if bounds(operator.terms)[1] > _SHORT_SUM else _NOTHING
    elif Trait.EXPANDS in traits:
        risks |= _RANGE
    if Loss.SMALL in inherited or certain.least:  # an epsilon, or a floor
        risks |= Loss.UNDERFLOW
    if Trait.POLE in traits and Loss.UNDERFLOW in inherited and _spikes(operator, y):
        risks |= Loss.SPIKE
    if certain.least >= FP16_LEAST:
        risks &= ~Loss.UNDERFLOW
    return risks & ~(Loss.OVERFLOW | Loss.SPIKE) if certain.peak <= FP16_MAX else risks


def _spikes(operator: Operator, y: Operand) -> bool:
    """As a reciprocal does, but not a logarithm, nor a quotient, whose dividend is as small as its divisor."""
    return len(operator.operands) == 1 and transferred(y, [Span(_EPSILON, _EPSILON)]).peak > FP16_MAX


def _loss(graph: Graph, operator: Operator, position: int, risks: Loss, wanted: Loss) -> Loss:
    """Those risks of one operand that would harm the operator, given which would harm its results."""
    if (x := operator.operands[position]).value is not None:
        return risks and risks & _needs_of_magnitude(graph, operator, position, wanted)
    loss = risks and risks & _needs(graph, operator, position, wanted)
    places = position > 0 if Trait.SAMPLES in operator.traits else Loss.POSITION in wanted
    if places and x.dtype.kind == "f" and x.producer and is_light(x.producer):
        return loss | Loss.POSITION
    return loss


def _needs(graph: Graph, operator: Operator, position: int, wanted: Loss) -> Loss:
    if operator.type == OUTPUT:
        return _MAGNITUDE | Loss.OVERFLOW
    traits = operator.traits
    needs = Loss.SPIKE | _needs_of_magnitude(graph, operator, position, wanted)
    if not is_light(operator):
        needs |= wanted & _RANGE if wanted and is_filter_bank(graph, operator) else _NOTHING
        return needs | (Loss.OVERFLOW if Trait.COMPRESSES in traits else _NOTHING)
    needs |= wanted & (Loss.DIGITS | _RANGE)
    if traits & (Trait.COMPRESSES | Trait.PERIODIC) or _scales_down(graph, operator, position):
        needs |= Loss.OVERFLOW
    if Trait.POLE in traits and operator.operands[-1].value is None:
        needs |= Loss.UNDERFLOW
    if traits & (Trait.STEP | Trait.PERIODIC) or _takes_offset_away(graph, operator):
        needs |= Loss.DIGITS
    return needs


def _needs_of_magnitude(graph: Graph, operator: Operator, position: int, wanted: Loss) -> Loss:
    if not operator.outputs:
        return _NOTHING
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
