"""What becomes of a tensor's values. Rules ask, to guard a layer only where a fault would show."""

from collections.abc import Callable

from .._ir.graph import OUTPUT, Operand, Operator
from .ranges import MIXERS, MOVES

_BREADTH = 64  # how far a question looks, so that it takes constant time
_PIECEWISE_LINEAR = {
    *(f"torch.{name}" for name in ("add", "sub", "mul", "div", "neg", "abs", "clamp", "minimum", "maximum", "where")),
    *("F.relu", "torch.cat", *MOVES),
}
_KEEP_INFINITY = {"torch.add", "torch.sub", "torch.mul", "torch.cat", *MOVES}
_STEPS = {f"torch.{name}" for name in ("floor", "ceil", "trunc", "round", "sign", "eq", "ge", "gt")}


def _reached(y: Operand, passes: Callable[[Operator], bool]) -> list[Operator]:
    """The nearest operators that read `y`, directly or behind those that it `passes`."""
    found = list(y.readers)
    for operator in found:
        if passes(operator) and len(found) < _BREADTH:
            found += [reader for reader in operator.outputs[0].readers if reader not in found]
    return found


def feeds_step(y: Operand) -> bool:
    """Whether `y` is rounded or compared, which turns an error in its last bit into a whole unit."""
    found = _reached(y, lambda operator: operator.type in _PIECEWISE_LINEAR)
    return any(op.type in _STEPS or (op.type == "Tensor.to" and op.outputs[0].dtype.kind != "f") for op in found)


def is_returned(y: Operand) -> bool:
    return any(operator.type == OUTPUT for operator in _reached(y, lambda operator: operator.type in MOVES))


def survives_infinity(y: Operand) -> bool:
    """Whether an infinity in `y` could lead to a result other than NaN."""
    found = _reached(y, lambda operator: operator.type in _KEEP_INFINITY)
    return not all(operator.type in _KEEP_INFINITY or operator.type.startswith(MIXERS) for operator in found)
