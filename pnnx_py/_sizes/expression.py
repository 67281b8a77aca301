"""ncnn's shape expressions, which work out open sizes at run time from the sizes of a layer's inputs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from .._errors import Declined
from .dims import Atom, Dim, Shape, Sym, Symbol, Undecided, exact_quotient, known_at_least, symbols_of
from .reals import Rounded

_LONGEST_TEXT = 255  # of any text in a .param file
_SPELLINGS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "fmin": "min", "fmax": "max"}


def axis_names(rank: int) -> str:
    """ncnn's names for a Mat's axes, outermost first."""
    return ("w", "hw", "chw", "cdhw")[rank - 1]


class SizeExpression(tuple[Any, ...]):
    """Dimensions, and the text that computes them from blobs of the given shapes. Raises `Declined` if none can."""

    text: str

    def __new__(cls, dims: Sequence[Dim], blobs: Sequence[Shape]) -> SizeExpression:
        self = super().__new__(cls, dims)
        self.text = ",".join(map(_Writer(blobs).text, dims))
        if len(self.text) > _LONGEST_TEXT:
            raise Declined(f"the expression for {list(dims)} is longer than {_LONGEST_TEXT} characters")
        return self

    @classmethod
    def spelled(cls, dims: Sequence[Dim], text: str) -> SizeExpression:
        """With a text that the caller vouches for."""
        self = super().__new__(cls, dims)
        self.text = text
        return self


class _Writer:
    def __init__(self, blobs: Sequence[Shape]) -> None:
        axes = [
            (dim, f"{n}{axis}") for n, shape in enumerate(blobs) for dim, axis in zip(shape, axis_names(len(shape)))
        ]
        self.known = {dim: token for dim, token in reversed(axes) if isinstance(dim, Sym)}
        self.written: dict[Dim, str | None] = {}
        for dim in list(self.known) * 2:  # a factor that one axis gives away may unlock another
            self._learn_factors(dim)

    def _learn_factors(self, dim: Sym) -> None:
        """An axis of `32*n + 1` or `n*m` tells `n`, if the rest is known."""
        for atom in dict.fromkeys(atom for monomial in dim.terms for atom in monomial if atom.dim not in self.known):
            rest = sum(Sym({m: f}) if m else f for m, f in dim.terms.items() if atom not in m)
            with contextlib.suppress(Undecided):
                scale: Any = exact_quotient(dim - rest, atom.dim)
                if scale in (1, -1) or known_at_least(scale, 1):
                    excess = f"-({self.known[dim]},{self.text(rest)})" if rest != 0 else self.known[dim]
                    self.known[atom.dim] = excess if scale == 1 else f"//({excess},{self._divisor(scale)})"
                    self.written.clear()

    def _divisor(self, dim: Dim) -> str:
        """Loading evaluates the expression with all sizes 0."""
        return f"max({self.text(dim)},1)" if symbols_of([dim]) else str(dim)

    def text(self, dim: Any) -> str:
        """Each dimension is tried once: there are several ways to write one, and they share their parts."""
        if not isinstance(dim, Sym):
            return str(dim if isinstance(dim, int) else np.float32(dim))
        if dim not in self.written:
            self.written[dim] = None
            self.written[dim] = self._sum(dim)
        if (text := self.written[dim]) is None:
            raise Undecided(dim)
        return text

    def _sum(self, dim: Sym) -> str:
        if 1 < dim.denominator < np.inf:
            return f"/({self.text(dim * dim.denominator)},{dim.denominator})"
        for known, token in self.known.items() if dim.denominator == 1 else ():
            if isinstance(offset := dim - known, int):
                return f"+({token},{offset})" if offset else token
        with contextlib.suppress(Undecided):
            return self._factored(dim)
        return _joined("+", sorted(self._term(monomial, factor) for monomial, factor in dim.terms.items()))

    def _factored(self, dim: Sym) -> str:
        for known, token in self.known.items():
            if (quotient := exact_quotient(dim, known)) is not None:
                with contextlib.suppress(Undecided):
                    return f"*({token},{self.text(quotient)})"
        raise Undecided(dim)

    def _term(self, monomial: Sequence[Atom], factor: int) -> str:
        return _joined("*", [str(factor)] * (factor != 1 or not monomial) + list(map(self._atom, monomial)))

    def _atom(self, atom: Any) -> str:
        if atom.dim in self.known:
            return self.known[atom.dim]
        if isinstance(atom, Symbol):
            raise Undecided(atom.text)
        if isinstance(atom, Rounded) or atom.function != "//":
            return f"{_SPELLINGS.get(atom.function, atom.function)}({','.join(map(self.text, atom.operands))})"
        ways = []
        for a, b in [*self._from_known_quotients(atom), atom.operands]:
            with contextlib.suppress(Undecided):
                operands = f"{self.text(a)},{self._divisor(b)}"
                # ncnn's `//` rounds towards zero.
                ways.append(f"//({operands})" if known_at_least(atom.a, 0) else f"floor(/({operands}))")
        if not ways:
            raise Undecided(atom.text)
        return min(ways, key=len)

    def _from_known_quotients(self, atom: Any) -> Iterator[tuple[Dim, Dim]]:
        """`(n+8)//32` is `(n//8 + 1)//4`, where only `n//8` is known."""
        for inner in (factor for known in self.known for term in known.terms for factor in term if factor.dim == known):
            if inner.function == "//":
                a, b = inner.operands
                step, offset = exact_quotient(atom.b, b), exact_quotient(atom.a - a, b)
                if isinstance(step, int) and step > 0 and offset is not None:
                    yield inner.dim + offset, step


def _joined(function: str, items: list[str]) -> str:
    return reduce(lambda a, b: f"{function}({a},{b})", items)
