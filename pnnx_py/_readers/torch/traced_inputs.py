"""The shapes and types with which a TorchScript file was traced. It keeps them, but `torch.jit.load` does not."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..._ir.schema import FLOAT, Descriptor

_STORAGES = {"Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8", "Bool": "bool"}
_STORAGES |= dict.fromkeys(("ComplexFloat", "ComplexDouble"), "complex64")


class _Shapes(pickle.Unpickler):
    """Imports and calls nothing that the file names: each name gets a stand-in."""

    def find_class(self, module: str, name: str) -> Any:
        if name.endswith("Storage"):
            return np.dtype(_STORAGES.get(name.removesuffix("Storage"), FLOAT))
        if name == "_rebuild_tensor_v2":
            return lambda dtype, _offset, shape, *_: Descriptor(dtype, (*map(int, shape), *[2] * (dtype.kind == "c")))
        return lambda *arguments: arguments[0] if arguments else None

    def persistent_load(self, storage: Any) -> Any:
        return storage[1]


def traced_inputs(path: Path) -> list[Any]:
    """Empty for a scripted model, and for one whose arguments hold anything but tensors."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.partition("/")[2] == "traced_inputs.pkl":
                try:
                    inputs = list(_Shapes(archive.open(name)).load()["forward"])
                except Exception:  # a damaged pickle may raise anything, and the user can still give shapes
                    return []
                return inputs if _holds_tensors(inputs) else []
    return []


def _holds_tensors(x: Any) -> bool:
    if isinstance(x, Descriptor):
        return True
    return isinstance(x, list | tuple | dict) and all(map(_holds_tensors, x.values() if isinstance(x, dict) else x))
