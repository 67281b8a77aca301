"""Inputs on which to export and check a model, where the user gives only shapes."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from ..._errors import OptionError, RunError, listing
from ..._ir.graph import Graph
from ..._ir.schema import FLOAT, INT, Array, Descriptor
from ..input_shapes import InputShapes, Sizes, settled_shapes
from .calls import failing_as, input_name, parameter_names
from .export import Hints
from .guards import guards_hold

_BATCH = 2
_TRIED_SIZES = (64, 224, 256, 16, 16000)  # the last is a second of sound
_TRIED_ELEMENTS = 1 << 24


def shapes_for(names: Sequence[str], declared: Sequence[Sizes | None], given: InputShapes) -> list[Sizes]:
    return list(settled_shapes(Graph(), dict(zip(names, declared)), given, single_batch=False).values())


def opened_shapes(names: Sequence[str], example: Sequence[Any], given: InputShapes) -> list[Sizes]:
    """An axis is as in the example, unless `given` has a name for it."""
    loose = [[f"{n}.{axis}" for axis in range(tensor.dim())] for n, tensor in enumerate(example)]
    sizes = {name: size for names_, tensor in zip(loose, example) for name, size in zip(names_, tensor.shape)}
    shapes = [[sizes.get(str(dim), dim) for dim in shape] for shape in shapes_for(names, loose, given)]
    meant: dict[int | str, int] = {}
    for name, shape, tensor in zip(names, shapes, example):
        for dim, size in zip(shape, tensor.shape):
            if size != (meant.setdefault(dim, size) if isinstance(dim, str) else dim):
                raise OptionError(f"the example for {name!r} has the shape {list(tensor.shape)}, which is not {shape}")
    return list(shapes)


def example_for(script: Any, given: InputShapes, hints: Hints) -> list[Any]:
    """TorchScript has no shapes or types, but a trace keeps those that it was made with."""
    is_module = isinstance(script, torch.nn.Module)
    arguments = script.forward.schema.arguments[1:] if is_module else script.schema.arguments
    count = max(sum(not argument.has_default_value() for argument in arguments), min(len(given), len(arguments)))
    names = parameter_names(script)[:count]
    traced, nesting = [], pytree.tree_structure([0] * count)
    if len(hints.traced) == count:
        found, nesting = pytree.tree_flatten_with_path(list(hints.traced), lambda x: isinstance(x, Descriptor))
        names, traced, count = [input_name(path, names) for path, _ in found], [x for _, x in found], len(found)
    elif odd := [a.name for a in arguments[:count] if not torch.TensorType.get().isSubtypeOf(a.type)]:
        raise OptionError(
            f"the model takes {listing(odd)}, which a shape cannot describe; in Python, call "
            "pnnx_py.convert(path, example_inputs=(...))"
        )
    if not given and not traced:
        raise OptionError(
            f"the file has no shapes for {listing(names)}; give them, as in --input-shape {names[0]}=1,3,224,224 "
            "or, in pnnx's form, inputshape=[1,3,224,224]"
        )
    kept: dict[str, Any] = {name: list(x.shape) for name, x in zip(names, traced)}
    stated = {names[key] if isinstance(key, int) and key < count else key or names[0] for key in given}
    shapes = shapes_for(names, [None if name in stated else kept.get(name) for name in names], given)
    failure = None
    for example in _candidates(shapes, traced, hints):
        try:
            with failing_as(OptionError, f"PyTorch cannot run the model on {[list(x.shape) for x in example]}"):
                script(*pytree.tree_unflatten([tensor.clone() for tensor in example], nesting))
            return list(pytree.tree_unflatten(example, nesting))
        except OptionError as error:
            failure = failure or error
    raise OptionError(
        f"{failure}\nCheck the shapes. pnnx's form takes types, and real sizes for open axes, as in "
        "inputshape=[1,77]i64 inputshape2=[1,40]i64"
    )


def _candidates(shapes: Sequence[Sizes], traced: Sequence[Any], hints: Hints) -> Iterator[list[Any]]:
    places = [(dim, axis, len(shape)) for shape in shapes for axis, dim in enumerate(shape) if isinstance(dim, str)]
    choices = [{dim: _BATCH if axis == 0 < rank - 1 else size for dim, axis, rank in places} for size in _TRIED_SIZES]
    if [len(shape) for shape in shapes] == [len(x.shape) for x in traced]:
        seen = {dim: size for shape, x in zip(shapes, traced) for dim, size in zip(shape, x.shape)}
        choices.insert(0, {dim: seen[dim] for dim, *_ in places})
    if hints.sizes:
        choices = [dict(hints.sizes[0])]
    random, types = np.random.default_rng(0), dict(enumerate(hints.types))
    guesses: list[list[Any]] = [[FLOAT] * len(shapes), [INT] * len(shapes)]
    for usual in [[x.dtype for x in traced]] if traced else guesses:
        dtypes = [types.get(n) or dtype for n, dtype in enumerate(usual)]
        for n, sizes in enumerate(choices if places else [{}]):
            fixed = [[int(sizes.get(str(dim), dim)) for dim in shape] for shape in shapes]
            if not n or max(map(np.prod, fixed)) <= _TRIED_ELEMENTS:
                yield [_tensor(shape, dtype, random) for shape, dtype in zip(fixed, dtypes)]


def _tensor(shape: Sequence[int], dtype: np.dtype[Any], random: np.random.Generator) -> Any:
    if dtype.kind != "c":
        return torch.tensor(drawn(shape, dtype, random))
    if list(shape[-1:]) != [2]:
        raise OptionError(f"a complex input needs a last axis of 2 for its parts, which the shape {list(shape)} lacks")
    return torch.view_as_complex(torch.tensor(drawn(shape, FLOAT, random)))


def drawn(shape: Sequence[int], dtype: np.dtype[Any], random: np.random.Generator) -> Array:
    """Nearly every model takes floats in [0, 1), and nearly every table has the rows 0 and 1."""
    if dtype.kind == "f":
        return np.asarray(random.random(shape), FLOAT)
    return np.asarray(random.integers(0, 256 if dtype == np.uint8 else 2, shape) | (np.prod(shape) == 1), dtype)


def other_examples(
    example: Sequence[Array], shapes: Sequence[Sizes], guards: Sequence[str], run: Callable[..., object], hints: Hints
) -> Iterator[list[Array]]:
    """One with floats of both signs, at other sizes if the model takes any."""
    random = np.random.default_rng(1)

    def at(sizes: Mapping[str, int]) -> list[Array]:
        fixed = ([sizes[dim] if isinstance(dim, str) else dim for dim in shape] for shape in shapes)
        return [
            np.asarray(random.standard_normal(shape), x.dtype) if x.dtype.kind == "f" else np.resize(x, shape)
            for shape, x in zip(fixed, example)
        ]

    own = {dim: size for shape, x in zip(shapes, example) for dim, size in zip(shape, x.shape) if isinstance(dim, str)}
    if own and hints.sizes:
        run(arrays := at(hints.sizes[-1]))
        yield arrays
        return
    odd = {name: size + 1 + 2 * n for n, (name, size) in enumerate(own.items())}
    aligned = {name: size + min(size, 32 * (n + 1)) for n, (name, size) in enumerate(own.items())}
    for arrays in map(at, [odd, aligned, {name: 2 * size for name, size in own.items()}] if own else []):
        with contextlib.suppress(RunError):
            if guards_hold(guards, [x.shape for x in arrays]):
                run(arrays)
                yield arrays
                return
    yield at(own)
