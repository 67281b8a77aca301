"""Inputs that the user turns into constants, and the seed."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from .._errors import OptionError
from .._ir.draws import Draws
from .._ir.graph import Graph, Operand
from .._ir.schema import Array
from .._ops.random import SEEDS
from .._sizes.dims import is_static, symbols_of
from .ports import input_named

InputValues: TypeAlias = Mapping[str, "npt.ArrayLike"]


def draws_for(seed: int | None, seed_input: bool) -> Draws:
    if seed is not None and seed_input:
        raise OptionError("--seed fixes the seed and --seed-input leaves it to the caller; give one of them")
    if not (seed is None or (isinstance(seed, int | np.integer) and 0 <= seed < SEEDS)):
        raise OptionError(f"a seed is a whole number from 0 to {SEEDS - 1:,}, not {seed!r}")
    return Draws(int(seed or 0), seed_input)


def fix_inputs(graph: Graph, values: InputValues) -> None:
    """One number fills the input, whatever its size. Several are its elements in order."""
    ports = {input_named(graph, name): given for name, given in values.items()}
    if len(ports) < len(values):
        raise OptionError("there are two values for one input")
    if ports and len(ports) == len(graph.inputs):
        raise OptionError("every input is given a value, so nothing is left for ncnn to compute")
    kept = symbols_of([dim for port in graph.inputs if port not in ports for dim in port.outputs[0].shape])
    for port, given in ports.items():
        (x,), name = port.outputs, port.params["name"]
        array, own = _typed(x, given), [symbol for symbol in symbols_of(x.shape) if symbol not in kept]
        shape = _shape(x, array, [symbol.dim for symbol in own])
        x.descriptor = None  # its open sizes may be fixed now
        graph.replace(x, graph.add("Tensor.expand", array.reshape(shape if array.size > 1 else ()), shape=shape))
        graph.remove_port(port)
        graph.fixed_inputs = {**graph.fixed_inputs, name: (array.ravel(), shape)}
        graph.sizes.forget(own)


def _typed(x: Operand, given: Any) -> Array:
    try:
        array = np.asarray(given)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf" or not array.size:
        raise OptionError(f"the value of {x.name!r} must be one or more numbers, not {given!r}")
    with np.errstate(all="ignore"):
        typed = array.astype(x.dtype)
    if not (np.isfinite(typed) if x.dtype.kind == "f" else typed == array).all():
        raise OptionError(f"the input {x.name!r} holds {'finite ' * (x.dtype.kind == 'f')}{x.dtype}, not {given!r}")
    return typed


def _shape(x: Operand, array: Array, own: list[Any]) -> tuple[Any, ...]:
    """An open size that no other input has follows from the number of values."""
    free = [axis for axis, dim in enumerate(x.shape) if dim in own]
    if array.size == 1:
        return tuple(1 if axis in free else dim for axis, dim in enumerate(x.shape))
    known = math.prod(dim for dim in x.shape if isinstance(dim, int))
    shape = list(x.shape)
    for axis in free:
        if array.ndim == x.rank or len(free) == 1:
            shape[axis] = array.shape[axis] if array.ndim == x.rank else array.size // known
    if not is_static(shape):
        raise OptionError(f"{x.name!r} has the open shape {shape}; give it one number, or fix it with --input-shape")
    if array.shape not in (tuple(shape), (math.prod(shape),)):
        wanted = f"the shape {list(x.shape)}"
        raise OptionError(f"the input {x.name!r} has {wanted}, which values of shape {list(array.shape)} do not fill")
    return tuple(shape)
