"""Operators that keep some elements, and so give a result whose length depends on data."""

from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import FLOAT, INT, Array, Descriptor
from .._ir.traits import Span, Trait
from .._sizes.constraints import length, unify
from .._sizes.dims import Dim
from . import spans
from .define import always, define_operator, expect


def _places(x: Operand, *, size: Dim) -> Descriptor:
    expect(x.rank > 0, "a single number has no positions")
    return Descriptor(INT, (length(size, "the number of positions"), x.rank))


@define_operator("torch.nonzero_static", _places, traits=Trait.STEP, span=spans.within(0), of_nothing=always(0))
def nonzero_static(input: Array, *, size: int) -> Array:
    """The coordinates of the first `size` elements that are not 0. Unlike PyTorch's, further rows are 0."""
    found = np.argwhere(input)[:size]
    return np.pad(found, [(0, size - len(found)), (0, 0)])


def _detected(scores: Operand, boxes: Operand, *, size: Dim, **_: Any) -> list[Descriptor]:
    expect(scores.rank == 2 and boxes.shape[1:] == (4,), "Tensor.detect takes [classes, n] scores and [n, 4] boxes")
    unify(scores.shape[1], boxes.shape[0], "the scores and the boxes")
    return [Descriptor(dtype, (size,)) for dtype in (INT, FLOAT, FLOAT)]


def _detected_spans(scores: Span, boxes: Span, **_: Any) -> list[Span]:
    return [spans.POSITIONS, scores, boxes]


@define_operator("Tensor.detect", _detected, exact=True, traits=Trait.STEP, span=_detected_spans)
def detect(
    scores: Array, boxes: Array, *, threshold: float = 0.0, iou: float = 1.0, size: int
) -> tuple[Array, Array, Array]:
    """Non-maximum suppression in each class but the first, whose scores must be below `1 - threshold`.

    Gives the class, the score and the box's first coordinate of what is kept, best first. There must be something.
    Equal scores come in any order: here the last is first, so that no rule can rely on it.
    """
    classes, columns = np.nonzero(scores[1:] > np.float32(threshold))
    values = scores[classes + 1, columns]
    order = np.argsort(values, stable=True)[::-1]
    if iou < 1:
        kept = np.ones(len(order), bool)
        for n, best in enumerate(order):
            if kept[n]:
                later = order[n + 1 :]
                overlaps = _overlaps(boxes[columns[best]], boxes[columns[later]]) > np.float32(iou)
                kept[n + 1 :] &= ~(overlaps & (classes[later] == classes[best]))
        order = order[kept]
    return classes[order] + 1, values[order], boxes[columns[order], 0]


def _overlaps(box: Array, others: Array) -> Any:
    common = np.maximum(np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2]), 0).prod(-1)
    return common / ((box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(-1) - common)
