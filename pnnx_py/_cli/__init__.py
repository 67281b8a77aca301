"""The `pnnx-py` command."""

import sys
import warnings

import click

from .._errors import PnnxError
from .convert import convert
from .patterns import patterns


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
def cli() -> None:
    """Converts ONNX models to ncnn.

    Example: pnnx-py convert model.onnx
    """


cli.add_command(convert)
cli.add_command(patterns)


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
    try:
        cli(prog_name="pnnx-py")
    except PnnxError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(1)
