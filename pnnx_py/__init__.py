"""pnnx-py converts ONNX models to ncnn. The names in `__all__` are the public API; all else is private."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._api import *  # noqa: F403
else:
    _APART = {"verify": "._driver.checks", "Verdict": "._verify.model.verdict"}

    # Loaded on first use, so that the command can set the process up before NumPy is imported.
    def __getattr__(name: str) -> object:
        if name.startswith("_") and name != "__all__":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_APART.get(name, "._api"), __name__), name)

    def __dir__() -> list[str]:
        return __getattr__("__all__")
