"""Running the installed `pnnx-py` command."""

import subprocess
import sysconfig
from pathlib import Path

COMMAND = Path(sysconfig.get_path("scripts"), "pnnx-py")


def pnnx(*arguments, status=0, **options):
    """Checks the exit status, and that there is no traceback."""
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done
