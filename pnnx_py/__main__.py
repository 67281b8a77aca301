"""Starts and ends the command. Those two are half of a small conversion, so neither is left to Python's defaults."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# What onnx, protobuf, NumPy, click and importlib.metadata import, but a conversion seldom uses.
_SELDOM_USED = {
    *(f"onnx.{name}" for name in ("checker", "compose", "gen_proto", "serialization", "utils")),
    *(f"onnx.{name}" for name in ("parser", "printer", "shape_inference", "version_converter")),
    *(f"google.protobuf.{name}" for name in ("descriptor_database", "internal.python_message", "text_encoding")),
    *(f"email.{name}" for name in ("base64mime", "errors", "header", "quoprimime")),
    *("numpy._core._add_newdocs", "numpy._core._add_newdocs_scalars"),  # docstrings, which -OO leaves out too
    *("calendar", "csv", "ctypes", "linecache", "numpy.typing", "pickle", "random", "shlex", "socket", "tempfile"),
    *("textwrap", "tokenize"),
}


class _OnFirstUse(SourceFileLoader):
    """Puts off running a module until one of its names is asked for. `LazyLoader` would run it at its second import."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _SELDOM_USED else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = cls(name, spec.loader.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        def run_and_get(name: str) -> object:
            del module.__getattr__
            SourceFileLoader.exec_module(self, module)
            return getattr(module, name)

        vars(module)["__getattr__"] = run_and_get

    @classmethod
    def withdraw(cls) -> None:
        """Other people's code may patch a module, or first use it on several threads, so it gets them as usual."""
        sys.meta_path.remove(cls)
        for name in _SELDOM_USED & sys.modules.keys():
            getattr(sys.modules[name], "__all__", None)


def main() -> None:
    gc.set_threshold(200_000, 50, 100)  # nearly all that is allocated stays alive, so collecting finds little
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # conversion has little use for threads that are slow to start
    sys.meta_path.insert(0, _OnFirstUse)
    succeeded = False

    @atexit.register  # first, so that it runs after the handlers of plug-ins and libraries
    def skip_teardown() -> None:
        if succeeded:
            print(end="", flush=True)
            os._exit(0)

    try:
        from ._driver.plugins import installed_plugins

        if installed_plugins():
            _OnFirstUse.withdraw()
        # From deeper down, its many small calls would straddle two chunks of Python's stack, and map one for each.
        import numpy  # noqa: F401

        from . import _cli

        _cli.main()
    except SystemExit as ending:
        succeeded = not ending.code
        raise
    except KeyboardInterrupt:
        sys.exit("Aborted!")


if __name__ == "__main__":
    main()
