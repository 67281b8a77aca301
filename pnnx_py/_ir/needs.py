"""What an operator needs of the order of its inputs' axes. The layout pass acts on these."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias


class Elementwise(NamedTuple):
    """Any order will do, if all inputs have the same one."""


class Along(NamedTuple):
    """Any order will do, if the axes that it works along stay whole. Their numbers are remapped."""

    axes: Callable[[Mapping[str, Any], int], tuple[int, ...]]  # from the parameters and the rank
    remap: Callable[[Mapping[str, Any], dict[int, int], int], dict[str, Any]]  # new parameters, at the new rank


class Reducing(NamedTuple):
    """Any order will do, even one that scatters the axes in `dim`."""


class Rows(NamedTuple):
    """Works on the last axis of its first input; the other axes may be merged in any order."""

    transposable: bool = False  # whether the layer reads and writes columns for free


class Matrices(NamedTuple):
    """Multiplies the last two axes of two inputs, and reads the second's transpose for free. The others broadcast."""

    batch_axes: int  # how many of those the layer takes


class Sample(NamedTuple):
    """Takes `[channels, *spatial]` for its first `data` inputs, and is then given `batched=False`."""

    spatial: int | None = None  # the number of spatial axes, if the rank tells whether there is a batch
    data: int = 1
    channelwise: bool = False  # so that a batch can travel as more channels


Need: TypeAlias = Elementwise | Along | Reducing | Rows | Matrices | Sample
