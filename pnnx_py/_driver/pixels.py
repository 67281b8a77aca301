"""Inputs that take pixels as `Mat::from_pixels` gives them, and that the graph prepares for the model."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._errors import OptionError, listing
from .._ir.graph import Graph, Operand, Operator
from .._ir.schema import FLOAT, Array, Descriptor
from .._ncnn.manifest import PIXEL_TYPES
from .pipeline import Pass, Pipeline
from .ports import input_named

Levels: TypeAlias = float | Sequence[float]  # one for all channels, or one for each
PerInput: TypeAlias = Levels | Mapping[str, Levels] | None  # the name "" stands for a model's only image

_WHITE = 255


def with_pixels(pipeline: Pipeline, mean: PerInput, std: PerInput, swap_rb: bool) -> Pipeline:
    """The pass comes after `raise`, so that a graph saved there is still the model's own."""
    if not swap_rb and all(given is None or (isinstance(given, Mapping) and not given) for given in (mean, std)):
        return pipeline
    pipeline = pipeline._copy()
    pipeline.insert(Pass("take_pixels", lambda graph: take_pixels(graph, mean, std, swap_rb)), after="raise")
    return pipeline


def take_pixels(graph: Graph, mean: PerInput, std: PerInput, swap_rb: bool) -> None:
    """The model gets `(pixel - mean) / std`, and then, with `swap_rb`, the first and third channel change places."""
    means, stds = _by_port(graph, "--mean", mean), _by_port(graph, "--std", std)
    ports = [port for port in graph.inputs if port in means or port in stds] or [_only_image(graph)]
    for port in ports:
        _describe(port, means.get(port, np.zeros(1)), stds.get(port, np.ones(1)), swap_rb)
        if all(0 < level < 1 for level in (*port.params["mean"], *port.params["std"])):
            graph.notes.append(
                f"the mean and std of {port.params['name']!r} look like those for pixels from 0 to 1; "
                f"its blob takes 0 to {_WHITE}, so multiply them by {_WHITE}"
            )
        _prepare(graph, port)
    if swap_rb and not any(port.params["swap_rb"] for port in ports):
        raise OptionError(
            f"{listing([port.params['name'] for port in ports])} is grey, so --swap-rb has nothing to swap"
        )


def _by_port(graph: Graph, flag: str, given: PerInput) -> dict[Operator, Array]:
    found: dict[Operator, Array] = {}
    for name, levels in (given if isinstance(given, Mapping) else {} if given is None else {"": given}).items():
        port = input_named(graph, name) if name else _only_image(graph)
        if port in found:
            raise OptionError(f"{flag} is given twice for {port.params['name']!r}")
        try:
            found[port] = values = np.array(levels, float).ravel()
        except (TypeError, ValueError):
            raise OptionError(f"{flag} takes numbers, not {levels!r}") from None
        if values.size not in PIXEL_TYPES or not (abs(values) < np.finfo(FLOAT).max).all():
            raise OptionError(f"{flag} takes one finite number, or one for each of 3 or 4 channels, not {levels!r}")
        if flag == "--std" and (abs(values) < np.finfo(FLOAT).tiny).any():
            raise OptionError("pixels are divided by --std, so it cannot be 0")
    return found


def _only_image(graph: Graph) -> Operator:
    images = [port for port in graph.inputs if port.outputs[0].rank >= 3] or graph.inputs
    if len(images) != 1:
        names = listing([port.params["name"] for port in graph.inputs]) or "none"
        raise OptionError(f"say which input takes pixels, as in --mean NAME=0,0,0; the model has {names}")
    return images[0]


def _describe(port: Operator, mean: Array, std: Array, swap_rb: bool) -> None:
    """Notes on the port what the layout and the manifest need to know."""
    name, shape = port.params["name"], port.outputs[0].shape
    if 1 < mean.size != std.size > 1:
        raise OptionError(f"{name!r} has {mean.size} numbers in --mean, but {std.size} in --std")
    given = max(mean.size, std.size)
    counts = tuple(PIXEL_TYPES) if given == 1 else (given,)
    places = [-1] if port.params.get("channels_first") else [-3, -1]
    fits = [axis for axis in places if len(shape) >= 3 and shape[axis] in counts]
    if fits:
        channels: Any = shape[fits[0]]
        port.params["channels_first"] = fits[0] == -1
    elif len(shape) == 2 and shape[0] != 1 and given == 1:
        channels = 1
    else:
        way_out = "" if all(isinstance(dim, int) for dim in shape) else "; fix its channels with --input-shape"
        wanted = "1, 3 or 4" if given == 1 else given
        raise OptionError(f"{name!r} has the shape {list(shape)}, which is no image of {wanted} channels{way_out}")
    port.params["mean"], port.params["std"] = (tuple(np.broadcast_to(x, channels).tolist()) for x in (mean, std))
    port.params["swap_rb"] = swap_rb and channels > 1


def _prepare(graph: Graph, port: Operator) -> None:
    """Works with the channels first, where a model's own transpose cancels ours and its convolution takes the rest."""
    blob, params = port.outputs[0], port.params
    dtype, rank = blob.dtype, blob.rank
    mean, std = (np.reshape(params[key], [-1, 1, 1][-rank:]) for key in ("mean", "std"))
    if dtype.kind != "f":
        _check_whole(params["name"], dtype, mean, std)
        blob.descriptor = Descriptor(np.dtype(np.uint8), blob.shape)
    order = [*range(rank - 3), rank - 1, rank - 3, rank - 2] if params.get("channels_first") else None
    with graph.deriving(port):
        x = graph.add("Tensor.permute", blob, dims=order) if order else blob
        if mean.any() or (std != 1).any():
            x = graph.add("torch.add", _as_type(graph, x, FLOAT), _constant(-mean))
            x = graph.add("torch.mul", x, _constant(1 / std))
        if params["swap_rb"]:
            x = _swapped(graph, x, rank - 3)
        x = graph.add("Tensor.permute", x, dims=np.argsort(order).tolist()) if order else x
        graph.replace(blob, _as_type(graph, x, dtype), same_dtype=False)


def _check_whole(name: str, dtype: np.dtype[Any], mean: Array, std: Array) -> None:
    """Rounding or wrapping would hide a mistake: such a model has its own scale inside."""
    values = (np.arange(_WHITE + 1) - mean) / std
    with np.errstate(invalid="ignore"):
        if (values.astype(dtype) != values).any():
            usual = 128 if dtype == np.int8 else 0
            raise OptionError(
                f"{name!r} is of type {dtype}, which cannot hold (pixel - mean) / std; "
                f"such a model usually scales its pixels itself, and needs only --mean {usual}"
            )


def _constant(levels: Array) -> Array:
    """One number where the channels agree, as more rules can fold that."""
    return (levels if np.ptp(levels) else np.array(levels.flat[0])).astype(FLOAT)


def _as_type(graph: Graph, x: Operand, dtype: np.dtype[Any]) -> Any:
    return x if x.dtype == dtype else graph.add("Tensor.to", x, dtype=dtype.name)


def _swapped(graph: Graph, x: Operand, axis: int) -> Any:
    if x.shape[axis] == 3:
        return graph.add("torch.flip", x, dims=[axis])
    colours, alpha = (graph.add("Tensor.slice", x, dim=axis, start=a, end=b) for a, b in ((0, 3), (3, 4)))
    return graph.add("torch.cat", _swapped(graph, colours, axis), alpha, dim=axis)
