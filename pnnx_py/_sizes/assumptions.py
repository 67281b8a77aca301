"""A graph's open sizes, and the assumptions under which its conversion is right.

Assumptions about one size are settled by trying values. Those that determine a size become solutions, such as
`total = past + new` or `h = 32*(h//32)`, with which shapes that must be equal are also spelled alike.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._errors import ShapeError
from .dims import (
    LARGEST_SIZE,
    Apply,
    Atom,
    DataSize,
    Dim,
    Sym,
    Symbol,
    data_sizes_of,
    known_at_least,
    respelled,
    substitute,
    symbols_of,
)
from .names import identifier

_DENSE = 1 << 16  # every size up to this is tried, and a few beyond
_DRAWS, _SPREAD = 2048, 13  # random sizes lie within 2**_SPREAD steps of their centre, and mostly close to it
_GRID = 1 << 18  # combinations of several sizes that are tried
_SEARCHED_DRAWS, _MOST_RESIDUES = 64, 8


class Assumption(NamedTuple):
    left: Dim
    relation: str  # "==" or ">="
    right: Dim

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"

    @property
    def symbols(self) -> list[Symbol]:
        return symbols_of([self.left, self.right])

    @property
    def is_about_data(self) -> bool:
        return bool(data_sizes_of([self.left, self.right]))

    def holds(self, sizes: Mapping[str, Any]) -> Any:
        gap = substitute(self.left - self.right, sizes)
        return gap == 0 if self.relation == "==" else gap >= 0


class Checkpoint(NamedTuple):
    """What a `Sizes` knew at one time. Its two lists only grow, so their lengths are enough."""

    assumptions: int
    solutions: int
    ranges: dict[Symbol, tuple[int, int]]
    fitting: dict[Symbol, Any]
    stretches: tuple[tuple[Dim, Dim], ...]


class Sizes:
    def __init__(self) -> None:
        self.symbols: dict[str, Symbol] = {}
        self.assumptions: list[Assumption] = []
        self.solutions: list[tuple[Atom, Dim]] = []  # to be applied in order
        self._stretches: tuple[tuple[Dim, Dim], ...] = ()  # the first is 1 or the second; nothing is concluded from it
        self._fitting: dict[Symbol, Any] = {}  # the tried values that meet the assumptions about that symbol alone
        self._spellings: dict[str, str] = {}  # of the model's names
        self._points: dict[str, Any] | None = None
        self._checkpoint: Checkpoint | None = None
        self._numbers = itertools.count()  # not rolled back, so that a name stands for one size

    def open(self, name: str) -> Sym:
        """The size that the model calls `name`."""
        if self._spellings.get(name) not in self.symbols:
            self._spellings[name] = word = identifier(name, self.symbols)
            self.symbols[word] = Symbol(word, self)
            self._changed()
        return self.symbols[self._spellings[name]].dim

    def forget(self, symbols: Container[Symbol]) -> None:
        """For the sizes of an input that is removed before anything is assumed."""
        self.symbols = {name: symbol for name, symbol in self.symbols.items() if symbol not in symbols}
        self._changed()

    def of_data(self, low: int, high: int, source: str, name: str = "") -> Sym:
        """A new size, which the model computes and which lies within these bounds whatever the data."""
        word = identifier(name or f"size{next(self._numbers)}", self.symbols)
        self.symbols[word] = DataSize(word, self, low, high, source)
        self._changed()
        return self.symbols[word].dim

    @property
    def of_inputs(self) -> list[str]:
        return [name for name, symbol in self.symbols.items() if not isinstance(symbol, DataSize)]

    def checkpoint(self) -> Checkpoint:
        """The same object until something is learnt, so that an attempt which assumes nothing costs nothing."""
        if self._checkpoint is None:
            ranges = {symbol: symbol.bounds() for symbol in self.symbols.values()}
            lengths = len(self.assumptions), len(self.solutions)
            self._checkpoint = Checkpoint(*lengths, ranges, dict(self._fitting), self._stretches)
        return self._checkpoint

    def roll_back(self, checkpoint: Checkpoint) -> None:
        """Forgets all that was opened, assumed and solved since."""
        if checkpoint is self._checkpoint:
            return
        del self.assumptions[checkpoint.assumptions :], self.solutions[checkpoint.solutions :]
        self.symbols, self._stretches = {symbol.text: symbol for symbol in checkpoint.ranges}, checkpoint.stretches
        for symbol, (low, high) in checkpoint.ranges.items():
            symbol.low, symbol.high = low, high
        self._fitting, self._points, self._checkpoint = dict(checkpoint.fitting), None, checkpoint

    def _changed(self) -> None:
        self._points = self._checkpoint = None

    def solved(self, dim: Any) -> Any:
        """`dim` in its simplest spelling, given all that is known now."""
        dim = respelled(dim, {})
        for atom, value in self.solutions:
            if isinstance(dim, Sym) and atom.text in dim.text:
                dim = respelled(dim, {atom: value})
        return dim

    def readable(self, dim: Dim) -> Any:
        """Takes back solutions such as `h = 32*(h//32)`, which only the converter finds simpler."""
        periodic = {symbol: pair for symbol in symbols_of([dim]) if (pair := _progression(self._values(symbol)))}
        whole = {Apply("//", symbol.dim, step): (symbol.dim - rest) / step for symbol, (step, rest) in periodic.items()}
        return math.floor(respelled(dim, whole))

    def assume(self, given: Assumption) -> None:
        new = Assumption(self.solved(given.left), given.relation, self.solved(given.right))
        if not isinstance(new.left - new.right, Sym):
            if not new.holds({}):
                raise self._contradiction(given)
        elif len(new.symbols) == 1:
            self._narrow(new.symbols[0], new)
        elif new not in self.assumptions and not self._implied(new):
            self._relate(new)

    def define(self, size: Sym, value: Dim) -> None:
        """A size from data of which nothing is assumed stands for `value` from now on."""
        self._solve(size.symbols[0], value)

    def stretch(self, size: Dim, target: Dim) -> None:
        """Assumes that `size` is 1 or `target`."""
        self._stretches, self._checkpoint = (*self._stretches, (size, target)), None

    def _values(self, symbol: Symbol) -> Any:
        if isinstance(symbol, DataSize) and symbol not in self._fitting:
            return _tried_within(*symbol.natural)
        return self._fitting.get(symbol, _tried())

    def _narrow(self, symbol: Symbol, new: Assumption) -> None:
        before = self._values(symbol)
        fitting = before[new.holds({symbol.text: before})]
        if not fitting.size:
            raise self._contradiction(new)
        if fitting.size == before.size:
            return
        self._fitting[symbol] = fitting
        self._record(new)
        symbol.low = int(fitting[0])
        if fitting[-1] < _DENSE * 3 // 4:  # a periodic condition, such as divisibility, has no last solution
            symbol.high = int(fitting[-1])
        if symbol.low == symbol.high:
            self._solve(symbol, symbol.low)
        elif (pair := _progression(fitting)) and pair != _progression(before):
            self.solutions.append((symbol, symbol.dim // pair[0] * pair[0] + pair[1]))

    def _implied(self, new: Assumption) -> bool:
        if new.relation == ">=":
            return known_at_least(new.left, new.right)
        return _is_smooth(new) and bool(new.holds(self.points).all())

    def _relate(self, new: Assumption) -> None:
        for atom, value in _isolated(new.left - new.right) if new.relation == "==" else ():
            if isinstance(atom, Apply) and atom.function != "//" and value in atom.operands:
                other = sum(atom.operands) - value
                large, small = (other, value) if atom.function == "min" else (value, other)
                self.assume(Assumption(large, ">=", small))
                return self._solve(atom, value)
            if isinstance(atom, Symbol) and self._follows_from(atom, value):
                self._record(new)
                return self._solve(atom, value)
        parts = [] if new.is_about_data else self._separated(new)
        for part in parts:
            self.assume(part)
        return None if parts else self._record(new)

    def _follows_from(self, symbol: Symbol, value: Dim) -> bool:
        """Whether `value` can stand for the symbol. A size from data is not known before it has been computed."""
        names = list(self.symbols)
        is_data = isinstance(symbol, DataSize)
        in_time = all(is_data and names.index(s.text) < names.index(symbol.text) for s in data_sizes_of([value]))
        return in_time and symbol not in symbols_of([value]) and known_at_least(value, 0 if is_data else 1)

    def _separated(self, new: Assumption) -> list[Assumption]:
        """`(h//4)*(w//4)*16 == h*w` says one thing of each size: what is left once the others have sizes that fit."""
        side = round(_GRID ** (1 / len(new.symbols)))
        columns = np.meshgrid(*(self._values(symbol)[:side] for symbol in new.symbols), sparse=True, indexing="ij")
        grid = {symbol.text: column for symbol, column in zip(new.symbols, columns)}
        if not (_is_smooth(new) and (fits := new.holds(grid)).any()):
            return []
        fitting = {s: int(column.flat[n]) for s, column, n in zip(new.symbols, columns, np.argwhere(fits)[0])}
        rests = [{other: size for other, size in fitting.items() if other != symbol} for symbol in fitting]
        try:
            parts = [Assumption(respelled(new.left, rest), "==", respelled(new.right, rest)) for rest in rests]
        except ZeroDivisionError:  # the smallest sizes may make a divisor such as `n//128` zero
            return []
        for sizes in (grid, self.points):
            if np.any(new.holds(sizes) != functools.reduce(np.logical_and, (part.holds(sizes) for part in parts))):
                return []
        return parts

    def _record(self, new: Assumption) -> None:
        self.assumptions.append(new)
        self._changed()

    def _solve(self, atom: Atom, value: Dim) -> None:
        """What was assumed about the atom now holds of its value."""
        self.solutions.append((atom, value))
        self._changed()
        for earlier in [assumption for assumption in self.assumptions if atom in assumption.symbols]:
            self.assume(earlier)

    def _contradiction(self, *new: Assumption) -> ShapeError:
        return ShapeError(f"found no input size with {' and '.join(map(str, [*self.assumptions, *new]))}")

    @property
    def points(self) -> dict[str, Any]:
        """Many sizes that meet every assumption, as an array for each name. The smallest are among them."""
        self._points = self._points or self._draw(dict.fromkeys(self.symbols, 1))
        return self._points

    def sample(self, near: int, *, alike: bool = False) -> dict[str, int]:
        """Sizes that meet every assumption, close to `near` and, unless `alike`, different from one another."""
        checkpoint = self.checkpoint()
        try:
            for size, target in self._stretches:
                try:
                    self.assume(Assumption(size, "==", target))
                except ShapeError:
                    self.assume(Assumption(size, "==", 1))
            return self._nearest(near, alike)
        finally:
            self.roll_back(checkpoint)

    def _nearest(self, near: int, alike: bool) -> dict[str, int]:
        centres = {name: near + (not alike) * n * (near // 4 + 1) for n, name in enumerate(self.symbols)}
        try:
            points = self._draw(centres)
        except ShapeError:  # an equation such as h*w == 49 has only small solutions
            points = self.points
        best = np.argmin(sum(np.abs(points[name] - centre) for name, centre in centres.items()))
        return {name: int(points[name][best]) for name in self.symbols}

    def _draw(self, centres: Mapping[str, int]) -> dict[str, Any]:
        """Symbol by symbol, drops the draws that break an assumption and repeats the others in their place."""
        if not self.symbols:
            return {}
        random, points = np.random.default_rng(0), dict[str, Any]()
        derived = {a: self.solved(v) for a, v in self.solutions if isinstance(a, Symbol) and a not in symbols_of([v])}
        order = sorted(self.symbols.values(), key=derived.__contains__)
        decided_by = defaultdict(list)
        for assumption in self.assumptions:
            last = max(assumption.symbols, key=order.index)
            if len(assumption.symbols) > 1 or last in derived:  # the values drawn meet the others
                decided_by[last].append(assumption)
        for symbol in order:
            if symbol in derived:
                points[symbol.text] = np.broadcast_to(substitute(derived[symbol], points), _DRAWS)
            else:
                points[symbol.text] = _scattered(self._values(symbol), centres[symbol.text], random)
            kept = np.all([np.ones(_DRAWS, bool), *(claim.holds(points) for claim in decided_by[symbol])], axis=0)
            if not kept.any():
                points = self._searched(symbol, points, decided_by[symbol])
            elif not kept.all():
                points = {name: np.resize(sizes[kept], _DRAWS) for name, sizes in points.items()}
        return points

    def _searched(self, symbol: Symbol, points: Mapping[str, Any], claims: list[Assumption]) -> dict[str, Any]:
        """Chance seldom meets an equation. This tries many values of one symbol with some draws of the others."""
        grid = {name: sizes[:_SEARCHED_DRAWS, None] for name, sizes in points.items()}
        grid[symbol.text] = self._values(symbol)[: _DENSE // 4]
        everywhere = np.ones((_SEARCHED_DRAWS, grid[symbol.text].size), bool)
        fits = functools.reduce(np.logical_and, (claim.holds(grid) for claim in claims), everywhere)
        if not fits.any():
            raise self._contradiction()
        return {name: np.resize(np.broadcast_to(sizes, fits.shape)[fits], _DRAWS) for name, sizes in grid.items()}

    def conditions(self) -> list[str]:
        """The assumptions as a reader wants them: Python expressions over the names of the open sizes."""
        summaries = {s: _summary(s, fitting) for s, fitting in self._fitting.items() if not isinstance(s, DataSize)}
        # What was assumed of a size that is fixed by now has been assumed again of its value.
        of_inputs = [a for a in self.assumptions if not a.is_about_data and all(s.low < s.high for s in a.symbols)]
        rest = [a for a in of_inputs if len(a.symbols) > 1 or summaries[a.symbols[0]] is None]
        texts = [f" {a.relation} ".join(str(self.readable(side)) for side in _sides(a.left - a.right)) for a in rest]
        stretches = [(size, self.solved(n)) for size, n in self._stretches if self.solved(size) != self.solved(n)]
        texts += [f"{size} in (1, {self.readable(n)})" for size, n in stretches]
        return list(dict.fromkeys([*(text for summary in summaries.values() for text in summary or ()), *texts]))


@functools.cache
def _tried() -> Any:
    return np.concat([np.arange(1, _DENSE), *(np.arange(64) + (1 << bits) for bits in range(16, 25))])


@functools.lru_cache
def _tried_within(low: int, high: int) -> Any:
    return np.union1d(_tried()[(_tried() > low) & (_tried() < high)], [low, high])


def _scattered(values: Any, centre: int, random: Any) -> Any:
    """The value nearest to the centre, and then random ones."""
    after = min(int(np.searchsorted(values, centre)), values.size - 1)
    nearest = after - (after > 0 and centre - values[after - 1] <= values[after] - centre)
    steps = (2 ** (_SPREAD * random.random(_DRAWS) ** 2) - 1).astype(int) * random.choice([-1, 1], _DRAWS)
    steps[0] = 0
    return values[np.abs(nearest + steps) % values.size]


def _is_smooth(claim: Assumption) -> bool:
    """A bound may lie beyond the sizes that are drawn, so only equations without one can be judged by trial."""
    return claim.relation == "==" and "min(" not in str(claim) and "max(" not in str(claim)


def _sides(gap: Any) -> tuple[Dim, Dim]:
    """Two sums without a common term, whose difference is `gap`."""
    positive = sum(Sym({monomial: f}) if monomial else f for monomial, f in gap.terms.items() if f > 0)
    return positive, positive - gap


def _isolated(gap: Any) -> Iterator[tuple[Atom, Dim]]:
    """The atoms for which `gap == 0` can be solved, each with its value."""
    gap = gap / math.gcd(*gap.terms.values()) if gap.denominator == 1 else gap
    for monomial, factor in gap.terms.items():
        if len(monomial) == 1 and abs(factor) == 1:
            yield monomial[0], monomial[0].dim - gap * factor


def _progression(values: Any) -> tuple[int, int] | None:
    """The step above 1 that all the values share, and their remainder."""
    step = 1 if np.any(np.diff(values[:64]) == 1) else int(np.gcd.reduce(np.diff(values)))
    return (step, int(values[0]) % step) if step > 1 else None


def _summary(symbol: Symbol, fitting: Any) -> list[str] | None:
    """A range and some remainders, if those give exactly the fitting values."""
    name, low, high, tried = symbol.text, symbol.low, symbol.high, _tried()
    if low == high:
        return [f"{name} == {low}"]
    for count in range(1, min(fitting.size, _MOST_RESIDUES + 1)):
        period = int(fitting[count]) - low
        residues = sorted((fitting[:count] % period).tolist())
        periodic = tried[np.isin(tried % period, residues)]
        if np.array_equal(periodic[(periodic >= low) & (periodic <= high)], fitting):
            remainder = f"{name} % {period} " + (f"== {residues[0]}" if count == 1 else f"in {tuple(residues)}")
            claims = {
                f"{name} >= {low}": low > periodic[0],
                f"{name} <= {high}": high < LARGEST_SIZE,
                remainder: period > 1,
            }
            return [claim for claim, needed in claims.items() if needed]
    return None
