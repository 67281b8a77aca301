"""Declaring a core operator: its NumPy evaluator's signature names its inputs and parameters."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .._errors import ShapeError
from .._ir.graph import Operand
from .._ir.needs import Along
from .._ir.schema import REQUIRED, SCHEMAS, Descriptor, Schema, as_tuple

Evaluator = TypeVar("Evaluator", bound=Callable[..., Any])


def define_operator(
    type_: str, infer: Callable[..., Any], *, symbolic: bool | Callable[..., Any] = False, **facts: Any
) -> Callable[[Evaluator], Evaluator]:
    """Registers the decorated evaluator. Its positional arguments are the inputs, its keywords the parameters.

    `symbolic` says that it also works on arrays of open sizes, or gives the evaluator that does.
    """

    def register(evaluate: Evaluator) -> Evaluator:
        code, given = evaluate.__code__, evaluate.__kwdefaults__ or {}
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        defaults = {name: given.get(name, REQUIRED) for name in names[code.co_argcount :]}
        for name, spell in facts.get("spell", {}).items():
            if defaults[name] is not REQUIRED and spell not in (axis, axes):
                defaults[name] = spell(defaults[name], 0)
        SCHEMAS[type_] = Schema(
            type=type_,
            inputs=names[: code.co_argcount],
            required_inputs=code.co_argcount - len(evaluate.__defaults__ or ()),
            variadic=bool(code.co_flags & inspect.CO_VARARGS),
            defaults=defaults,
            infer=infer,
            evaluate=evaluate,
            evaluate_symbolic=symbolic if callable(symbolic) else evaluate if symbolic else None,
            **facts,
        )
        return evaluate

    return register


def like_input(x: Operand, *_: Operand | None, **__: Any) -> Descriptor:
    return Descriptor(x.dtype, x.shape)


def always(number: float) -> Callable[..., float]:
    return lambda *_, **__: number


def expect(condition: object, message: str) -> None:
    if not condition:
        raise ShapeError(message)


def axis(dim: int, rank: int) -> int:
    expect(-rank <= dim < rank, f"axis {dim} is out of range for rank {rank}")
    return dim % rank


def axes(dims: int | tuple[int, ...] | None, rank: int) -> tuple[int, ...]:
    if dims is None:
        return tuple(range(rank))
    return tuple(sorted({axis(dim, rank) for dim in as_tuple(dims)}))


def along(name: str = "dim") -> Along:
    """For an operator whose parameter `name` holds its axis, or a tuple of them."""

    def used(params: Mapping[str, Any], _: int) -> tuple[int, ...]:
        return as_tuple(params[name])

    def remap(params: Mapping[str, Any], moved: dict[int, int], _: int) -> dict[str, Any]:
        return {name: tuple(moved.values()) if isinstance(params[name], tuple) else moved[params[name]]}

    return Along(used, remap)


def resized(shape: tuple[Any, ...], dim: int, size: Any) -> tuple[Any, ...]:
    return (*shape[:dim], size, *shape[dim + 1 :])
