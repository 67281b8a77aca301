"""The `pnnx-py` command."""

import io
import signal
import sys
import warnings
from pathlib import Path

import click

from .._driver.signals import ENDING
from .._errors import PnnxError
from .convert import convert
from .inspect import inspect
from .patterns import passes, patterns
from .verify import verify


class _Commands(click.Group):
    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        """A file's name in place of a command starts a command line of pnnx's."""
        if name in self.commands or name.startswith("-") or not ("." in name or Path(name).is_file()):
            return super().get_command(context, name)
        from .pnnx_form import pnnx_form

        return pnnx_form


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="pnnx-py", message="%(prog)s %(version)s")
def cli() -> None:
    """Converts ONNX and PyTorch models to ncnn.

    \b
    Example: pnnx-py convert model.onnx
    As in pnnx: pnnx-py model.onnx inputshape=[1,3,224,224]
    Completion: eval "$(_PNNX_PY_COMPLETE=bash_source pnnx-py)"
    """


cli.add_command(convert)
cli.add_command(inspect)
cli.add_command(passes)
cli.add_command(patterns)
cli.add_command(verify)


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
    for number in ENDING:
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup has SIGHUP ignored
            signal.signal(number, signal.default_int_handler)  # so that temporary files are removed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names and paths need not fit the locale
    try:
        cli(prog_name="pnnx-py")
    except (PnnxError, OSError, MemoryError) as error:
        click.echo(f"error: {str(error) or 'out of memory'}", err=True)
        sys.exit(1)
