"""Starts and ends the command. Those two are half of a small conversion, so neither is left to Python's defaults."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

# What onnx, protobuf and importlib.metadata import, but a conversion seldom uses.
_SELDOM_USED = {
    *(f"onnx.{name}" for name in ("checker", "compose", "gen_proto", "serialization", "utils")),
    *("google.protobuf.internal.python_message", "csv", "email.header", "random", "socket", "tempfile"),
}


class _OnFirstUse:
    """Finds the modules that are seldom used, and puts off running them until they are."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _SELDOM_USED else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


def main() -> None:
    gc.set_threshold(200_000, 50, 100)  # nearly all that is allocated stays alive, so collecting finds little
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # conversion has little use for threads that are slow to start
    sys.meta_path.insert(0, _OnFirstUse())
    succeeded = False

    @atexit.register  # first, so that it runs after the handlers of plug-ins and libraries
    def skip_teardown() -> None:
        if succeeded:
            print(end="", flush=True)
            os._exit(0)

    try:
        from . import _cli

        _cli.main()
    except SystemExit as ending:
        succeeded = not ending.code
        raise
    except KeyboardInterrupt:
        sys.exit("Aborted!")


if __name__ == "__main__":
    main()
