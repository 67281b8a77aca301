"""Writing a graph as pnnx's pair of files: the text, and a zip archive with one stored entry for each weight."""

import functools
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np

from .._errors import OptionError
from .._ir.graph import Graph, Operand, Operator, Stage
from .._ir.schema import FLOAT, Array
from .._ir.storage import store
from .._ir.text.graphs import Form, as_it_is, spelled
from .._rewrite.modules import IMPLIED
from .output_files import Contents

_CHANNELS = ("in_channels", "out_channels", "kernel_size")
_MODULES = {
    "F.linear": ("nn.Linear", ("in_features", "out_features")),
    **{f"F.conv{n}d": (f"nn.Conv{n}d", (*_CHANNELS, "padding_mode")) for n in (1, 2, 3)},
    **{f"F.conv_transpose{n}d": (f"nn.ConvTranspose{n}d", _CHANNELS) for n in (1, 2, 3)},
}
_EXPRESSIONS = ("torch.add", "torch.sub", "torch.mul", "torch.div")


def ir_files(graph: Graph, param: Path, archive: Path) -> Contents:
    """The graph may change before these are written: weights are immutable."""
    if graph.stage > Stage.RAISED:
        raise OptionError("the graph has been converted already, in place; save it before that")
    if not all(x.descriptor for operator in graph for x in operator.outputs):
        raise OptionError("the graph has not been raised; save one from `load`")
    weights: dict[str, Array] = {}
    return {param: spelled(graph, weights, _pnnx_form), archive: functools.partial(_write_archive, weights)}


def _pnnx_form(operator: Operator) -> Form:
    """As pnnx would write it, where that means the same. Tools for pnnx's files know these forms best."""
    params, operands = operator.params, operator.operands
    if operator.type in _EXPRESSIONS and not any(params.values()) and all(x.dtype == FLOAT for x in operands):
        tensors = [x for x in dict.fromkeys(operands) if x.rank or not _is_numbers(x)]
        words = [f"@{tensors.index(x)}" if x in tensors else repr(np.asarray(x.value).item()) for x in operands]
        expression = f"expr={operator.type.removeprefix('torch.')}({','.join(words)})"
        return Form("pnnx.Expression", tensors, {}, [expression])
    if operator.type in _MODULES and _is_module(operator):
        type_, implied = _MODULES[operator.type]
        params = {name: IMPLIED[name](operator) for name in implied} | params
        weights = {name: x.value for name, x in zip(("weight", "bias"), operands[1:])}
        return Form(type_, operands[:1], params | weights, [f"bias={'bias' in weights}"])
    return as_it_is(operator)


def _is_numbers(x: Operand) -> bool:
    return x.value is not None and x.value.dtype == FLOAT


def _is_module(operator: Operator) -> bool:
    """A module has a batch axis, weights of its own, and pads both ends alike."""
    x, weight, *bias = operator.operands
    padding = operator.params.get("padding", ())
    fits = len(padding) == weight.rank - 2 and (not padding or x.rank == weight.rank) and all(b.rank == 1 for b in bias)
    return fits and all(_is_numbers(w) and len(w.readers) == 1 for w in (weight, *bias))


def _write_archive(weights: Mapping[str, Array], file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in weights.items():
            store.note_read(array.nbytes)
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as entry:  # dated 1980, so reproducible
                entry.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
