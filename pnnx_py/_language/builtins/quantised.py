"""Quantised models: their codes and weights."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._errors import ShapeError
from ..._ir.graph import OUTPUT, Operand
from ..._ir.schema import FLOAT, Array
from ..._ir.storage import chunks, store
from .registry import define_function


@define_function
def is_exact(y: Operand) -> bool:
    """Whether the operator that makes `y` must give the model's very numbers."""
    return y.producer is not None and y.producer.exact


@define_function
def is_model_output(y: Operand) -> bool:
    """Whether `y` itself is one of the model's outputs."""
    return any(reader.type == OUTPUT for reader in y.readers)


@define_function
def code_range(q: Operand) -> tuple[float, float]:
    """The lowest and the highest code of a result of `torch.quantize`."""
    params = q.producer.params if q.producer else {}
    return params["low"], params["high"]


@define_function
def is_named_as_observed(scale: Operand) -> bool:
    """Whether it is named as onnxruntime names a scale that it observed after training, and not behind a Clip."""
    name = scale.name.rpartition("/")[2]
    return name.endswith("_scale") and not re.search("clip|clamp|hardtanh", name, re.IGNORECASE)


@define_function
def calibrated(x: Operand, low: float, high: float) -> Operand:
    """`x`, with a note that the model spreads 8 bits over this range of it. An int8 layer that reads it will too."""
    before = x.calibrated or (0.0, 0.0)
    x.calibrated = min(float(low), before[0]), max(float(high), before[1])
    return x


@define_function
def decoded(
    codes: Array, scale: Any = 1, zero: Any = 0, axis: int = 0, block: int = 0, fields: Array | None = None
) -> Array:
    """The weight `(codes - zero)*scale`, of any size.

    `scale` and `zero` are single numbers, or vectors along `axis`, or hold one number for each `block` along it.
    With `fields`, each byte `b` of `codes` stands for the codes `fields[b]` along the last axis.
    """
    shape = codes.shape if fields is None else (*codes.shape[:-1], codes.shape[-1] * fields.shape[1])
    scale, zero = (_fitted(np.asarray(p), shape, axis, block) for p in (scale, zero))
    if not shape or not codes.size:
        return np.asarray((codes.astype(FLOAT) - zero.astype(FLOAT)) * scale.astype(FLOAT))

    def parts() -> Iterator[Array]:
        start = 0
        for chunk in chunks(codes):
            part = (chunk if fields is None else fields.astype(FLOAT)[chunk].reshape(-1, *shape[1:])).astype(FLOAT)
            rows = np.arange(start, start := start + len(part))
            part -= _for_rows(zero, rows, shape, axis, block)
            part *= _for_rows(scale, rows, shape, axis, block)
            yield part

    return store.keep(np.concatenate(list(parts())))


def _fitted(p: Array, shape: tuple[int, ...], axis: int, block: int) -> Array:
    """A scale or a zero point as a single number, or with the weight's rank."""
    if p.size == 1:
        return p.reshape(())
    if not -len(shape) <= axis < len(shape):
        raise ShapeError(f"axis {axis} is out of range for rank {len(shape)}")
    wanted = list(shape) if block else [1] * len(shape)
    wanted[axis] = math.ceil(shape[axis] / (block or 1))
    if p.shape != (tuple(wanted) if block else (shape[axis],)):
        raise ShapeError(f"scales or zero points of the shape {list(p.shape)} do not fit the weight {list(shape)}")
    return p.reshape(wanted)


def _for_rows(p: Array, rows: Array, shape: tuple[int, ...], axis: int, block: int) -> Array:
    if not p.ndim:
        return p.astype(FLOAT)
    if axis % len(shape) == 0:
        return np.asarray(p[rows // (block or 1)], FLOAT)
    return np.take(p[rows].astype(FLOAT), np.arange(shape[axis]) // block, axis) if block else p.astype(FLOAT)
