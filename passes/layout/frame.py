"""A frame: the stored axes in which an operator does its work, each a list of pieces of its logical axes."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence

from pnnx_py import Dim, Operand, Shape, product

from .settle import MAT_AXES, Settler
from .view import Piece, View, cut

Frame = list[list[Piece]]
Kind = Callable[[int], Hashable]  # only axes of one kind may share a stored axis


def pieces_for(leader: View, shape: Shape, whole: Collection[int] = ()) -> list[Piece]:
    """The leader's pieces as they lie in memory, with one for each `whole` axis and for each that it broadcasts."""
    pieces = leader.in_memory_order()
    for axis, size in enumerate(leader.shape):
        if axis in whole or (size == 1 and shape[axis] != 1):
            own = [n for n, piece in enumerate(pieces) if piece.axis == axis]
            earlier = [n + 1 for n, piece in enumerate(pieces) if piece.axis < axis]
            pieces = [piece for piece in pieces if piece.axis != axis]
            pieces.insert(own[0] if own else max(earlier, default=0), Piece(size, (), (axis,)))
    return pieces


def grouped(pieces: Sequence[Piece], kind: Kind, most: int) -> Frame:
    """Merges neighbours of one kind. If that leaves too many axes, brings each kind together first."""
    frame = [list(group) for _, group in itertools.groupby(pieces, lambda piece: kind(piece.axis))]
    kinds = dict.fromkeys(kind(piece.axis) for piece in pieces)
    return frame if len(frame) <= most else [[piece for piece in pieces if kind(piece.axis) == k] for k in kinds]


def frame_for(leader: View, shape: Shape, kind: Kind, whole: Collection[int] = ()) -> Frame:
    """The axes that the leader is stored in, if they will do."""
    pieces = pieces_for(leader, shape, whole)
    own = cut(pieces, leader.source.shape)
    if own and len(own) <= MAT_AXES and all(len({kind(piece.axis) for piece in group}) <= 1 for group in own):
        if sum(piece.axis in whole for group in own for piece in group) == len(whole):
            return own
    # ncnn packs the outermost axis. A reshape that keeps it is free, unless it gives a Mat of fewer than three axes.
    if own and len({kind(piece.axis) for piece in own[0]}) == 1 and own[0] == pieces[: len(own[0])]:
        frame = [own[0], *grouped(pieces[len(own[0]) :], kind, len(pieces))]
        if len(frame) == 2 < len(own):
            return [frame[0], [], frame[1]]
        if len(frame) <= MAT_AXES:
            return frame
    return grouped(pieces, kind, MAT_AXES) or [[]]


def _fitted(frame: Frame, shape: Shape) -> list[list[Dim]]:
    """The sizes of the frame's pieces in a tensor of `shape`, which may broadcast, or differ along a whole axis."""
    count = Counter(piece.axis for group in frame for piece in group)
    return [[shape[p.axis] if count[p.axis] == 1 or shape[p.axis] == 1 else p.size for p in group] for group in frame]


def stored_shape(frame: Frame, shape: Shape) -> Shape:
    return tuple(map(product, _fitted(frame, shape)))


def arranged(settler: Settler, view: View, frame: Frame) -> View:
    """The view with the frame's axes for its own."""
    fitted = _fitted(frame, view.shape)
    pieces, sizes = list(itertools.chain(*frame)), list(itertools.chain(*fitted))
    logical = sorted(range(len(pieces)), key=lambda n: pieces[n].logical)
    apart = settler.reshape(view, tuple([sizes[n] for n in logical]))
    return settler.reshape(apart.permuted([logical.index(n) for n in range(len(pieces))]), tuple(map(product, fitted)))


def view_of(result: Operand, frame: Frame, shape: Shape) -> View:
    """The logical tensor of `shape`, given its elements in the frame's order."""
    sized = enumerate(zip(itertools.chain(*frame), itertools.chain(*_fitted(frame, shape))))
    pieces = [Piece(size, (n,), piece.logical) for n, (piece, size) in sized if size != 1]
    return View(result, shape, tuple(sorted(pieces, key=lambda piece: piece.logical)))
