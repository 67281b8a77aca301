"""A pending view: how a logical tensor's elements lie in a stored one. Changing a view costs nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pnnx_py import Dim, Operand, Shape, exact_quotient


class Piece(NamedTuple):
    """A factor of an axis, with its place in memory and in the logical tensor. Places sort outermost first."""

    size: Dim
    stored: tuple[int, ...]
    logical: tuple[int, ...]

    @property
    def axis(self) -> int:
        return self.logical[0]

    def part(self, size: Dim, position: int) -> Piece:
        return Piece(size, (*self.stored, position), (*self.logical, position))


class View(NamedTuple):
    source: Operand
    shape: Shape
    pieces: tuple[Piece, ...]  # in logical order; axes of size 1 have none

    @staticmethod
    def plain(source: Operand, shape: Shape) -> View:
        pieces = [Piece(size, (axis,), (axis,)) for axis, size in enumerate(shape) if size != 1]
        return View(source, shape, tuple(pieces))

    def in_memory_order(self) -> list[Piece]:
        return sorted(self.pieces, key=lambda piece: piece.stored)

    def runs(self) -> tuple[Piece, ...]:
        """The fewest pieces that say the same: neighbours in both orders are merged. One run means no reordering."""
        place = {piece.stored: n for n, piece in enumerate(self.in_memory_order())}
        runs: list[Piece] = []
        previous = -2
        for piece in self.pieces:
            if place[piece.stored] == previous + 1:
                runs[-1] = Piece(runs[-1].size * piece.size, runs[-1].stored, ())
            else:
                runs.append(Piece(piece.size, (place[piece.stored],), ()))
            previous = place[piece.stored]
        order = sorted(run.stored for run in runs)
        return tuple([Piece(run.size, (order.index(run.stored),), (n,)) for n, run in enumerate(runs)])

    def permuted(self, dims: Sequence[int]) -> View:
        moved = [Piece(p.size, p.stored, (dims.index(p.axis), *p.logical[1:])) for p in self.pieces]
        moved.sort(key=lambda piece: piece.logical)
        return View(self.source, tuple([self.shape[dim] for dim in dims]), tuple(moved))

    def reshaped(self, shape: Shape) -> View | None:
        """None if the new axes cut across the pieces, so that the elements must first be put in order."""
        if shape == self.shape:
            return self
        runs = self.runs()
        if len(runs) <= 1:
            return View.plain(self.source, shape)
        groups = cut(runs, shape)
        if groups is None:
            return None
        pieces = [Piece(p.size, p.stored, (axis, n)) for axis, group in enumerate(groups) for n, p in enumerate(group)]
        return View(self.source, shape, tuple(pieces))


def cut(pieces: Sequence[Piece], shape: Shape) -> list[list[Piece]] | None:
    """Deals the pieces out to the axes of `shape`, in order, splitting those that straddle two."""
    queue, groups = list(reversed(pieces)), []
    for size in shape:
        group = [queue.pop()] if size == 1 and queue and queue[-1].size == 1 else []
        while size != 1:
            if not queue:
                return None
            piece = queue.pop()
            if (left := exact_quotient(size, piece.size)) is not None:
                group.append(piece)
                size = left
            elif (left := exact_quotient(piece.size, size)) is not None:
                group.append(piece.part(size, 0))
                queue.append(piece.part(left, 1))
                size = 1
            else:
                return None
        groups.append(group)
    return None if queue else groups
