"""Operators that treat each element alone, with NumPy's broadcasting."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.needs import Elementwise
from .._ir.schema import BOOL, FLOAT, INT, Array, Descriptor
from .._ir.traits import Span, Trait
from .._sizes.constraints import broadcast
from .._sizes.dims import Sym, Undecided, maximum, minimum, product
from .._sizes.reals import float32
from . import spans
from .define import define_operator, like_input


def _common_dtype(*operands: Operand) -> np.dtype[Any]:
    dtypes = {x.dtype for x in operands}
    return dtypes.pop() if len(dtypes) == 1 else FLOAT if FLOAT in dtypes else INT


def _result(dtype: np.dtype[Any], *operands: Operand, **_: Any) -> Descriptor:
    return Descriptor(dtype, broadcast(*[x.shape for x in operands]))


def _promoted(*operands: Operand, **_: Any) -> Descriptor:
    return _result(_common_dtype(*operands), *operands)


def _arithmetic(*operands: Operand, **_: Any) -> Descriptor:
    """Booleans count as 0 and 1, as they do in ncnn."""
    dtype = _common_dtype(*operands)
    return _result(INT if dtype == BOOL else dtype, *operands)


_floating, _boolean = partial(_result, FLOAT), partial(_result, BOOL)
_elementwise = partial(define_operator, layout=Elementwise(), flops=lambda y, *_, **__: product(y.shape))


def _number(x: Array) -> Array:
    return x.astype(INT) if x.dtype == BOOL else x


def _on_sizes(function: Callable[..., Any] | None, arity: int) -> Any:
    if function is None:
        return False
    return lambda *arrays, **params: np.frompyfunc(partial(function, **params), arity, 1)(*arrays)


def _unary(
    type_: str, function: Any, traits: Trait, span: Any = None, infer: Any = _floating, on_sizes: Any = None
) -> None:
    register = _elementwise(type_, infer, symbolic=_on_sizes(on_sizes, 1), traits=traits, span=span)
    register(lambda input: function(_number(input)))


def _binary(
    type_: str, function: Any, traits: Trait, span: Any, infer: Any, on_sizes: Any = None, **facts: Any
) -> None:
    register = _elementwise(type_, infer, symbolic=_on_sizes(on_sizes, 2), traits=traits, span=span, **facts)
    register(lambda input, other: function(_number(input), _number(other)))


def _is_positive(size: Any) -> Any:
    """As 0 or 1, so that a choice between sizes is itself a size."""
    return minimum(maximum(math.ceil(size), 0), 1) if isinstance(size, Sym) else int(size > 0)


def _is_nonzero(size: Any) -> Any:
    return _is_positive(size) + _is_positive(-size)


def erf(x: Array) -> Array:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), FLOAT)


def sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


_ARITHMETIC, _DIVIDING = Trait.LINEAR | Trait.KEEPS_INFINITY, Trait.POLE | Trait.COMPRESSES
_UNIT, _SHARE = spans.within(-1, 1), spans.within(0, 1)

_unary("torch.exp", np.exp, Trait.EXPANDS, spans.rising(lambda x: float(np.exp(np.float32(x)))))
_unary("torch.expm1", np.expm1, Trait.EXPANDS)
_unary("torch.sinh", np.sinh, Trait.EXPANDS)
_unary("torch.cosh", np.cosh, Trait.EXPANDS)
_unary("torch.square", np.square, Trait.EXPANDS, spans.squared, infer=_arithmetic)
_unary("torch.log", np.log, _DIVIDING, spans.rising(np.log, 0))
_unary("torch.log1p", np.log1p, Trait.COMPRESSES)
_unary("torch.asinh", np.asinh, Trait.COMPRESSES)
_unary("torch.acosh", np.acosh, Trait.COMPRESSES)
_unary("torch.sqrt", np.sqrt, Trait.COMPRESSES, spans.root, on_sizes=partial(float32, "sqrt"))
_unary("torch.reciprocal", lambda x: 1 / x, _DIVIDING, spans.inverted, on_sizes=partial(float32, "div", 1))
_unary("torch.rsqrt", lambda x: 1 / np.sqrt(x), _DIVIDING, lambda x: spans.inverted(spans.root(x)))
_unary("torch.sin", np.sin, Trait.PERIODIC, _UNIT)
_unary("torch.cos", np.cos, Trait.PERIODIC, _UNIT)
_unary("torch.tan", np.tan, Trait.PERIODIC)
for _name in ("asin", "acos", "atan", "atanh"):
    _unary(f"torch.{_name}", getattr(np, _name), Trait.NONE)
_unary("torch.tanh", np.tanh, Trait.NONE, _UNIT)
_unary("torch.erf", erf, Trait.NONE, _UNIT)
_unary("torch.floor", np.floor, Trait.STEP, spans.rising(np.floor), like_input, partial(float32, "floor"))
_unary("torch.ceil", np.ceil, Trait.STEP, spans.rising(np.ceil), like_input, partial(float32, "ceil"))
_unary("torch.trunc", np.trunc, Trait.STEP, spans.rising(np.trunc), like_input, math.trunc)
_unary("torch.round", np.rint, Trait.STEP, spans.rising(np.rint), like_input)
_unary("torch.sign", np.sign, Trait.STEP, _UNIT, like_input)
_unary("torch.abs", np.abs, Trait.LINEAR, spans.magnitude, like_input, abs)
_unary("torch.neg", np.negative, Trait.LINEAR, spans.negated, _arithmetic, operator.neg)
_unary("torch.isnan", np.isnan, Trait.NONE, infer=_boolean)
_unary("torch.logical_not", np.logical_not, Trait.NONE, infer=_boolean, on_sizes=lambda x: 1 - x)
_unary(
    "F.relu", lambda x: np.maximum(x, 0), Trait.LINEAR, spans.rising(partial(max, 0)), like_input, partial(maximum, 0)
)
_unary("F.sigmoid", sigmoid, Trait.EXPANDS, _SHARE)
_unary("F.softplus", lambda x: np.logaddexp(x, 0), Trait.EXPANDS, spans.within(0))
_unary("F.silu", lambda x: x * sigmoid(x), Trait.NONE, spans.unbounded)
_unary("F.mish", lambda x: x * np.tanh(np.logaddexp(x, 0)), Trait.NONE, spans.unbounded)


def _remainder_of_sizes(a: Any, b: Any, *, rounding_mode: str) -> Any:
    return a - _divide_sizes(a, b, rounding_mode=rounding_mode) * b


def _power(a: Array, b: Array) -> Any:
    return np.power(a.astype(np.float64), b)


_commutative = partial(_binary, commutative=True)
_commutative("torch.add", np.add, _ARITHMETIC | Trait.CANCELS, spans.added, _arithmetic, partial(float32, "add"))
_binary("torch.sub", np.subtract, _ARITHMETIC | Trait.CANCELS, spans.subtracted, _arithmetic, partial(float32, "sub"))
_commutative("torch.mul", np.multiply, _ARITHMETIC, spans.multiplied, _arithmetic, partial(float32, "mul"))
_binary("torch.pow", _power, Trait.EXPANDS | Trait.COMPRESSES, spans.power, lambda a, b: _result(a.dtype, a, b))
for _name, _mode, _side in (("remainder", "floor", 1), ("fmod", "trunc", 0)):
    _rest = partial(_remainder_of_sizes, rounding_mode=_mode)
    _binary(f"torch.{_name}", getattr(np, _name), Trait.STEP, spans.remainder(sign_of=_side), _arithmetic, _rest)
_binary("torch.atan2", np.arctan2, Trait.STEP, spans.within(-math.pi, math.pi), _floating)
_commutative("torch.maximum", np.maximum, Trait.LINEAR, spans.larger, _promoted, partial(float32, "fmax"))
_commutative("torch.minimum", np.minimum, Trait.LINEAR, spans.smaller, _promoted, partial(float32, "fmin"))
_binary("torch.gt", np.greater, Trait.STEP, None, _boolean, lambda a, b: _is_positive(a - b))
_binary("torch.ge", np.greater_equal, Trait.STEP, None, _boolean, lambda a, b: 1 - _is_positive(b - a))
_commutative("torch.eq", np.equal, Trait.STEP, None, _boolean, lambda a, b: 1 - _is_nonzero(a - b))
_commutative("torch.logical_and", np.logical_and, Trait.NONE, None, _boolean, minimum)
_commutative("torch.logical_or", np.logical_or, Trait.NONE, None, _boolean, maximum)
_commutative("torch.logical_xor", np.logical_xor, Trait.NONE, None, _boolean, lambda a, b: abs(a - b))


def _quotient(a: Operand, b: Operand, *, rounding_mode: str | None) -> Descriptor:
    return _arithmetic(a, b) if rounding_mode else _floating(a, b)


def _divide_sizes(a: Any, b: Any, *, rounding_mode: str | None) -> Any:
    if not rounding_mode:
        return float32("div", a, b)
    if b == 0:
        raise Undecided(a)
    a, b = (a, b) if b > 0 else (-a, -b)
    return a // b if rounding_mode == "floor" else maximum(a, 0) // b - maximum(-a, 0) // b


def _division_traits(*, rounding_mode: str | None) -> Trait:
    return _DIVIDING | (Trait.STEP if rounding_mode else Trait.LINEAR)


@_elementwise("torch.div", _quotient, symbolic=_on_sizes(_divide_sizes, 2), traits=_division_traits, span=spans.divided)
def div(input: Array, other: Array, *, rounding_mode: str | None = None) -> Any:
    if rounding_mode == "trunc":
        return np.trunc(input / other) if input.dtype.kind == "f" else (input - np.fmod(input, other)) // other
    return input // other if rounding_mode else input / other


def _selected(condition: Operand, a: Operand, b: Operand) -> Descriptor:
    return _result(_common_dtype(a, b), condition, a, b)


def _select_size(condition: Any, a: Any, b: Any) -> Any:
    return condition * a + (1 - condition) * b if isinstance(condition, Sym) else a if condition else b


@_elementwise(
    "torch.where",
    _selected,
    symbolic=_on_sizes(_select_size, 3),
    traits=Trait.LINEAR,
    span=lambda _, a, b: spans.hull(a, b),
)
def where(condition: Array, input: Array, other: Array) -> Array:
    return np.where(condition, input, other)


def _cast_size(size: Any, *, dtype: str) -> Any:
    return {"f": lambda x: x, "b": _is_nonzero}.get(np.dtype(dtype).kind, math.trunc)(size)


@_elementwise(
    "Tensor.to",
    lambda x, *, dtype: _result(np.dtype(dtype), x),
    symbolic=_on_sizes(_cast_size, 1),
    traits=lambda *, dtype: Trait.MOVES if np.dtype(dtype).kind == "f" else Trait.STEP,
    span=lambda x, *, dtype: x if np.dtype(dtype).kind == "f" else Span(np.trunc(x.low), np.trunc(x.high)),
)
def to(input: Array, *, dtype: str) -> Array:
    return input.astype(dtype)


def _clamp_size(size: Any, *, min: Any, max: Any) -> Any:
    size = size if min is None else maximum(size, min)
    return size if max is None else minimum(size, max)


@_elementwise("torch.clamp", like_input, symbolic=_on_sizes(_clamp_size, 1), traits=Trait.LINEAR, span=spans.clamped)
def clamp(input: Array, *, min: float | None = None, max: float | None = None) -> Array:
    return np.clip(input, min, max)


@_elementwise("F.leaky_relu", _floating, traits=Trait.LINEAR, span=spans.unbounded)
def leaky_relu(input: Array, *, negative_slope: float = 0.01) -> Array:
    return np.where(input < 0, input * negative_slope, input)


@_elementwise("F.elu", _floating, traits=Trait.NONE, span=spans.unbounded)
def elu(input: Array, *, alpha: float = 1.0) -> Array:
    return np.where(input < 0, alpha * np.expm1(input), input)


@_elementwise("F.gelu", _floating, traits=Trait.NONE, span=spans.unbounded)
def gelu(input: Array, *, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return input / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (input + 0.044715 * input**3)))
    return input / 2 * (1 + erf(input / math.sqrt(2)))


# PyTorch fixes alpha and beta at these defaults; ONNX and ncnn leave them free.
@_elementwise("F.hardsigmoid", _floating, traits=Trait.LINEAR, span=_SHARE)
def hardsigmoid(input: Array, *, alpha: float = 1 / 6, beta: float = 0.5) -> Array:
    return np.clip(alpha * input + beta, 0, 1)


@_elementwise("F.hardswish", _floating, traits=Trait.NONE, span=spans.unbounded)
def hardswish(input: Array, *, alpha: float = 1 / 6, beta: float = 0.5) -> Any:
    return input * hardsigmoid(input, alpha=alpha, beta=beta)
