"""Operators that combine the elements along some axes."""

from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.needs import Reducing
from .._ir.schema import Array, Descriptor, as_tuple
from .._ir.traits import Span, Trait
from .._sizes.dims import product
from . import spans
from .define import along, always, axes, axis, define_operator, like_input


def _reduced(x: Operand, *, dim: tuple[int, ...], keepdim: bool) -> Descriptor:
    return Descriptor(x.dtype, tuple(1 if a in dim else n for a, n in enumerate(x.shape) if keepdim or a not in dim))


def _input_elements(_: Operand, x: Operand, **__: Any) -> Any:
    return product(x.shape)


def _terms(x: Operand, *, dim: int | tuple[int, ...], **_: Any) -> Any:
    return product(x.shape[a] for a in as_tuple(dim))


def _reduction(type_: str, function: Any, **facts: Any) -> None:
    @define_operator(type_, _reduced, spell={"dim": axes}, layout=Reducing(), flops=_input_elements, **facts)
    def evaluate(input: Array, *, dim: tuple[int, ...], keepdim: bool = False) -> Any:
        return function(input, dim, keepdims=keepdim)


def _extreme(function: Any, of_nothing: float) -> Any:
    def reduce(x: Array, dim: tuple[int, ...], keepdims: bool) -> Any:
        empty = x.size == 0 and x.dtype.kind == "f"
        return function(x, dim, keepdims=keepdims, **{"initial": of_nothing} if empty else {})

    return reduce


def _ends(x: Operand) -> tuple[Any, Any]:
    """The least and the greatest value of its type."""
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (False, True) if x.dtype.kind == "b" else (-np.inf, np.inf)


_SUM: Any = {
    "traits": Trait.LINEAR | Trait.KEEPS_INFINITY | Trait.ACCUMULATES | Trait.EXPANDS,
    "span": spans.summed,
    "terms": _terms,
}
_ALONG_ONE_AXIS: Any = {"spell": {"dim": axis}, "layout": along(), "flops": _input_elements}

_AVERAGE: Any = {"traits": Trait.LINEAR | Trait.KEEPS_INFINITY, "span": spans.first, "terms": _terms}
_PICKS: Any = {"symbolic": True, "traits": Trait.LINEAR, "span": spans.first}

_reduction("torch.sum", np.sum, symbolic=True, of_nothing=always(0), **_SUM)
_reduction("torch.prod", np.prod, symbolic=True, traits=Trait.EXPANDS, span=spans.unbounded, of_nothing=always(1))
_reduction("torch.mean", np.mean, of_nothing=always(0), **_AVERAGE)  # as on onnxruntime; ONNX leaves it undefined
_reduction("torch.amax", _extreme(np.max, -np.inf), of_nothing=lambda x, **_: _ends(x)[0], **_PICKS)
_reduction("torch.amin", _extreme(np.min, np.inf), of_nothing=lambda x, **_: _ends(x)[1], **_PICKS)


@define_operator("torch.cumsum", like_input, symbolic=True, **_ALONG_ONE_AXIS, **_SUM)
def cumsum(input: Array, *, dim: int) -> Array:
    return np.cumsum(input, dim)


def _shares(x: Span, **_: Any) -> Span:
    return Span(0, 1, nan=x.infinite)  # of a row that is all -inf


@define_operator("F.softmax", like_input, **_ALONG_ONE_AXIS, traits=Trait.EXPANDS, span=_shares, terms=_terms)
def softmax(input: Array, *, dim: int) -> Any:
    powers = np.exp(input - input.max(dim, keepdims=True))
    return powers / powers.sum(dim, keepdims=True)
