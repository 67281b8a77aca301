"""Attention and rotary embedding. The last two axes are tokens and features."""

from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import Array, Descriptor
from .._ir.traits import Span, Trait
from .._sizes.constraints import broadcast, unify
from .._sizes.dims import product
from . import spans
from .define import define_operator, expect, like_input
from .reduce import softmax


def _attended(query: Operand, key: Operand, value: Operand, mask: Operand | None = None, **_: Any) -> Descriptor:
    expect(query.rank == key.rank == value.rank >= 3, "attention needs heads, tokens and features")
    unify(query.shape[-1], key.shape[-1], "the features of the query and the key")
    unify(key.shape[-2], value.shape[-2], "the tokens of the key and the value")
    if mask:
        broadcast(mask.shape, (*query.shape[:-1], key.shape[-2]))
    return Descriptor(query.dtype, (*query.shape[:-1], value.shape[-1]))


def _multiply_adds(y: Operand, query: Operand, key: Operand, *_: Operand | None, **__: Any) -> Any:
    return 2 * (product(query.shape) + product(y.shape)) * key.shape[-2]


def _blend(query: Span, key: Span, value: Span, mask: Span | None = None, **_: Any) -> Span:
    return Span(value.low, value.high, nan=(mask or value).infinite)  # of a row that is all -inf


def _keys(query: Operand, key: Operand, *_: Operand | None, **__: Any) -> Any:
    return key.shape[-2]


@define_operator(
    "F.scaled_dot_product_attention", _attended, flops=_multiply_adds, traits=Trait.BLENDS, span=_blend, terms=_keys
)
def attention(query: Array, key: Array, value: Array, attn_mask: Array | None = None, *, scale: float) -> Any:
    """The mask is added to the scores. Neighbouring heads share a key and a value if there are fewer of those."""
    key, value = (np.repeat(x, query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    return softmax(query @ key.swapaxes(-1, -2) * scale + (0 if attn_mask is None else attn_mask), dim=-1) @ value


@define_operator(
    "F.rotary_embedding",
    like_input,
    flops=lambda y, *_, **__: 3 * product(y.shape),
    traits=Trait.NONE,
    span=spans.unbounded,
)
def rotary_embedding(input: Array, cos: Array, sin: Array, *, interleaved: bool = False) -> Any:
    """Turns pairs of features: neighbours, or one from each half. The tables have one column for each pair."""
    a, b = (input[..., ::2], input[..., 1::2]) if interleaved else np.split(input, 2, -1)
    return np.stack([a * cos - b * sin, a * sin + b * cos], -1 if interleaved else -2).reshape(input.shape)


@define_operator(
    "Tensor.cached",
    lambda x, *, length: Descriptor(x.dtype, (x.shape[0], length, x.shape[2])),
    traits=Trait.LINEAR | Trait.KEEPS_INFINITY,
    span=spans.first,
)
def cached(input: Array, *, length: int) -> Array:
    """The rows that each matrix had at earlier steps, and then these. Only a first step can be evaluated."""
    expect(length == input.shape[1], "the rows of earlier steps are not known")
    return input
