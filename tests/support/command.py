"""Running `pnnx-py`: as the installed program, or in this process."""

import subprocess
import sysconfig
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from pnnx_py import PnnxError
from pnnx_py._cli import cli

COMMAND = Path(sysconfig.get_path("scripts"), "pnnx-py")


def pnnx(*arguments, status=0, **options):
    """In a process of its own. Checks the exit status, and that there is no traceback."""
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done


class Outcome(NamedTuple):
    status: int
    text: str


def command(*words):
    """Without the cost of a new process."""
    try:
        result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    except PnnxError as error:
        return Outcome(1, str(error))
    return Outcome(result.exit_code, result.output)
