"""Fitting a line's operands, parameters and weights to an operator's signature. What does not fit is an error."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._errors import suggestion
from ..._ir.graph import Operand
from ..._ir.schema import REQUIRED, SCHEMAS, Params, Schema, as_tuple, find_schema, flattened
from .. import PNNX_PREFIX
from .schema import LIKE_CORE, WEIGHTS, function_of
from .values import Computed, check_value

# What a module's parameters repeat of its weights, given those and the number of groups.
_REPEATED: dict[str, Callable[..., Any]] = {
    "kernel_size": lambda w, **_: w.shape[2:],
    "in_channels": lambda w, groups, transposed: w.shape[0] if transposed else w.shape[1] * groups,
    "out_channels": lambda w, groups, transposed: w.shape[1] * groups if transposed else w.shape[0],
    **dict.fromkeys(("in_features", "embedding_dim"), lambda w, **_: w.shape[1]),
    **dict.fromkeys(
        ("out_features", "num_features", "num_channels", "num_parameters", "num_embeddings"), lambda w, **_: w.shape[0]
    ),
}
_FIRST = {"input", "self", "tensor", "query", "key", "value"}  # what pnnx may call any operator's first input
_FLAGS = {"bias": "bias", "affine": "weight", "elementwise_affine": "weight", "track_running_stats": "running_mean"}


def arranged(
    type_: str, arguments: Sequence[Any], keywords: Params, flags: Params, *, prefer_core: bool = False
) -> tuple[str, list[Any], Params]:
    """The type, inputs and parameters to link. `flags` are the parameters that have the name of a weight."""
    name = function_of(type_.replace("::", "."))
    is_core = name in SCHEMAS and (name in LIKE_CORE or (prefer_core and name == type_))
    schema = SCHEMAS[name] if is_core else find_schema(PNNX_PREFIX + name)
    if schema is None:  # a rule of the user's may take it
        values = flattened([*arguments, *(value for value in keywords.values() if isinstance(value, Operand))])
        words = {f"input{n}": value for n, value in enumerate(values) if isinstance(value, str)}
        params = {key: value for key, value in keywords.items() if not isinstance(value, Operand)} | words
        return PNNX_PREFIX + name, [None if isinstance(x, str) else _tensor(x, "an input") for x in values], params
    if type_.startswith("nn.") and WEIGHTS not in schema.defaults:
        keywords = _without_repeats(schema, keywords, flags)
    if schema.variadic:
        given = dict(keywords)
        first, last = ([given.pop(key)] if key in given else [] for key in ("input", "expr"))  # of Tensor.index
        inputs = flattened([*first, *arguments, *last])
    else:
        given = _by_name(schema, arguments, keywords)
        inputs = [given.pop(name, None) for name in schema.inputs]
    for position, name in enumerate(schema.inputs[: schema.required_inputs]):
        if inputs[position] is None:
            raise ValueError(f"{type_} needs the input {name!r}")
    inputs = [_tensor(value, f"an input of {type_}") for value in inputs]
    return schema.type, inputs, _params(schema, given, inputs)


def _by_name(schema: Schema, arguments: Sequence[Any], keywords: Params) -> Params:
    first = {alias: name for alias in _FIRST - {*schema.inputs, *schema.defaults} for name in schema.inputs[:1]}
    given = {first.get(key, key) if isinstance(value, Operand) else key: value for key, value in keywords.items()}
    free = [name for name in (*schema.inputs, *schema.defaults) if name not in given]
    if len(arguments) > len(free) or len(given) < len(keywords):
        raise ValueError(f"there are too many inputs for {schema.type.removeprefix(PNNX_PREFIX)}")
    return given | dict(zip(free, arguments))


def _tensor(value: Any, what: str) -> Any:
    is_numbers = all(isinstance(item, int | float) for item in as_tuple(value))
    if value is None or isinstance(value, Operand | np.ndarray) or is_numbers:
        return value
    raise ValueError(f"{what} must be a tensor or a number, not {value!r}")


def _params(schema: Schema, given: Params, inputs: list[Any]) -> Params:
    """An operand in a parameter's place joins `inputs`, until raising knows its value."""
    type_ = schema.type.removeprefix(PNNX_PREFIX)

    def deferred(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(deferred, value))
        if isinstance(value, Operand) and not (schema.infer or schema.variadic):
            inputs.append(value)
            return Computed(len(inputs) - 1)
        return value

    weights = {k: v for k, v in given.items() if isinstance(v, np.ndarray) and WEIGHTS in schema.defaults}
    for name in (name for name in given if name == WEIGHTS or (name not in schema.defaults and name not in weights)):
        raise ValueError(f"{type_} has no parameter {name!r}{suggestion(name, [*schema.inputs, *schema.defaults])}")
    params = {name: deferred(value) for name, value in given.items() if name not in weights}
    for name, default in schema.defaults.items():
        if default is REQUIRED and params.get(name) is None:
            raise ValueError(f"{type_} needs the parameter {name!r}")
        if name in params:
            check_value(name, params[name], default)
    return schema.defaults | params | ({WEIGHTS: weights} if weights else {})


def _without_repeats(schema: Schema, keywords: Params, flags: Params) -> Params:
    """A module's parameters, less those that its weights imply. Those must agree with the weights."""
    weights = {name: value for name, value in keywords.items() if isinstance(value, np.ndarray)}
    stated = {name: value for name, value in (keywords | flags).items() if isinstance(value, int | tuple)}
    repeats = {name for name in stated if name in (*_REPEATED, *_FLAGS) and name not in schema.defaults}
    facts = {"groups": keywords.get("groups", 1), "transposed": "transpose" in schema.type}
    for name in sorted(repeats):
        if name in _FLAGS:
            actual: Any = _FLAGS[name] in weights
        else:
            actual = _REPEATED[name](weights["weight"], **facts) if "weight" in weights else stated[name]
        if actual != stated[name]:
            raise ValueError(f"{name}={stated[name]} does not fit the weights, which give {actual}")
    return {name: value for name, value in keywords.items() if name in weights or name not in repeats}
