"""`pnnx-py convert`."""

import itertools
from collections.abc import Callable
from pathlib import Path

import click

from .. import _convert
from .._files import write_together
from .._ir.graph import Graph
from .._ir.text import to_text
from .._pipeline import Pipeline

PATH = click.Path(path_type=Path)


def parse_shapes(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[int | str]]:
    pairs = [text.rpartition("=")[::2] for text in texts]
    return {name: [int(d) if d.isdecimal() else d for d in dims.replace(",", " ").split()] for name, dims in pairs}


@click.command()
@click.argument("model", type=PATH)
@click.option("--output-dir", type=PATH, help="Where the files go. By default, beside the model.")
@click.option(
    "--input-shape",
    "input_shapes",
    multiple=True,
    callback=parse_shapes,
    metavar="NAME=1,3,h,w",
    help="A number fixes an axis and a name leaves it open.",
)
@click.option("--channels-first", multiple=True, metavar="NAME", help="Make this NHWC input or output a [c,h,w] Mat.")
@click.option("--fp16", is_flag=True, help="Store weights in half precision.")
@click.option("--patterns", multiple=True, type=PATH, help="A .pnnxir file or folder, tried before the built-in rules.")
@click.option("--disable-pass", multiple=True, metavar="NAME", help="Skip a pass or a rule.")
@click.option("--dump-ir", type=PATH, help="Write the graph after each pass to this folder.")
def convert(
    model: Path,
    output_dir: Path | None,
    input_shapes: dict[str, list[int | str]],
    channels_first: tuple[str, ...],
    fp16: bool,
    patterns: tuple[Path, ...],
    disable_pass: tuple[str, ...],
    dump_ir: Path | None,
) -> None:
    """Converts MODEL to an ncnn .param and .bin, with a manifest and a usage script.

    Example: pnnx-py convert model.onnx --input-shape images=1,3,h,w
    """
    pipeline = Pipeline(patterns)
    for name in dict.fromkeys(disable_pass):
        pipeline.remove(name)
    conversion = _convert.convert(
        model,
        input_shapes=input_shapes,
        channels_first=channels_first,
        fp16=fp16,
        pipeline=pipeline,
        observe=_dumper(dump_ir) if dump_ir else None,
    )
    for path in conversion.save(output_dir or model.parent, model.stem):
        click.echo(f"wrote {path}")
    for note in conversion.graph.notes:
        click.echo(f"note: {note}")


def _dumper(folder: Path) -> Callable[[str, Graph], None]:
    numbers = itertools.count()
    return lambda name, graph: write_together({folder / f"{next(numbers):02}-{name}.pnnx.param": to_text(graph)})
