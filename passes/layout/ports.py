"""Which axes of a model's input or output become which axes of its Mat."""

import itertools

from pnnx_py import Operator, OptionError, Shape

from .settle import MAT_AXES


def mat_axes(port: Operator, shape: Shape) -> list[list[int]]:
    """A leading batch of 1 is dropped. Past four axes, other unit axes go too, and then neighbours are merged."""
    if "mean" in port.params:
        return _image_axes(shape, channels_last=port.params.get("channels_first", False))
    order = list(range(len(shape)))
    if port.params.get("channels_first"):
        if len(shape) < 3:
            raise OptionError(f"{port.params['name']!r} has the shape {list(shape)}, so no channels to put first")
        order.insert(1 if len(shape) > 3 or shape[0] == 1 else 0, order.pop())
    has_unit_batch = len(shape) > 1 and shape[0] == 1
    groups = [[axis] for axis in (order[1:] if has_unit_batch else order)]
    for group in [group for group in groups if shape[group[0]] == 1]:
        if len(groups) > MAT_AXES:
            groups.remove(group)
    while len(groups) > MAT_AXES:
        # Shape expressions can read an open size from an axis that it shares with fixed ones, but not with another.
        open_sizes = [sum(not isinstance(shape[axis], int) for axis in a + b) for a, b in itertools.pairwise(groups)]
        n = open_sizes.index(min(open_sizes))
        groups[n : n + 2] = [groups[n] + groups[n + 1]]
    return groups


def _image_axes(shape: Shape, *, channels_last: bool) -> list[list[int]]:
    """`from_pixels` gives three axes, also for a grey image. Several images get a fourth."""
    rank = len(shape)
    if rank == 2:
        return [[], [0], [1]]
    image = [rank - 1, rank - 3, rank - 2] if channels_last else range(rank - 3, rank)
    batch = [axis for axis in range(rank - 3) if shape[axis] != 1]
    return [batch] * bool(batch) + [[axis] for axis in image]
