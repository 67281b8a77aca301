"""The options that say what to convert, shared by `convert` and `inspect`."""

import contextlib
import functools
import itertools
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from .._driver.convert import Conversion, convert
from .._driver.pipeline import Pipeline
from .._driver.pytorch import opened
from .._errors import ModelError, UnsupportedError
from .._ir.graph import Graph

PATH = click.Path(path_type=Path)
_CUTS = ("--start-at", "--end-at")


class Job(NamedTuple):
    """The first arguments of `pnnx_py.convert`."""

    model: Any  # a path, until the job is opened
    input_shapes: dict[str, list[int | str]]
    input_values: dict[str, list[float]]
    start_at: tuple[str, ...]
    end_at: tuple[str, ...]
    pipeline: Pipeline

    def opened(self) -> "Job":
        """A PyTorch model is exported once, however often it is then converted and run."""
        return self._replace(model=opened(self.model, self.input_shapes))

    def convert(self, observe: Callable[[str, Graph], object], **options: Any) -> Conversion:
        """A refusal also gives the command that converts the largest part, if most of the model does convert."""
        run = functools.partial(convert, **self._asdict(), **options)
        try:
            return run(observe=observe)
        except UnsupportedError as error:
            with contextlib.suppress(ModelError):  # the refusal stands even if the model cannot be cut
                error.advice += "" if error.is_remedied else self._advice(error, functools.partial(run, samples=None))
            raise

    def _advice(self, error: UnsupportedError, convert: Callable[..., object]) -> str:
        from .._driver.parts import Cutter

        cutter = Cutter(self.model, self.input_shapes, self.pipeline, self.input_values)
        if (part := cutter.convertible_part(error, self.start_at, self.end_at, convert)) is None:
            return ""
        flags = [("--start-at", name) for name in part.start_at] + [("--end-at", name) for name in part.end_at]
        flags += [("--input-shape", f"{name}=SHAPE") for name in part.unshaped]
        command = shlex.join(["pnnx-py", "convert", *_own_arguments(), *itertools.chain(*flags)])
        missing = ", once you fill in SHAPE" * bool(part.unshaped)
        return f"\nThis converts the largest part, of {part.nodes} node(s){missing}:\n  {command}"


def _own_arguments() -> list[str]:
    """What follows the command's name, less the cuts and what only `inspect` takes."""
    words = sys.argv[2:]
    return [w for before, w in zip(["", *words], words) if before not in _CUTS and not w.startswith((*_CUTS, "--json"))]


def parse_shapes(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[int | str]]:
    shapes: dict[str, list[int | str]] = {}
    for name, dims in (text.rpartition("=")[::2] for text in texts):
        shape: list[int | str] = [int(d) if d.isdecimal() else d for d in dims.strip("[]() ").replace(",", " ").split()]
        if shapes.setdefault(name, shape) != shape:
            raise click.BadParameter(f"there are two shapes for {repr(name) if name else 'the input'}")
    return shapes


def _parse_values(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[float]]:
    values: dict[str, list[float]] = {}
    for name, listed in (text.rpartition("=")[::2] for text in texts):
        words = listed.lower().strip("[]() ").replace(",", " ").split()
        try:
            numbers = [float({"true": 1, "false": 0}.get(word, word)) for word in words]
        except ValueError:
            numbers = []
        if not (name and numbers):
            raise click.BadParameter("expected NAME=V[,V...], such as scales=0.667,1,0.8")
        if values.setdefault(name, numbers) != numbers:
            raise click.BadParameter(f"there are two values for {name!r}")
    return values


def _pass_names(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    return [step.name for step in Pipeline() if step.name.startswith(start) and not step.required]


def takes_job(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command a `Job` as its first argument."""

    @click.argument("model", type=PATH)
    @click.option(
        "--input-shape",
        "input_shapes",
        multiple=True,
        callback=parse_shapes,
        metavar="NAME=1,3,h,w",
        help="A number fixes an axis and a name leaves it open.",
    )
    @click.option(
        "--input-value",
        "input_values",
        multiple=True,
        callback=_parse_values,
        metavar="NAME=V[,V...]",
        help="Make an input a constant. One number fills it.",
    )
    @click.option("--start-at", multiple=True, metavar="TENSOR", help="Make it an input, and drop what computes it.")
    @click.option("--end-at", multiple=True, metavar="TENSOR", help="Make it an output, in place of the model's own.")
    @click.option("--patterns", multiple=True, type=PATH, help="A .pnnxir file or folder, tried before built-in rules.")
    @click.option(
        "--disable-pass", multiple=True, metavar="NAME", shell_complete=_pass_names, help="Skip a pass or rule."
    )
    @functools.wraps(command)
    def with_job(patterns: tuple[Path, ...], disable_pass: tuple[str, ...], **options: Any) -> None:
        pipeline = Pipeline(patterns)
        for name in dict.fromkeys(disable_pass):
            pipeline.remove(name)
        command(Job._make([*map(options.pop, Job._fields[:-1]), pipeline]), **options)

    return with_job
