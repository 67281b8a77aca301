"""`pnnx-py MODEL key=value...`: pnnx's own command line, with pnnx's defaults."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from .._driver.convert import convert, ir_paths, ncnn_files, output_paths
from .._driver.ir_files import ir_files
from .._driver.output_files import NOWHERE, Contents, check_distinct, write_together
from .._driver.pipeline import Pipeline
from .._driver.pytorch import opened
from .._errors import OptionError, UnsupportedError, listing, suggestion
from .._ir.fold import computing_dtype
from .._ir.graph import Graph
from .._ir.text.lines import DTYPES
from .._ncnn.script import pnnx_function
from .._readers import is_pnnx_file, stem_of
from .._readers.torch.export import Hints
from .display import progress, summary

_PATHS = ("ncnnparam", "ncnnbin", "ncnnpy", "pnnxparam", "pnnxbin")
_SERVED = (*_PATHS, "inputshape", "inputshape2", "input", "input2", "fp16", "optlevel")
_NOTED = {
    "pnnxpy": "pnnx-py writes no PyTorch script",
    "pnnxonnx": "pnnx-py writes no ONNX file; Netron opens the .pnnx.param",
    "device": "pnnx-py reads every model on the CPU",
}
_REFUSED = {
    "customop": "it loads a TorchScript extension. Give the operator a rule: pnnx-py convert MODEL --patterns FILE",
    "moduleop": "it keeps a TorchScript module whole. A plug-in can make a custom layer of a pattern instead",
}
_SKIPPED_PASSES = {"0": ("fuse", "fold"), "1": ("fold",), "2": ()}
_TYPES = DTYPES | {"bf16": DTYPES["f32"]} | dict.fromkeys(("c32", "c64", "c128"), np.dtype("complex64"))
_SHAPE = r"\[(\d{1,10}(?:,\d{1,10})*)?\]([a-z]\w*)?"


class Sample(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any] | None


def _sample(shape: Iterable[int], dtype: np.dtype[Any] | None) -> Sample:
    """A complex input has its parts along a last axis."""
    return Sample((*shape, 2) if dtype and dtype.kind == "c" else tuple(shape), dtype)


@click.command(options_metavar="")
@click.argument("words", nargs=-1, metavar="[KEY=VALUE]...")
@click.pass_context
def pnnx_form(context: click.Context, words: tuple[str, ...]) -> None:
    """Converts the model as pnnx would, with its keys, defaults and file names.

    \b
    inputshape=[1,3,224,224]f32,...  input=in0.npy,...    One for each input
    inputshape2=...  input2=...                           Axes that differ stay open
    fp16=1  optlevel=2
    ncnnparam=  ncnnbin=  ncnnpy=  pnnxparam=  pnnxbin=   Paths; /dev/null drops a file

    \b
    Example: pnnx-py model.onnx inputshape=[1,3,640,640] inputshape2=[1,3,320,320] fp16=0
    """
    model, given = Path(context.info_name or ""), _keys(words)
    fp16, level = _choice(given, "fp16", ("0", "1")) == "1", _choice(given, "optlevel", list(_SKIPPED_PASSES))
    first, second = _samples(given, ""), _samples(given, "2")
    shapes = _shapes(first or second, second or first)
    param, weights, script, *ir = paths = _paths(model, given)
    manifest = param if param == NOWHERE else param.parent / f"{param.stem}.json"
    check_distinct(model, [*paths, manifest])
    pipeline, files = Pipeline(), Contents()
    for name in _SKIPPED_PASSES[level]:
        pipeline.remove(name)
    with progress(["read", *pipeline.names, "write"]) as done:

        def observe(step: str, graph: Graph) -> None:
            if step == "read":
                _check_inputs(graph, first)
                _check_inputs(graph, second)
            if step == "raise" and set(ir) != {NOWHERE}:
                files.update(ir_files(graph, *ir))
            done(step)

        hints = _hints(shapes, first or second, second or first)
        try:
            source = opened(model, shapes, hints=hints)
            conversion = convert(source, input_shapes=shapes, fp16=fp16, pipeline=pipeline, observe=observe)
        except UnsupportedError as error:
            error.advice += "\nFlags go with `pnnx-py convert MODEL`, which can also convert a part of the model."
            raise
        _check_sizes(conversion.manifest["assumes"], hints)
        drawn, complex_ = [sample.shape for sample in first or second], getattr(source, "complex", ())
        function = pnnx_function(conversion.graph, conversion.manifest, drawn, complex_)
        write_together(files := ncnn_files(conversion, param, weights, manifest, script, functions=[function]) | files)
    conversion.graph.notes += [f"{key} has no effect: {why}" for key, why in _NOTED.items() if key in given]
    click.echo(summary(conversion, [path for path in files if path != NOWHERE]))


def _keys(words: Sequence[str]) -> dict[str, str]:
    """A later value overrides an earlier one, as in pnnx."""
    given = {}
    for key, sign, value in (word.partition("=") for word in words):
        if not sign:
            raise click.UsageError(f"expected KEY=VALUE with no spaces in it, found {key!r}")
        if key in _REFUSED and value:
            raise click.UsageError(f"{key} is not served: {_REFUSED[key]}")
        if key not in (known := (*_SERVED, *_NOTED, *_REFUSED)):
            hint = suggestion(key, known) or f"; the keys are {', '.join(_SERVED)}"
            raise click.UsageError(f"there is no key {key!r}{hint}")
        given[key] = value
    return given


def _choice(given: Mapping[str, str], key: str, options: Sequence[str]) -> str:
    """The last option is the default."""
    if (value := given.get(key, options[-1])) not in options:
        raise click.UsageError(f"{key} must be {' or '.join(options)}, not {value!r}")
    return value


def _paths(model: Path, given: Mapping[str, str]) -> list[Path]:
    stem = stem_of(model).replace("-", "_")  # as pnnx does, so that the script can be imported
    param, weights, _, script = output_paths(model.parent, stem)
    usual = [param, weights, script, *([NOWHERE] * 2 if is_pnnx_file(model) else ir_paths(model.parent, stem))]
    return [Path(given.get(key) or path) for key, path in zip(_PATHS, usual)]


def _samples(given: Mapping[str, str], number: str) -> list[Sample]:
    text, files = "".join(given.get(f"inputshape{number}", "").split()), given.get(f"input{number}")
    if text and files:
        raise click.UsageError(f"give either inputshape{number} or input{number}")
    if files:
        return [_sample_in(Path(name)) for name in files.split(",")]
    found = re.findall(_SHAPE, text)
    if not re.fullmatch(f"({_SHAPE},?)*", text) or any(type_ and type_ not in _TYPES for _, type_ in found):
        raise click.UsageError(f"expected inputshape{number}=[1,3,224,224]f32,[1,77]i64 or the like, found {text!r}")
    return [_sample((int(size) for size in sizes.split(",") if size), _TYPES.get(type_)) for sizes, type_ in found]


def _sample_in(path: Path) -> Sample:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError) as error:
        raise OptionError(f"cannot read {path} as a .npy file: {getattr(error, 'strerror', error)}") from error
    return _sample(array.shape, array.dtype)


def _shapes(first: Sequence[Sample], second: Sequence[Sample]) -> dict[Any, list[int | str]]:
    """By position. Each axis that differs gets a name of its own: two square samples promise no square input."""
    if [len(sample.shape) for sample in first] != [len(sample.shape) for sample in second]:
        raise click.UsageError("the two sets of shapes must have the same numbers of inputs and of axes")
    return {
        n: [a if a == b else f"in{n}_{axis}" for axis, (a, b) in enumerate(zip(one.shape, other.shape))]
        for n, (one, other) in enumerate(zip(first, second))
    }


def _hints(shapes: Mapping[Any, Sequence[int | str]], *examples: Sequence[Sample]) -> Hints:
    axes = [(n, axis, dim) for n, shape in shapes.items() for axis, dim in enumerate(shape) if isinstance(dim, str)]
    sizes = [{dim: samples[n].shape[axis] for n, axis, dim in axes} for samples in examples if axes]
    return Hints([sample.dtype for sample in examples[0]], sizes)


def _check_sizes(assumes: Sequence[str], hints: Hints) -> None:
    """Whoever gives two shapes expects the files to be right at both."""
    if not assumes:
        return
    from .._verify.model.open_sizes import broken

    for key, sizes in zip(("inputshape", "inputshape2"), hints.sizes):
        if rules := broken(assumes, sizes):
            raise OptionError(
                f"the converted model would not be right at {key}, since it assumes {', '.join(rules)}; "
                "give shapes that meet this"
            )


def _check_inputs(graph: Graph, samples: Sequence[Sample]) -> None:
    names = [port.params["name"] for port in graph.inputs]
    if 0 < len(samples) < len(names):
        raise OptionError(f"there are {len(samples)} shape(s), but the model has the inputs {listing(names)}")
    for name, port, sample in zip(names, graph.inputs, samples):
        if sample.dtype and computing_dtype(np.zeros(0, sample.dtype).real.dtype) != port.outputs[0].dtype:
            raise OptionError(f"the input {name!r} is {port.outputs[0].dtype} in the model, not {sample.dtype}")
