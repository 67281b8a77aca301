"""Open sizes in float arithmetic, as in `floor(h*0.7)`. Each step is rounded to float32, as in the model."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from .dims import Compound, Sym, Undecided, bounds, maximum, minimum, substitute

# Each function on arrays, and on polynomials where its result is one.
FUNCTIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any] | None]] = {
    "add": (np.add, operator.add),
    "sub": (np.subtract, operator.sub),
    "mul": (np.multiply, operator.mul),
    "div": (np.divide, operator.truediv),
    "fmin": (np.minimum, minimum),
    "fmax": (np.maximum, maximum),
    "sqrt": (np.sqrt, None),
    "floor": (np.floor, math.floor),
    "ceil": (np.ceil, math.ceil),
}
_ARITHMETIC = ("add", "sub", "mul", "div")
_WHOLE = ("floor", "ceil")
_FAR = 2**62


def _computed(function: str, *operands: Any) -> Any:
    with np.errstate(all="ignore"):
        return FUNCTIONS[function][0](*(np.asarray(x, np.float32) for x in operands))


class Rounded(Compound):
    def __init__(self, function: str, *operands: Any) -> None:
        words = (str(x if isinstance(x, Sym) else np.float32(x)) for x in operands)
        super().__init__(f"{function}({','.join(words)})", function, operands)

    def _find_bounds(self) -> tuple[Any, Any]:
        ranges = [bounds(x) if isinstance(x, Sym) else (x, x) for x in self.operands]
        corners = [float(_computed(self.function, *corner)) for corner in itertools.product(*ranges)]
        if not all(map(math.isfinite, corners)) or (self.function == "div" and ranges[1][0] <= 0 <= ranges[1][1]):
            return -_FAR, _FAR
        return (int(min(corners)), int(max(corners))) if self.function in _WHOLE else (min(corners), max(corners))

    def at(self, sizes: Mapping[str, Any]) -> Any:
        result = _computed(self.function, *substitute(self.operands, sizes))
        result = np.nan_to_num(result).astype(np.int64) if self.function in _WHOLE else result
        return result if result.ndim else result.item()

    def rebuilt(self, *operands: Any) -> Any:
        return float32(self.function, *operands)


def float32(function: str, *operands: Any) -> Any:
    """The function of sizes and numbers: a polynomial if nothing is lost to rounding, and otherwise a `Real`."""
    exact = FUNCTIONS[function][1]
    if not any(isinstance(x, Sym) for x in operands):
        whole = function in _WHOLE or (function not in ("div", "sqrt") and all(type(x) is int for x in operands))
        return exact(*operands) if whole and exact else float(_computed(function, *operands))
    if exact and not any(isinstance(x, Real) for x in operands):
        try:
            result = exact(*operands)
            if not isinstance(result, Sym) or result.denominator.bit_count() == 1:
                return result
        except (Undecided, ZeroDivisionError):
            pass
    if function not in _WHOLE:
        return Real(Rounded(function, *operands))
    if ratio := _as_ratio(operands[0]):
        a, b = ratio
        return a // b if function == "floor" else (a + b - 1) // b
    return Rounded(function, *operands).dim


def _as_ratio(x: Any) -> tuple[Any, Any] | None:
    """One quotient of whole numbers, to which others may be added, as in `(n - 3)/5 + 1`. It is whole when exact."""
    if not isinstance(x, Real):
        return (x if isinstance(x, Sym) else int(x), 1) if _is_whole(x) else None
    ratios = [_as_ratio(operand) for operand in x.atom.operands]
    if x.atom.function not in ("div", "add", "sub") or not (ratios[0] and ratios[1]):
        return None
    (a, b), (c, d) = ratios[0], ratios[1]
    if x.atom.function == "div":
        return (a, c) if b == d == 1 and bounds(c)[0] > 0 else None
    return (a * d + (c if x.atom.function == "add" else -c) * b, b * d) if 1 in (b, d) else None


def scaled(size: Any, scale: Any) -> Any:
    """`size * scale`, where the scale may have been worked out as `wanted / size`."""
    undone = isinstance(scale, Real) and scale.atom.function == "div" and scale.atom.operands[1] == size
    product = scale.atom.operands[0] if undone else float32("mul", size, scale)
    return product if isinstance(product, Sym) or product != int(product) else int(product)


def _is_whole(x: Any) -> bool:
    return bool((x if isinstance(x, Sym) else Fraction(x)).denominator == 1)


def _method(function: str, reflected: bool = False) -> Any:
    def apply(*operands: Any) -> Any:
        if isinstance(operands[-1], np.ndarray):
            return NotImplemented
        return float32(function, *(reversed(operands) if reflected else operands))

    return apply


class Real(Sym):
    """A rounded result. It takes part in no polynomial until `floor` or `ceil` makes it whole."""

    denominator: Any = math.inf

    def __init__(self, atom: Rounded) -> None:
        super().__init__({(atom,): 1})
        self.atom = atom

    def at(self, sizes: Mapping[str, Any]) -> Any:
        return self.atom.at(sizes)

    def never_negative(self) -> bool:
        return bool(self.atom.bounds()[0] >= 0)

    __add__, __sub__, __mul__, __truediv__ = map(_method, _ARITHMETIC)
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_method(name, reflected=True) for name in _ARITHMETIC)
    __floor__, __ceil__ = map(_method, _WHOLE)
    __floordiv__ = __rfloordiv__ = Sym._undecided
