"""Running the command line without the cost of a new process."""

from typing import NamedTuple

import onnx
from click.testing import CliRunner

from pnnx_py import PnnxError
from pnnx_py._cli import cli


class Outcome(NamedTuple):
    status: int
    text: str


def command(*words):
    try:
        result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    except PnnxError as error:
        return Outcome(1, str(error))
    return Outcome(result.exit_code, result.output)


def saved(model, folder, name="model.onnx", **options):
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / name, **options)
    return folder / name
