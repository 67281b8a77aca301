"""What a model's operators imply about its open sizes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._errors import ShapeError
from .dims import Dim, Shape, Sym, Symbol, known_at_least, substitute, symbols_of

_SEARCHED = 1 << 16  # sizes up to this are tried one by one, to narrow a range or to find a sample


class Assumption(NamedTuple):
    """`left == right` or `left >= right`: the converted model is right only at sizes where it holds."""

    left: Dim
    relation: str
    right: Dim

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"

    @property
    def symbols(self) -> list[Symbol]:
        return symbols_of([self.left, self.right])

    def holds(self, sizes: Mapping[str, Any]) -> Any:
        with np.errstate(divide="ignore"):
            gap = substitute(self.left - self.right, sizes)
        return gap == 0 if self.relation == "==" else gap >= 0


class Sizes:
    """The open sizes of one graph, and the assumptions made about them."""

    def __init__(self) -> None:
        self.symbols: dict[str, Symbol] = {}
        self.assumptions: list[Assumption] = []
        self._samples: dict[int, dict[str, int]] = {}

    def open(self, name: str) -> Sym:
        if name not in self.symbols:
            self.symbols[name] = Symbol(name, self)
            self._samples.clear()
        return self.symbols[name].dim

    def assume(self, assumption: Assumption) -> None:
        if assumption in self.assumptions:
            return
        if len(assumption.symbols) == 1:
            _narrow(assumption.symbols[0], assumption)
        self.assumptions.append(assumption)
        self._samples.clear()

    def sample(self, near: int) -> dict[str, int]:
        """Sizes that meet every assumption, close to `near` and unlike one another where they may be."""
        if near not in self._samples:
            chosen: dict[str, Any] = {}
            for position, (name, symbol) in enumerate(self.symbols.items()):
                chosen[name] = candidates = _candidates(symbol)
                for assumption in self.assumptions:
                    if symbol in assumption.symbols and all(s.text in chosen for s in assumption.symbols):
                        chosen[name] = candidates = candidates[assumption.holds(chosen)]
                if not candidates.size:
                    raise ShapeError(f"found no size of {name} with {' and '.join(map(str, self.assumptions))}")
                chosen[name] = int(candidates[np.abs(candidates - near - position * (near // 4 + 1)).argmin()])
            self._samples[near] = chosen
        return self._samples[near]


def _candidates(symbol: Symbol) -> Any:
    return np.arange(symbol.low, min(symbol.high, symbol.low + _SEARCHED) + 1)


def _narrow(symbol: Symbol, assumption: Assumption) -> None:
    tried = _candidates(symbol)
    fitting = tried[assumption.holds({symbol.text: tried})]
    if fitting.size:
        symbol.low = int(fitting[0])
        if fitting[-1] < tried[-1] // 2:  # a periodic condition, such as divisibility, has no last solution
            symbol.high = int(fitting[-1])
    elif tried[-1] == symbol.high:
        raise ShapeError(f"no size gives {assumption}")


def _assume(left: Dim, relation: str, right: Dim) -> None:
    assumption = Assumption(left, relation, right)
    assumption.symbols[0].scope.assume(assumption)


def unify(a: Dim, b: Dim, what: str = "sizes") -> Dim:
    """The simpler of two sizes that an operator needs to be equal."""
    if a == b:
        return a
    if known_at_least(a, b + 1) or known_at_least(b, a + 1):
        raise ShapeError(f"{what} do not fit: {a} against {b}")
    simple, other = sorted((a, b), key=lambda dim: (isinstance(dim, Sym), len(str(dim)), str(dim)))
    _assume(other, "==", simple)
    return simple


def at_least(dim: Dim, least: Dim, what: str) -> Dim:
    """`dim`, which an operator needs to be `least` or more."""
    if known_at_least(least, dim + 1):
        raise ShapeError(f"{what} is {dim}, but must be at least {least}")
    if not known_at_least(dim, least):
        _assume(dim, ">=", least)
    return dim


def broadcast(*shapes: Shape) -> Shape:
    """NumPy's rule. An open size is taken to be the other side's, not 1."""
    rank = max(map(len, shapes))
    result: list[Dim] = [1] * rank
    for shape in shapes:
        for axis, dim in enumerate(shape, rank - len(shape)):
            if dim != 1 and dim != result[axis]:
                what = f"shapes {' and '.join(str(list(s)) for s in shapes)}"
                result[axis] = dim if result[axis] == 1 else unify(result[axis], dim, what)
    return tuple(result)


def agree(a: Shape, b: Shape) -> bool:
    """Whether two shapes are the same, if perhaps spelled differently. A safety net, not a proof."""
    if a == b:
        return True
    symbols = symbols_of(a + b)
    samples = [symbols[0].scope.sample(near) for near in (7, 66, 333, 1000)] if symbols else []
    return bool(samples) and all(substitute(a, sizes) == substitute(b, sizes) for sizes in samples)
