"""The `pnnx-py` command."""

import gc
import io
import signal
import sys
import warnings

import click

from .._errors import PnnxError
from .convert import convert
from .inspect import inspect
from .patterns import passes, patterns
from .verify import verify


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="pnnx-py", message="%(prog)s %(version)s")
def cli() -> None:
    """Converts ONNX models to ncnn.

    \b
    Example: pnnx-py convert model.onnx
    Completion: eval "$(_PNNX_PY_COMPLETE=bash_source pnnx-py)"
    """


cli.add_command(convert)
cli.add_command(inspect)
cli.add_command(passes)
cli.add_command(patterns)
cli.add_command(verify)


def main() -> None:
    gc.set_threshold(200_000, 50, 100)  # nearly all that is allocated stays in the graph, so collecting finds little
    warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that unfinished files are removed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names and paths need not fit the locale
    try:
        cli(prog_name="pnnx-py")
    except (PnnxError, OSError, MemoryError) as error:
        click.echo(f"error: {str(error) or 'out of memory'}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # spares the collection at exit
