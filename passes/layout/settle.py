"""Making a view real, with as few moves as it takes."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from pnnx_py import Graph, Operand, Shape, product

from .view import Piece, View, cut

MAT_AXES = 4


class Settler:
    """Remembers each reordering, so that every reader shares it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._ordered: dict[tuple[Operand, tuple[Piece, ...]], Operand] = {}

    def is_free(self, view: View) -> bool:
        runs = view.runs()
        return view.source.value is not None or len(runs) <= 1 or (view.source, runs) in self._ordered

    def reshape(self, view: View, shape: Shape) -> View:
        return view.reshaped(shape) or View.plain(self._in_order(view), shape)

    def settle(self, view: View) -> Operand:
        """An operand with the view's logical shape and order."""
        return self._reshaped(self._in_order(view), view.shape)

    def _reshaped(self, x: Operand, shape: Shape) -> Operand:
        if x.producer and x.producer.type == "Tensor.reshape" and x.shape != shape:
            x = x.producer.operands[0]
        return x if x.shape == shape else self.graph.add("Tensor.reshape", x, shape=shape)

    def _permuted(self, x: Operand, shape: Sequence[Any], dims: Sequence[int]) -> Any:
        return self.graph.add("Tensor.permute", self._reshaped(x, tuple(shape)), dims=dims)

    def _in_order(self, view: View) -> Operand:
        runs = view.runs()
        if len(runs) <= 1:
            return view.source
        if (view.source, runs) not in self._ordered:
            self._ordered[view.source, runs] = self._reordered(view, runs)
        return self._ordered[view.source, runs]

    def _reordered(self, view: View, runs: tuple[Piece, ...]) -> Any:
        source, order = view.source, tuple(run.stored[0] for run in runs)
        sizes = [run.size for run in sorted(runs, key=lambda run: run.stored)]
        if source.value is not None:
            return self._permuted(source, sizes, order)
        for type_, params, shuffled in _shuffles(source, view.shape) if len(runs) > 2 else ():
            if shuffled.runs() == runs:
                return self.graph.add(type_, source, **params)
        if len(runs) > MAT_AXES:
            ends, dims = _best_step(order)
            blocks = [range(*span) for span in itertools.pairwise(ends)]
            moved = self._permuted(source, [product(sizes[n] for n in block) for block in blocks], dims)
            now = [n for dim in dims for n in blocks[dim]]
            pieces = tuple(Piece(run.size, (now.index(run.stored[0]),), run.logical) for run in runs)
            return self._in_order(View(moved, view.shape, pieces))
        # A permute of the axes that the source has, or that the target wants, saves a reshape.
        if axes := _axes_within(sizes, source.shape):
            return self._permuted(source, source.shape, [axis for n in order for axis in axes[n]])
        if axes := _axes_within([run.size for run in runs], view.shape):
            stored = [axis for n in range(len(runs)) for axis in axes[order.index(n)]]
            back = [stored.index(axis) for axis in range(len(stored))]
            return self._permuted(source, [view.shape[axis] for axis in stored], back)
        return self._permuted(source, sizes, order)


def _axes_within(sizes: Sequence[Any], shape: Shape) -> list[list[int]] | None:
    """The axes of `shape` that make up each size, if no axis straddles two."""
    groups = cut([Piece(size, (axis,), ()) for axis, size in enumerate(shape)], tuple(sizes))
    if groups is None or len(shape) > MAT_AXES or sum(map(len, groups)) != len(shape):
        return None
    return [[piece.stored[0] for piece in group] for group in groups]


def _shuffles(x: Operand, target: Shape) -> Iterator[tuple[str, dict[str, Any], View]]:
    """The layers that could turn `x` into `target` in one step, each with the view that it would make real."""

    def view(shape: Shape, dims: Sequence[int]) -> View:
        return View.plain(x, shape).permuted(dims)

    if x.rank == 3 and isinstance(c := x.shape[0], int):
        _, h, w = x.shape
        for groups in range(2, c):
            if c % groups == 0 and h * w != 1:
                yield "F.channel_shuffle", {"groups": groups}, view((groups, c // groups, h * w), (1, 0, 2))
        for r, last in itertools.product(range(2, 9), (False, True)):
            if c % r**2 == 0:
                shape, dims = ((r, r, c // r**2), (2, 3, 0, 4, 1)) if last else ((c // r**2, r, r), (0, 3, 1, 4, 2))
                yield "F.pixel_shuffle", {"upscale_factor": r, "channels_last": last}, view((*shape, h, w), dims)
            if target[-3:] == (c * r * r, h // r, w // r):
                dims = (2, 4, 0, 1, 3) if last else (0, 2, 4, 1, 3)
                blocks = view((c, h // r, r, w // r, r), dims)
                yield "F.pixel_unshuffle", {"downscale_factor": r, "channels_last": last}, blocks


@functools.cache
def _best_step(order: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The cut into four blocks, and their new order, that joins the most runs that belong together."""
    wanted = set(itertools.pairwise(order))

    def joined(step: tuple[tuple[int, ...], tuple[int, ...]]) -> int:
        ends, dims = step
        return sum((ends[a + 1] - 1, ends[b]) in wanted for a, b in itertools.pairwise(dims))

    cuts = [(0, *inner, len(order)) for inner in itertools.combinations(range(1, len(order)), MAT_AXES - 1)]
    return max(itertools.product(cuts, itertools.permutations(range(MAT_AXES))), key=joined)
