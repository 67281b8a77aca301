"""Dimensions: integers, or polynomials over the sizes that a model leaves open.

Polynomials are kept in a normal form, so `==` is structural. An order comparison is answered only
if it holds at every size; otherwise it raises `Undecided`, which makes a rule decline.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from .. import _limits
from .._errors import Declined

Monomial: TypeAlias = "tuple[Atom, ...]"

LARGEST_SIZE = 2**31 - 1  # of a Mat's axis
_LARGEST_DENOMINATOR = 4096  # keeps size expressions within ncnn's 32-bit arithmetic
_PROOF_STEPS = 48  # each `min` or `max` doubles the cases


class Undecided(Declined):
    """The answer depends on a size that is known only at run time."""

    def __init__(self, size: object) -> None:
        super().__init__(f"depends on the open size {size}")


class Overgrown(Undecided):
    """A formula may double in length with each operator, and all work on it would too."""

    def __init__(self) -> None:
        Declined.__init__(self, "the formula for an open size has grown past the limit")


class Atom:
    """A factor that the polynomials cannot see into: a symbol, or a function of other dimensions."""

    function = ""
    operands: tuple[Any, ...] = ()
    depth = 0

    def __init__(self, text: str) -> None:
        self.text = text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text

    @property
    def dim(self) -> Sym:
        return Sym({(self,): 1})

    def bounds(self) -> tuple[Any, Any]:
        raise NotImplementedError

    def at(self, sizes: Mapping[str, Any]) -> Any:
        return sizes[self.text]

    def rebuilt(self, *operands: Any) -> Any:
        return self.dim


class Symbol(Atom):
    """An open axis of an input. Its range narrows as operators are found to need it."""

    def __init__(self, name: str, scope: Any) -> None:
        super().__init__(name)
        self.scope, self.low, self.high = scope, 1, LARGEST_SIZE

    def bounds(self) -> tuple[Any, Any]:
        return self.low, self.high


class DataSize(Symbol):
    """A size that the model computes from its data. It may be 0, and only a run can check what is assumed of it."""

    def __init__(self, name: str, scope: Any, low: int, high: int, source: str) -> None:
        super().__init__(name, scope)
        self.low, self.high = self.natural = low, high
        self.source = source  # the node that needs it


class Compound(Atom):
    """A function of other dimensions. Formulas share their parts, so each part remembers its bounds."""

    def __init__(self, text: str, function: str, operands: tuple[Any, ...]) -> None:
        super().__init__(text)
        self.function, self.operands, self.symbols = function, operands, symbols_of(operands)
        inner = (atom for x in operands if isinstance(x, Sym) for monomial in x.terms for atom in monomial)
        self.depth = 1 + max((atom.depth for atom in inner), default=0)
        if len(text) > _limits.SIZE_CHARACTERS or self.depth > _limits.SIZE_DEPTH:
            raise Overgrown
        self._ranges: object = None

    def bounds(self) -> tuple[Any, Any]:
        ranges = [(symbol.low, symbol.high) for symbol in self.symbols]
        if ranges != self._ranges:
            self._bounds, self._ranges = self._find_bounds(), ranges
        return self._bounds

    def _find_bounds(self) -> tuple[Any, Any]:
        raise NotImplementedError


class Apply(Compound):
    """`//`, `min` or `max` of two dimensions."""

    def __init__(self, function: str, a: Dim, b: Dim) -> None:
        text = f"({_grouped(a)}//{_grouped(b)})" if function == "//" else f"{function}({a},{b})"
        super().__init__(text, function, (a, b))
        self.a, self.b = a, b

    def _find_bounds(self) -> tuple[Any, Any]:
        (a_low, a_high), (b_low, b_high) = bounds(self.a), bounds(self.b)
        if self.function == "//":
            corners = [a // max(b, 1) for a in (a_low, a_high) for b in (b_low, b_high)]
            return min(corners), max(corners)
        pick = min if self.function == "min" else max
        return pick(a_low, b_low), pick(a_high, b_high)

    def at(self, sizes: Mapping[str, Any]) -> Any:
        function = {"//": np.floor_divide, "min": np.minimum, "max": np.maximum}[self.function]
        with np.errstate(divide="ignore"):
            result = function(*substitute(self.operands, sizes))
        return result if np.ndim(result) else int(result)

    def rebuilt(self, *operands: Any) -> Any:
        a, b = operands
        return a // b if self.function == "//" else (minimum if self.function == "min" else maximum)(a, b)


class Sym:
    """A polynomial with at least one atom. Coefficients are fractions only for sizes cast to float."""

    def __init__(self, terms: dict[Monomial, Any]) -> None:
        self.terms = terms

    @functools.cached_property
    def text(self) -> str:
        parts = []
        for monomial in sorted(self.terms, key=lambda monomial: (-len(monomial), _rank(monomial))):
            factor = self.terms[monomial]
            words = [str(abs(factor))] * (abs(factor) != 1 or not monomial) + [atom.text for atom in monomial]
            parts.append("+-"[factor < 0] + "*".join(words))
        return "".join(parts).removeprefix("+")

    @functools.cached_property
    def symbols(self) -> tuple[Symbol, ...]:
        atoms: list[Any] = [atom for monomial in self.terms for atom in monomial]
        found = {symbol for atom in atoms for symbol in ([atom] if isinstance(atom, Symbol) else atom.symbols)}
        return tuple(sorted(found, key=lambda symbol: symbol.text))

    @functools.cached_property
    def denominator(self) -> int:
        return math.lcm(*(factor.denominator for factor in self.terms.values()))

    def at(self, sizes: Mapping[str, Any]) -> Any:
        scale = self.denominator
        total = sum(int(f * scale) * math.prod(atom.at(sizes) for atom in atoms) for atoms, f in self.terms.items())
        return total / scale if scale > 1 else total

    def never_negative(self) -> bool:
        return _positive(self * self.denominator + 1)

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sym) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.text)

    def __add__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        total = dict(self.terms)
        for monomial, factor in _terms(other).items():
            total[monomial] = total.get(monomial, 0) + factor
        return _normal(total)

    def __mul__(self, other: Any) -> Any:
        if type(other) is int:
            return self if other == 1 else _normal({monomial: f * other for monomial, f in self.terms.items()})
        if isinstance(other, np.ndarray):
            return NotImplemented
        if isinstance(other, tuple | list | str):
            raise Undecided(self)
        product: dict[Monomial, Any] = {}
        for left, a in self.terms.items():
            for right, b in _terms(other).items():
                monomial = _sorted(left + right)
                product[monomial] = product.get(monomial, 0) + a * b
                if len(product) > _limits.SIZE_TERMS or len(monomial) > _limits.SIZE_FACTORS:
                    raise Overgrown
        return _normal(product)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        quotient = exact_quotient(self, other) if isinstance(other, Sym) else self * (1 / Fraction(_number(other)))
        if quotient is None:
            raise Undecided(other)
        return quotient

    def __floordiv__(self, other: Any) -> Any:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _floor_divide(other, self)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def __floor__(self) -> Any:
        return self * self.denominator // self.denominator if self.denominator > 1 else self

    def __ceil__(self) -> Any:
        return math.floor(self + Fraction(self.denominator - 1, self.denominator))

    def __trunc__(self) -> Any:
        return self if self.denominator == 1 else math.floor(self) if self >= 0 else math.ceil(self)

    def __abs__(self) -> Any:
        return maximum(self, -self)

    def __ge__(self, other: Any) -> bool:
        if known_at_least(self, other):
            return True
        if _positive(other - self):
            return False
        raise Undecided(self)

    def __le__(self, other: Any) -> bool:
        return bool(-self >= -other)

    def __gt__(self, other: Any) -> bool:
        return not self <= other

    def __lt__(self, other: Any) -> bool:
        return not self >= other

    def __bool__(self) -> bool:
        if _positive(self) or _positive(-self):
            return True
        raise Undecided(self)

    def _undecided(self, *_: object) -> Any:
        raise Undecided(self)

    __int__ = __index__ = __float__ = __rtruediv__ = __pow__ = __rpow__ = __round__ = _undecided


Dim: TypeAlias = int | Sym
Shape: TypeAlias = tuple[Dim, ...]


def _grouped(dim: Dim) -> str:
    return str(dim) if str(dim).isidentifier() or isinstance(dim, int) else f"({dim})"


def _sorted(atoms: Iterable[Atom]) -> Monomial:
    return tuple(sorted(atoms, key=lambda atom: atom.text))


def _without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    """None unless it has all of them."""
    rest = list(monomial)
    for atom in factors:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def _rank(monomial: Monomial) -> tuple[int, list[str]]:
    return len(monomial), [atom.text for atom in monomial]


def _number(value: Any) -> int | Fraction:
    if isinstance(value, int | Fraction):
        return value
    if not math.isfinite(value) or Fraction(float(value)).denominator > _LARGEST_DENOMINATOR:
        raise Undecided(f"scaled by {value}")
    return int(value) if value == int(value) else Fraction(float(value))


def _terms(value: Any) -> dict[Monomial, Any]:
    return value.terms if isinstance(value, Sym) else {(): _number(value)}


def _normal(terms: dict[Monomial, Any]) -> Any:
    terms = {monomial: int(f) if f.denominator == 1 else f for monomial, f in terms.items() if f}
    if len(terms) > _limits.SIZE_TERMS:
        raise Overgrown
    return Sym(terms) if any(terms) else terms.get((), 0)


def symbols_of(dims: Iterable[object]) -> list[Symbol]:
    return list(dict.fromkeys(symbol for dim in dims if isinstance(dim, Sym) for symbol in dim.symbols))


def data_sizes_of(dims: Iterable[object]) -> list[DataSize]:
    return [symbol for symbol in symbols_of(dims) if isinstance(symbol, DataSize)]


def is_static(dims: Iterable[object]) -> bool:
    return Sym not in map(type, dims)


def named_sizes(dims: Iterable[Dim]) -> list[int | str]:
    """As JSON and ONNX hold a shape: an open size is its text."""
    return [dim if isinstance(dim, int) else str(dim) for dim in dims]


def product(dims: Iterable[Dim]) -> Dim:
    return math.prod(dims)


def bounds(dim: Any) -> tuple[Any, Any]:
    """An interval that holds `dim` at every size."""
    if type(dim) is int:
        return dim, dim
    low = high = 0
    for monomial, factor in _terms(dim).items():
        ends = [factor, factor]
        for atom in monomial:
            corners = [end * bound for bound in atom.bounds() for end in ends]
            ends = [min(corners), max(corners)]
        low, high = low + ends[0], high + ends[1]
    return low, high


def _positive(value: Any, steps: Iterator[int] | None = None) -> bool:
    """Proves `value > 0`: by intervals, after opening as many linear atoms as that takes. It may give up."""
    if bounds(value)[0] > 0:
        return True
    steps = steps or iter(range(_PROOF_STEPS))
    if next(steps, None) is None:
        return False
    linear = [m[0] for m in _terms(value) if len(m) == 1 and isinstance(m[0], Apply)]
    linear = [atom for atom in linear if atom.function != "//" or isinstance(atom.b, int)]
    if not linear:
        return False
    atom = max(linear, key=lambda atom: len(atom.text))
    factor = value.terms[atom,]
    rest = value - atom.dim * factor
    if atom.function == "//":
        least: Any = atom.a - atom.b + 1 if factor > 0 else atom.a
        return _positive(rest + least * (Fraction(factor) / atom.b), steps)
    enough = any if (atom.function == "max") == (factor > 0) else all
    return enough(_positive(rest + side * factor, steps) for side in (atom.a, atom.b))


def known_at_least(a: Any, b: Any) -> bool:
    """Whether `a >= b` is proven for every size."""
    gap = a - b
    return gap.never_negative() if isinstance(gap, Sym) else bool(gap >= 0)


def may_be_empty(dim: object) -> bool:
    """Only a size that comes from data may: inputs are never empty."""
    return bool(data_sizes_of([dim])) and not known_at_least(dim, 1)


def _extreme(function: str, a: Any, b: Any) -> Any:
    for large, small in ((a, b), (b, a)):
        if known_at_least(large, small):
            return large if function == "max" else small
    if math.inf in (denominators := [(x if isinstance(x, Sym) else _number(x)).denominator for x in (a, b)]):
        raise Undecided(a - b)
    scale = math.lcm(*denominators)
    a, b = sorted((_normal(_terms(side * scale)) for side in (a, b)), key=str)
    return Apply(function, a, b).dim / scale


def maximum(a: Any, b: Any) -> Any:
    return _extreme("max", a, b) if isinstance(a, Sym) or isinstance(b, Sym) else max(a, b)


def minimum(a: Any, b: Any) -> Any:
    return _extreme("min", a, b) if isinstance(a, Sym) or isinstance(b, Sym) else min(a, b)


def exact_quotient(a: Any, b: Any) -> Dim | None:
    """`a / b`, if that is a whole number at every size."""
    if not isinstance(a, Sym) and not isinstance(b, Sym):
        return None if b == 0 or a % b else a // b
    divisor, quotient = _terms(b), 0
    lead = max(divisor, key=_rank)
    while a != 0:
        top = max(_terms(a), key=_rank)
        if (rest := _without(top, lead)) is None or not divisor[lead] or _terms(a)[top] % divisor[lead]:
            return None
        step = _normal({rest: _terms(a)[top] // divisor[lead]})
        quotient, a = quotient + step, a - step * b
    return quotient


def _floor_divide(a: Any, b: Any) -> Any:
    if isinstance(b, Sym):
        quotient = exact_quotient(a, b)
        return Apply("//", a, b).dim if quotient is None else quotient
    b = _number(b)
    if a.denominator > 1 or not isinstance(b, int) or b < 0:
        return math.floor(a / b)
    if max((factor for monomial, factor in a.terms.items() if monomial and factor % b), default=0) < 0:
        return -((b - 1 - a) // b)  # so that `n + -n % 8` is `8*((n+7)//8)`
    whole = _normal({monomial: factor // b for monomial, factor in a.terms.items()})
    rest = a - whole * b
    if not isinstance(rest, Sym):
        return whole
    common = math.gcd(b, *(factor for monomial, factor in rest.terms.items() if monomial))
    if common > 1:
        return whole + _normal({monomial: f // common for monomial, f in rest.terms.items()}) // (b // common)
    for monomial, factor in rest.terms.items():
        inner = monomial[0] if len(monomial) == 1 and factor == 1 else None
        if isinstance(inner, Apply) and inner.function == "//" and isinstance(inner.b, int):
            return whole + (inner.a + (rest - inner.dim) * inner.b) // (inner.b * b)
    low, high = Apply("//", rest, b).bounds()
    return whole + (low if low == high else Apply("//", rest, b).dim)


def substitute(value: Any, sizes: Mapping[str, Any]) -> Any:
    """`value` with each symbol given a size, or an array of sizes. Looks inside tuples and symbolic arrays."""
    if isinstance(value, tuple):
        return tuple(substitute(item, sizes) for item in value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.reshape(substitute(tuple(value.flat), sizes), value.shape)
    return value.at(sizes) if isinstance(value, Sym) else value


def respelled(dim: Any, solutions: Mapping[Any, Any]) -> Any:
    """`dim` with some atoms replaced, and the others simplified afresh: their symbols' ranges may have narrowed."""
    done = dict(solutions)

    def of_atom(atom: Atom) -> Any:
        if atom not in done:
            done[atom] = atom.rebuilt(*map(of_sum, atom.operands))
        return done[atom]

    def of_sum(size: Any) -> Any:
        if not isinstance(size, Sym):
            return size
        terms = [
            functools.reduce(operator.mul, [*map(of_atom, atoms), *[f] * (f != 1 or not atoms)])
            for atoms, f in size.terms.items()
        ]
        total = functools.reduce(operator.add, terms)
        return int(total) if isinstance(total, Fraction) and total.denominator == 1 else total

    return of_sum(dim)
