"""A model as a function from tensors to tensors, whatever nesting its arguments and results have."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from ..._errors import ModelError, OptionError, PnnxError, RunError
from ..._ir.schema import Array

_LONGEST_REASON = 400


@contextlib.contextmanager
def failing_as(kind: type[PnnxError], what: str, way_out: str = "") -> Iterator[None]:
    """Torch, and a model's own code, may raise anything."""
    try:
        yield
    except (PnnxError, MemoryError):
        raise
    except Exception as error:
        raise kind(f"{what}: {_reason(error)}" + f"\n{way_out}" * bool(way_out)) from error


def _reason(error: BaseException) -> str:
    """Without the pages of graphs and tracebacks around it."""
    while isinstance(error, torch.onnx.OnnxExporterError) and error.__cause__:
        error = error.__cause__
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    line = lines[-1] if "in the TorchScript interpreter" in lines[0] else lines[0]
    return line.removeprefix("RuntimeError: ").partition(" Please feel free")[0][:_LONGEST_REASON]


def arguments_in(example_inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """One tensor, the positional arguments, or a dict of keywords."""
    if isinstance(example_inputs, Mapping):
        return (), dict(example_inputs)
    return tuple(example_inputs) if isinstance(example_inputs, tuple | list) else (example_inputs,), {}


def parameter_names(model: Any) -> list[str]:
    if isinstance(model, torch.jit.ScriptFunction):
        return [argument.name for argument in model.schema.arguments]
    if isinstance(model.forward, torch.ScriptMethod):
        return [argument.name for argument in model.forward.schema.arguments[1:]]
    parameters = inspect.signature(model.forward).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]


def input_name(path: Sequence[Any], names: Sequence[str]) -> str:
    """For the path to a tensor from the positional arguments, which have the `names`, or from the keywords."""
    first, *rest = map(_word, path)
    if first.isdecimal():
        first = names[int(first)] if int(first) < len(names) else f"in{first}"
    return "_".join([first, *rest])


def _as_real(x: Any) -> Any:
    return torch.view_as_real(x.resolve_conj()) if x.is_complex() else x


class Flat(torch.nn.Module):  # type: ignore[misc]
    """Arguments that are no tensors stay as the example has them. A complex tensor has its parts along a last axis."""

    def __init__(self, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any], names: Sequence[str]) -> None:
        super().__init__()
        self.model, self.training = model, False
        found, self._nesting = pytree.tree_flatten_with_path((tuple(args), dict(kwargs)))
        self._leaves = [torch.tensor(leaf) if isinstance(leaf, np.ndarray) else leaf for _, leaf in found]
        self._places = [n for n, leaf in enumerate(self._leaves) if isinstance(leaf, torch.Tensor)]
        if not self._places:
            raise OptionError("example_inputs holds no tensor; give a tensor, a tuple of them, or a dict of keywords")
        self.example = [_as_real(self._leaves[n].detach().cpu().contiguous()) for n in self._places]
        self.input_names = [input_name(found[n][0][1:], names) for n in self._places]
        self.complex = [name for name, n in zip(self.input_names, self._places) if self._leaves[n].is_complex()]

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        return tuple(_as_real(leaf) for _, leaf in self._results(tensors) if isinstance(leaf, torch.Tensor))

    def _results(self, tensors: Sequence[Any]) -> Any:
        given = {
            n: torch.view_as_complex(x) if self._leaves[n].is_complex() else x for n, x in zip(self._places, tensors)
        }
        args, kwargs = pytree.tree_unflatten([given.get(n, leaf) for n, leaf in enumerate(self._leaves)], self._nesting)
        return pytree.tree_leaves_with_path(self.model(*args, **kwargs))

    def _repeatable_results(self) -> Any:
        """A later comparison would take a result that drifts for one that rounding decides, and let it pass."""
        runs = []
        for _ in range(2):
            with torch.random.fork_rng(devices=[]):
                results = self._results([tensor.clone() for tensor in self.example])
            runs.append([x.clone() for _, x in results if isinstance(x, torch.Tensor) and not x.is_quantized])
        for a, b in zip(*runs):
            if a.shape != b.shape or not torch.allclose(a, b, 1e-3, 1e-5, equal_nan=True):
                raise ModelError(
                    "the model gives other results when it is called again, so it keeps a state or returns "
                    "uninitialised memory; make any state an input and an output"
                )
        return results

    def output_names(self, notes: list[str]) -> list[str]:
        """A dict's results are named by their keys, and others by their places."""
        with failing_as(OptionError, f"PyTorch cannot run the model on {_shapes(self.example)}"):
            results = self._repeatable_results()
        names: list[str] = []
        for path, leaf in results:
            keyed = any(not isinstance(step, pytree.SequenceKey) for step in path)
            name = "_".join(map(_word, path)) if keyed else f"out{len(names)}"
            if isinstance(leaf, torch.Tensor):
                while name in (*self.input_names, *names) or not name:
                    name += "_out"
                names.append(name)
                self.complex += [name] * leaf.is_complex()
            elif leaf is not None:
                notes.append(f"a result of the type {type(leaf).__name__} is left out, since it is no tensor")
        tensors = (*self.example, *(leaf for _, leaf in results if isinstance(leaf, torch.Tensor)))
        if any(tensor.is_quantized for tensor in tensors):
            raise ModelError("ncnn neither takes nor gives quantised tensors; have the model call dequantize")
        notes += [f"{name!r} is complex: its last axis holds the real and the imaginary part" for name in self.complex]
        if not names:
            raise ModelError("the model returns no tensor; return tensors, or tuples, lists or dicts of them")
        return names

    def runner(self, mode: Callable[[], Any]) -> Callable[[Sequence[Array]], list[Array]]:
        def run(arrays: Sequence[Array]) -> list[Array]:
            tensors = [torch.tensor(array, dtype=like.dtype) for array, like in zip(arrays, self.example)]
            with failing_as(RunError, f"PyTorch cannot run the model on {_shapes(tensors)}"), mode():
                return as_arrays(self(*tensors))

        return run


def as_arrays(tensors: Sequence[Any]) -> list[Array]:
    return [(x.float() if x.is_floating_point() else x).numpy(force=True) for x in tensors]


def _shapes(tensors: Sequence[Any]) -> str:
    return ", ".join(f"{str(tensor.dtype).removeprefix('torch.')} {list(tensor.shape)}" for tensor in tensors)


def _word(step: Any) -> str:
    return str(next(getattr(step, field) for field in ("idx", "key", "name") if hasattr(step, field)))
