"""Masks: exporters list a mask's positions anew wherever they read or write through it."""

from typing import Any

from ..._ir.graph import Operand
from ..._ir.schema import BOOL
from ..._sizes.dims import product
from ..values import Builder
from .data_sizes import as_size
from .indices import keeps_order, unexpanded
from .registry import building, define_function


@define_function
def mask_behind(points: Operand) -> Operand | None:
    """The mask of which these rows are the coordinates, or None."""
    is_transposed = False
    while (source := points.producer) and source.type == "Tensor.permute" and points.rank == 2:
        points, is_transposed = source.operands[0], is_transposed != (source.params["dims"] == (1, 0))
    return source.operands[0] if source and source.type == "torch.nonzero_static" and not is_transposed else None


@building
def row_mask(builder: Builder, mask: Operand) -> Any:
    """The mask without the last axes along which it is only repeated."""
    small = _smallest(builder, mask)
    rank = max((axis + 1 for axis, size in enumerate(small.shape) if size != 1), default=1)
    leading = builder.graph.add("Tensor.reshape", small, shape=small.shape[:rank])
    return builder.graph.add(
        "Tensor.expand", builder.graph.add("Tensor.to", leading, dtype="bool"), shape=mask.shape[:rank]
    )


@building
def count_of(builder: Builder, mask: Operand) -> Any:
    """How many of its elements are true, as a size. Masks that are seen to be the same give the same size."""
    graph, rows = builder.graph, row_mask(builder, mask)
    source = small = _smallest(builder, mask)
    while source.producer and (keeps_order(source) or _keeps_truth(source)):
        source = source.producer.operands[0]
    sums, key = graph.analyses.setdefault(count_of, {}), (source, small.shape[: rows.rank], rows.shape)
    if key not in sums or sums[key].producer not in graph:
        ones = graph.add("Tensor.to", graph.add("Tensor.reshape", rows, shape=[-1]), dtype="int64")
        sums[key] = graph.add("torch.sum", ones, dim=0, keepdim=True)
    return as_size(builder, sums[key], product(rows.shape)) * product(mask.shape[rows.rank :])


def _smallest(builder: Builder, mask: Operand) -> Any:
    while mask.producer and _keeps_truth(mask):
        mask = mask.producer.operands[0]
    return unexpanded(builder, mask)


def _keeps_truth(x: Operand) -> bool:
    cast = x.producer
    return cast is not None and cast.type == "Tensor.to" and BOOL in (x.dtype, cast.operands[0].dtype)
