"""`pnnx-py verify`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from .._driver.convert import output_paths
from .._driver.input_files import called, model_file
from .._driver.output_files import write_together
from .display import table
from .options import PATH, parse_shapes

if TYPE_CHECKING:
    from .._verify.model.verdict import Verdict

MISMATCH = 3
_STORAGE = {
    "fp32": (),
    "fp16": ("use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic"),
    "bf16": ("use_bf16_storage",),
}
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
    if not (quiet and verdict.matches):
        click.echo("\n".join([*table(verdict.table), *verdict.findings, verdict.conclusion]))
    if not verdict.matches:
        raise SystemExit(MISMATCH)


@click.command(short_help="Compare converted files with their ONNX model.")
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
@click.option("--precision", type=click.Choice(list(_STORAGE)), default="fp32", help="How ncnn stores its blobs.")
@click.option("--vulkan", is_flag=True, help="Run ncnn on the GPU.")
@click.option(
    "--tolerance", type=click.FloatRange(0), help="The relative error allowed. By default it suits the files."
)
@click.option("--report", type=PATH, metavar="FILE.html", help="Write a page of errors and times by layer.")
def verify(
    model: Path,
    param: Path | None,
    weights: Path | None,
    sources: tuple[str, ...],
    python: str | None,
    input_shapes: dict[str, list[int | str]],
    seed: int,
    precision: str,
    vulkan: bool,
    tolerance: float | None,
    report: Path | None,
) -> None:
    """Compares converted files on ncnn with MODEL on onnxruntime, and names the first layer that diverges.

    Exits with 3 if they differ.

    \b
    Example: pnnx-py verify model.onnx --sample photo.npy
    """
    from .._verify.model.manifests import manifest_for
    from .._verify.model.network import Network
    from .._verify.model.reference import Reference
    from .._verify.model.runner import Runner
    from .._verify.model.seeded import samples_for
    from .._verify.model.verdict import compare, precision_of
    from .._verify.runtimes import EXACT

    reference = Reference(model)
    param = param or output_paths(model.parent, model.stem)[0]
    options = {**EXACT, **dict.fromkeys(_STORAGE[precision], True), "use_vulkan_compute": vulkan}
    manifest = manifest_for(param, reference, input_shapes)
    runner = click.get_current_context().with_resource(Runner(python))
    network = Network(param, weights or param.with_suffix(".bin"), manifest, runner, options)
    limits = precision_of(network)
    if tolerance is not None:
        limits = limits._replace(tolerance=tolerance)
    verdict = compare(reference, network, samples_for(reference, network.manifest, sources, seed), limits)
    if report:
        from .._verify.model.report import History, page

        inputs = model_file(model) | called("a file being verified", [param, network.weights])
        write_together({report: page(model.name, History(), verdict, reference, network)}, inputs)
    conclude(verdict)
