"""Operators that an exporter lacks or gets wrong, spelled in those that it gets right.

Each function takes the arguments of its `aten` operator, and gives `NotImplemented` to leave a call to the exporter.
It is traced, so it may branch on ranks, weights' shapes and options, but not on an input's sizes.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import torch

Tensor: TypeAlias = Any
Ints: TypeAlias = list[int]
Decomposition: TypeAlias = Callable[..., Any]
DECOMPOSITIONS: dict[str, Decomposition] = {}
aten = torch.ops.aten


def decomposes(*names: str) -> Callable[[Decomposition], Decomposition]:
    def register(function: Decomposition) -> Decomposition:
        DECOMPOSITIONS.update({f"aten::{name}": function for name in names})
        return function

    return register


def _pool(name: str, n: int, x: Tensor, kernel: Ints, stride: Ints, *rest: Any) -> Any:
    """The stride is the kernel's by default, and the batch axis may be missing."""
    if x.dim() == n + 1:
        found = getattr(aten, name)(x[None], kernel, stride or kernel, *rest)
        return tuple(part[0] for part in found) if isinstance(found, tuple) else found[0]
    return NotImplemented if stride else getattr(aten, name)(x, kernel, kernel, *rest)


for _n in (1, 2, 3):
    for _name in (f"avg_pool{_n}d", f"max_pool{_n}d", f"max_pool{_n}d_with_indices"):
        decomposes(_name)(functools.partial(_pool, _name, _n))


@decomposes("rms_norm")
def _rms_norm(x: Tensor, shape: Ints, weight: Tensor, eps: float | None) -> Tensor:
    squares = (x * x).mean(list(range(-len(shape), 0)), keepdim=True)
    y = x * torch.rsqrt(squares + (torch.finfo(x.dtype).eps if eps is None else eps))
    return y if weight is None else y * weight


@decomposes("slice_scatter")
def _slice_scatter(x: Tensor, source: Tensor, dim: int, start: Any, end: Any, step: int) -> Tensor:
    if step != 1:
        return x.index_copy(dim, aten.slice(torch.arange(x.size(dim)), 0, start, end, step), source)
    before = [] if start is None else [aten.slice(x, dim, 0, start)]
    after = [] if end is None else [aten.slice(x, dim, end)]
    return torch.cat([*before, source, *after], dim)


@decomposes("select_scatter")
def _select_scatter(x: Tensor, source: Tensor, dim: int, index: int) -> Tensor:
    return _slice_scatter(x, source.unsqueeze(dim), dim, index, index + 1 or None, 1)
