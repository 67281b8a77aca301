"""The shapes of a model's inputs: what it declares, and what the user adds."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from .._errors import OptionError, listing, suggestion
from .._ir.graph import Graph
from .._ir.schema import plain

Sizes = Sequence[int | str]
InputShapes = Mapping[Any, Sizes]  # by name or by position; the name "" stands for a model's only input
_NOT_A_BATCH = re.compile("seq|len|time|token|frame|height|width|samples|^[hwt]$", re.IGNORECASE)


def settled_shapes(
    graph: Graph, declared: Mapping[str, Sizes | None], given: InputShapes, *, single_batch: bool = True
) -> dict[str, Sizes]:
    given = _by_name(given, list(declared))
    settled: dict[int | str, int | str] = {}
    for name, shape in given.items():
        _check_fits(name, declared[name], shape)
        settled |= {old: new for old, new in zip(declared[name] or (), shape) if isinstance(old, str)}
    for name, own in ((name, own) for name, own in declared.items() if name not in given):
        if own is None:
            raise OptionError(f"the input {name!r} has no shape; give one, such as --input-shape {name}=1,3,h,w")
        if single_batch and (batch := _batch_axis(own)) is not None and own[batch] not in settled:
            settled[own[batch]] = 1
            graph.notes.append(f"the open batch axis of {name!r} is taken as 1; use --input-shape to change that")
    return {name: given.get(name) or [settled.get(dim, dim) for dim in own or ()] for name, own in declared.items()}


def _by_name(given: InputShapes, names: list[str]) -> dict[str, Sizes]:
    if "" in given and len(names) != 1:
        raise OptionError(f"the model has the inputs {listing(names)}; say which one the shape is for, as NAME=1,3,h,w")
    shapes: dict[str, Sizes] = {}
    for key, shape in given.items():
        if isinstance(key, int) and key >= len(names):
            raise OptionError(f"there are more shapes than inputs; the model has only {listing(names)}")
        name = names[key] if isinstance(key, int) else key or names[0]
        if name not in names:
            raise OptionError(f"the model has no input {name!r}, only {listing(names)}{suggestion(name, names)}")
        if name in shapes:
            raise OptionError(f"there are two shapes for {name!r}")
        shapes[name] = plain(tuple(shape))
    return shapes


def _batch_axis(shape: Sequence[int | str]) -> int | None:
    named = [axis for axis, dim in enumerate(shape) if isinstance(dim, str) and "batch" in dim.lower()]
    if named:
        return named[0]
    if len(shape) < 2 or not isinstance(first := shape[0], str) or first in shape[1:]:
        return None
    return 0 if first.endswith("_0") or not _NOT_A_BATCH.search(first) else None


def _check_fits(name: str, declared: Sequence[int | str] | None, shape: Sequence[int | str]) -> None:
    for dim in shape:
        if not (dim.isidentifier() if isinstance(dim, str) else isinstance(dim, int) and dim > 0):
            hint = "ncnn has no empty tensors" if dim == 0 else "a name leaves an axis open, as in 1,3,h,w"
            raise OptionError(f"in the shape of {name!r}, {dim!r} is neither a positive number nor a name; {hint}")
    if declared is not None and len(declared) != len(shape):
        raise OptionError(f"the input {name!r} has {len(declared)} axes, {list(declared)}, not {len(shape)}")
    for axis, (old, new) in enumerate(zip(declared or (), shape)):
        if isinstance(old, int) and old != new:
            raise OptionError(f"axis {axis} of {name!r} is fixed at {old} in the model, so it cannot be {new}")
