"""The time and peak memory of a whole process."""

import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run_measured(command: list[str], folder: Path) -> Cost | None:
    """None if it fails. GNU time starts the command, as a child of ours would inherit our own peak."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        done = subprocess.run(["time", "-qf%M", "-o", peak.name, *command], cwd=folder, capture_output=True)
        return None if done.returncode else Cost(time.perf_counter() - start, int(peak.read()) / 1024)
