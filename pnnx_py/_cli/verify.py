"""`pnnx-py verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .display import table
from .options import PATH, parse_shapes

if TYPE_CHECKING:
    from .._verify.model.verdict import Verdict

MISMATCH = 3
sample_option = click.option(
    "--sample",
    "sources",
    multiple=True,
    metavar="[NAME=]PATH",
    help="Real inputs: a photo, a .npy or .npz file, or a folder of them.",
)
python_option = click.option(
    "--python", metavar="COMMAND", help="Run ncnn through this Python, such as an emulator's or 'ssh board python3'."
)


def conclude(verdict: "Verdict", *, quiet: bool = False) -> None:
    if not (quiet and verdict):
        click.echo("\n".join([*table(verdict.table), str(verdict)]))
    if not verdict.matches:
        raise SystemExit(MISMATCH)


@click.command(short_help="Compare converted files with their model.")
@click.argument("model", type=PATH)
@click.option("--param", type=PATH, help="The .param file. By default, the one beside the model.")
@click.option("--bin", "weights", type=PATH, help="The .bin file. By default, the one beside the .param.")
@sample_option
@python_option
@click.option(
    "--input-shape",
    "input_shapes",
    multiple=True,
    callback=parse_shapes,
    metavar="NAME=1,3,480,640",
    help="The size at which to try an input with open axes.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Picks other random inputs.")
@click.option(
    "--precision", type=click.Choice(["fp32", "fp16", "bf16"]), help="How ncnn stores blobs; by default fp32."
)
@click.option(
    "--defaults", is_flag=True, help="Leave ncnn's options as an app would: all cores, Winograd, fp16 on ARM."
)
@click.option("--vulkan", is_flag=True, help="Run ncnn on the GPU.")
@click.option(
    "--tolerance", type=click.FloatRange(0), help="The relative error allowed. By default it suits the files."
)
@click.option("--report", type=PATH, metavar="FILE.html", help="Write a page of errors and times by layer.")
def verify(model: Path, param: Path | None, sources: tuple[str, ...], **options: Any) -> None:
    """Compares converted files on ncnn with MODEL on onnxruntime or PyTorch, and names the first layer that diverges.

    Exits with 3 if they differ.

    \b
    Example: pnnx-py verify model.onnx --sample photos/
    """
    from .._driver import checks

    conclude(checks.verify(model, param, samples=sources or None, **options))
