"""Normalisations and other work per channel. With `batched=False` the channels are the first axis."""

from functools import partial
from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.needs import Rows, Sample
from .._ir.schema import Array, Descriptor
from .._ir.traits import Trait
from .._sizes.constraints import unify
from .._sizes.dims import product
from . import spans
from .define import along, axis, define_operator, expect, like_input

_norm = partial(define_operator, flops=lambda y, *_, **__: product(y.shape), traits=Trait.MIXES | Trait.COMPRESSES)


def _fitted(x: Operand, dim: int, vectors: tuple[Operand | None, ...]) -> Descriptor:
    expect(x.rank > max(dim, 0), f"{list(x.shape)} has too few axes")
    for vector in filter(None, vectors):
        expect(vector.rank == 1, f"expected a vector of weights, not {list(vector.shape)}")
        unify(x.shape[dim], vector.shape[0], f"the shape {list(x.shape)} and its weights")
    return like_input(x)


def _per_channel(x: Operand, *vectors: Operand | None, batched: bool = True, **more: Any) -> Descriptor:
    result, groups = _fitted(x, int(batched), vectors), more.get("num_groups", 1)
    expect(groups != 0, "there are no groups")
    unify(x.shape[batched] % groups, 0, f"the channels of {list(x.shape)} and {groups} groups")
    return result


def _per_feature(x: Operand, *vectors: Operand | None, **_: Any) -> Descriptor:
    return _fitted(x, -1, vectors)


def _spread(vector: Array | None, x: Array, dim: int) -> Any:
    return None if vector is None else vector.reshape(-1, *[1] * (x.ndim - dim - 1))


def _affine(x: Array, weight: Array | None, bias: Array | None) -> Any:
    return x * (1 if weight is None else weight) + (0 if bias is None else bias)


def _standardized(x: Array, eps: float) -> Any:
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)


@_norm("F.batch_norm", _per_channel)
def batch_norm(
    input: Array,
    running_mean: Array,
    running_var: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    *,
    eps: float = 1e-5,
) -> Any:
    mean, var, weight, bias = (_spread(vector, input, 1) for vector in (running_mean, running_var, weight, bias))
    return _affine((input - mean) / np.sqrt(var + eps), weight, bias)


@_norm("F.group_norm", _per_channel, layout=Sample())
def group_norm(
    input: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    *,
    num_groups: int,
    eps: float = 1e-5,
    batched: bool = True,
) -> Any:
    groups = _standardized(input.reshape(*input.shape[:batched], num_groups, -1), eps)
    return _affine(groups.reshape(input.shape), _spread(weight, input, batched), _spread(bias, input, batched))


# Layer and RMS norm work on the last axis; raising merges several into one.
@_norm("F.layer_norm", _per_feature, layout=Rows())
def layer_norm(input: Array, weight: Array | None = None, bias: Array | None = None, *, eps: float = 1e-5) -> Any:
    return _affine(_standardized(input, eps), weight, bias)


@_norm("F.rms_norm", _per_feature, layout=Rows())
def rms_norm(input: Array, weight: Array | None = None, *, eps: float) -> Any:
    return _affine(input / np.sqrt(np.square(input).mean(-1, keepdims=True) + eps), weight, None)


@_norm("F.normalize", like_input, spell={"dim": axis}, layout=along(), traits=Trait.COMPRESSES)
def normalize(input: Array, *, dim: int, eps: float = 1e-12) -> Any:
    return input / np.maximum(np.linalg.norm(input, axis=dim, keepdims=True), eps)


@_norm("F.local_response_norm", _per_channel, layout=Sample())
def local_response_norm(
    input: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0, batched: bool = True
) -> Any:
    squares = np.moveaxis(np.square(input), int(batched), -1)
    padded = np.pad(squares, [(0, 0)] * (input.ndim - 1) + [(size // 2, (size - 1) // 2)])
    near = np.lib.stride_tricks.sliding_window_view(padded, size, -1).mean(-1)
    return input / (k + alpha * np.moveaxis(near, -1, int(batched))) ** beta


@_norm("F.prelu", _per_channel, layout=Sample(), traits=Trait.LINEAR, span=spans.unbounded)
def prelu(input: Array, weight: Array, *, batched: bool = True) -> Array:
    return np.where(input < 0, input * _spread(weight, input, batched), input)
