"""Operators that combine the elements along some axes."""

from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.needs import Reducing
from .._ir.schema import Array, Descriptor
from .._sizes.dims import product
from .define import along, axes, axis, define_operator, like_input


def _reduced(x: Operand, *, dim: tuple[int, ...], keepdim: bool) -> Descriptor:
    return Descriptor(x.dtype, tuple(1 if a in dim else n for a, n in enumerate(x.shape) if keepdim or a not in dim))


def _input_elements(_: Operand, x: Operand, **__: Any) -> Any:
    return product(x.shape)


def _reduction(type_: str, function: Any, symbolic: bool = False) -> None:
    facts: Any = {"spell": {"dim": axes}, "layout": Reducing(), "flops": _input_elements}

    @define_operator(type_, _reduced, symbolic=symbolic, **facts)
    def evaluate(input: Array, *, dim: tuple[int, ...], keepdim: bool = False) -> Any:
        return function(input, dim, keepdims=keepdim)


def _extreme(function: Any, of_nothing: float) -> Any:
    def reduce(x: Array, dim: tuple[int, ...], keepdims: bool) -> Any:
        empty = x.size == 0 and x.dtype.kind == "f"
        return function(x, dim, keepdims=keepdims, **{"initial": of_nothing} if empty else {})

    return reduce


_reduction("torch.sum", np.sum, symbolic=True)
_reduction("torch.prod", np.prod, symbolic=True)
_reduction("torch.mean", np.mean)
_reduction("torch.amax", _extreme(np.max, -np.inf), symbolic=True)
_reduction("torch.amin", _extreme(np.min, np.inf), symbolic=True)


@define_operator("torch.cumsum", like_input, symbolic=True, spell={"dim": axis}, layout=along(), flops=_input_elements)
def cumsum(input: Array, *, dim: int) -> Array:
    return np.cumsum(input, dim)


@define_operator("F.softmax", like_input, spell={"dim": axis}, layout=along(), flops=_input_elements)
def softmax(input: Array, *, dim: int) -> Any:
    powers = np.exp(input - input.max(dim, keepdims=True))
    return powers / powers.sum(dim, keepdims=True)
