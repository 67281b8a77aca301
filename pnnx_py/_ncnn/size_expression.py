"""ncnn's shape expressions, which work out open sizes at run time from the sizes of a layer's inputs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from .._ir.dims import Apply, Atom, Dim, Shape, Sym, Undecided, known_at_least


def axis_names(rank: int) -> str:
    """ncnn's names for a Mat's axes, outermost first."""
    return ("w", "hw", "chw", "cdhw")[rank - 1]


class SizeExpression(tuple[Any, ...]):
    """Dimensions, and the text that computes them from blobs of the given shapes. Raises `Declined` if none can."""

    text: str

    def __new__(cls, dims: Sequence[Dim], blobs: Sequence[Shape]) -> SizeExpression:
        self = super().__new__(cls, dims)
        named = [
            (dim, f"{n}{axis}") for n, shape in enumerate(blobs) for dim, axis in zip(shape, axis_names(len(shape)))
        ]
        tokens = {dim: token for dim, token in reversed(named) if isinstance(dim, Sym)}
        self.text = ",".join(_text(dim, tokens) for dim in dims)
        return self


def _text(dim: Dim, tokens: dict[Sym, str]) -> str:
    if not isinstance(dim, Sym):
        return str(dim)
    for known, token in tokens.items():
        if isinstance(offset := dim - known, int):
            return f"+({token},{offset})" if offset else token
    terms = [
        _joined("*", [str(factor)] * (factor != 1 or not monomial) + [_atom_text(atom, tokens) for atom in monomial])
        for monomial, factor in dim.terms.items()
    ]
    return _joined("+", sorted(terms))


def _joined(function: str, items: list[str]) -> str:
    return reduce(lambda a, b: f"{function}({a},{b})", items)


def _atom_text(atom: Atom, tokens: dict[Sym, str]) -> str:
    if atom.dim in tokens:
        return tokens[atom.dim]
    if not isinstance(atom, Apply):
        raise Undecided(atom.text)
    a, b = _text(atom.a, tokens), _text(atom.b, tokens)
    if atom.function == "//" and isinstance(atom.b, Sym):
        b = f"max({b},1)"  # loading evaluates the expression with all sizes 0
    if atom.function == "//" and not known_at_least(atom.a, 0):
        return f"floor(/({a},{b}))"  # ncnn's `//` rounds towards zero
    return f"{atom.function}({a},{b})"
