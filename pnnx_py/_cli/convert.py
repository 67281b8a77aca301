"""`pnnx-py convert`."""

import functools
import itertools
from pathlib import Path
from typing import Any

import click

from .._driver.convert import input_files, ir_paths, ncnn_files, output_paths
from .._driver.output_files import Contents, check_outputs, write_together
from .._ir.graph import Graph
from .._ir.target import DEVICES, PRECISIONS
from .._ir.text.graphs import to_text
from .._readers import stem_of
from .display import progress, summary
from .options import PATH, Job, takes_job
from .verify import MISMATCH, conclude, python_option, sample_option


def parse_blob_names(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise click.BadParameter("expected NAME=BLOB, such as in0=data")
    return dict(text.rpartition("=")[::2] for text in texts)


def parse_levels(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[float]]:
    pairs = [text.rpartition("=")[::2] for text in texts]
    if len(dict(pairs)) < len(pairs):
        raise click.BadParameter("it is given twice for one input")
    try:
        return {name: [float(level) for level in levels.split(",")] for name, levels in pairs}
    except ValueError:
        raise click.BadParameter("expected [NAME=]R,G,B or one number, such as 127.5") from None


levels_option = functools.partial(click.option, multiple=True, callback=parse_levels, metavar="[NAME=]R,G,B")


@click.command(short_help="Convert an ONNX or PyTorch model, or a .pnnx.param, to ncnn.")
@takes_job
@click.option("--output-dir", type=PATH, help="Where the files go. By default, beside the model.")
@click.option("--channels-first", multiple=True, metavar="NAME", help="Make this NHWC input or output a [c,h,w] Mat.")
@levels_option("--mean", help="Take pixels from 0 to 255, as from_pixels gives them, and subtract this.")
@levels_option("--std", help="Take pixels likewise, and divide by this after subtracting the mean.")
@click.option("--swap-rb", is_flag=True, help="Take pixels likewise, and give the model BGR for RGB.")
@click.option(
    "--blob-name",
    "blob_names",
    multiple=True,
    callback=parse_blob_names,
    metavar="NAME=BLOB",
    help="Name the blob of an input or output, such as in0=data.",
)
@click.option("--cpp", is_flag=True, help="Also write a C++ header that checks inputs and runs the model.")
@click.option("--keep-names", is_flag=True, help="Name the blobs as the model names its inputs and outputs.")
@click.option("--seed", type=int, help="The seed from which the model's random operators draw. By default, 0.")
@click.option("--seed-input", is_flag=True, help="Add an input for that seed, so that runs can differ.")
@click.option("--fp16", is_flag=True, help="Store weights in half precision.")
@click.option(
    "--int8/--no-int8",
    default=None,
    help="Quantise what gains from it; convolutions need --sample. By default, only what the model has quantised.",
)
@click.option(
    "--int8-budget",
    type=float,
    metavar="ERROR",
    help="The error that --int8 may add on the samples, over the outputs' spread. By default, 0.05.",
)
@click.option("--force-int8", multiple=True, metavar="NODE", help="Quantise this node, or those that match a glob.")
@click.option("--keep-float", multiple=True, metavar="NODE", help="Do not quantise this node, or those that match.")
@click.option("--kv-cache", is_flag=True, help="Let ncnn keep a decoder's past, and add `generate` to the script.")
@click.option("--all-logits", is_flag=True, help="With --kv-cache, give the logits of each token, not only the last.")
@click.option(
    "--precision",
    type=click.Choice(PRECISIONS),
    default="auto",
    help="With fp32, every layer computes in fp32, whatever the app's options are.",
)
@click.option("--target", type=click.Choice(DEVICES), help="Choose the layers that are fastest on this kind of device.")
@click.option("--ncnn-version", type=int, metavar="YYYYMMDD", help="Use only what this ncnn release has.")
@click.option("--verify", is_flag=True, help="Compare ncnn with onnxruntime or PyTorch; exit with 3 if they differ.")
@sample_option
@python_option
@click.option("--report", type=PATH, metavar="FILE.html", help="Verify, and write a page of errors and times by layer.")
@click.option("--check-passes", is_flag=True, help="Name the first pass or rule that changes the numbers.")
@click.option("--save-ir", is_flag=True, help="Also write the graph as a .pnnx.param and .pnnx.bin, to edit or view.")
@click.option("--dump-ir", type=PATH, help="Write the graph after each pass to this folder.")
@click.option("--quiet", "-q", is_flag=True, help="Print only warnings and errors.")
def convert(
    job: Job,
    output_dir: Path | None,
    cpp: bool,
    fp16: bool,
    verify: bool,
    sources: tuple[str, ...],
    python: str | None,
    report: Path | None,
    check_passes: bool,
    save_ir: bool,
    dump_ir: Path | None,
    quiet: bool,
    **options: Any,  # the keywords of `pnnx_py.convert`
) -> None:
    """Converts MODEL to an ncnn .param and .bin, with a manifest and a usage script.

    \b
    Example: pnnx-py convert model.onnx --input-shape images=1,3,h,w
    """
    verify = verify or bool(report)
    if check_passes and options["kv_cache"]:
        raise click.UsageError("--check-passes cannot follow a cache from step to step; leave out --kv-cache")
    if python is not None and not (sources or verify):
        raise click.UsageError("--python goes with --sample, --verify or --report")
    folder, stem, files = output_dir or job.model.parent, stem_of(job.model), Contents()
    inputs = input_files(job.model, job.pipeline, sources)
    paths = output_paths(folder, stem, cpp)
    outputs = [*paths, *(ir_paths(folder, stem) if save_ir else ()), *filter(None, [report])]
    check_outputs(outputs, inputs)
    job = job.opened()
    if verify or check_passes:
        from .._driver.checks import Checks

        checks = Checks(job.model, sources, python)
    run = functools.partial(job.convert, fp16=fp16, samples=sources or None, python=python, **options)
    steps, numbers = ["read", *job.pipeline.names, "write"], itertools.count()
    with progress(steps, quiet=quiet) as done:

        def observe(step: str, graph: Graph) -> None:
            if dump_ir:
                dump = dump_ir / f"{next(numbers):02}-{step}.pnnx.param"
                check_outputs([*outputs, dump], {})
                write_together({dump: to_text(graph)}, inputs)
            if save_ir and step == "raise":
                from .._driver.ir_files import ir_files

                files.update(ir_files(graph, *ir_paths(folder, stem)))
            if step in steps:  # samples bring passes of their own
                done(step)

        conversion = run(observe=observe, progress=done)
        if check_passes and (change := checks.first_change(conversion, run)):
            click.echo(f"mismatch: {change}")
            raise SystemExit(MISMATCH)
        if verify:
            verdict = checks.verify(conversion)
        if report:
            files[report] = checks.report(conversion, verdict)
        sizes = write_together(ncnn_files(conversion, *paths) | files, inputs)
    if not quiet:
        click.echo(summary(conversion, list(sizes)))
    if verify:
        conclude(verdict, quiet=quiet)
