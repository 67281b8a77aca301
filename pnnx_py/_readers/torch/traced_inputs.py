"""The shapes and types with which a TorchScript file was traced. It keeps them, but `torch.jit.load` does not."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..._ir.schema import FLOAT, Descriptor

_STORAGES = {"Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8", "Bool": "bool"}


class _Shapes(pickle.Unpickler):
    """Imports and calls nothing that the file names: each name gets a stand-in."""

    def find_class(self, module: str, name: str) -> Any:
        if name.endswith("Storage"):
            return np.dtype(_STORAGES.get(name.removesuffix("Storage"), FLOAT))
        if name == "_rebuild_tensor_v2":
            return lambda dtype, _offset, shape, *_: Descriptor(dtype, tuple(map(int, shape)))
        return lambda *arguments: arguments[0] if arguments else None

    def persistent_load(self, storage: Any) -> Any:
        return storage[1]


def traced_inputs(path: Path) -> list[Descriptor]:
    """Empty for a scripted model, and for one whose arguments are not all tensors."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.partition("/")[2] == "traced_inputs.pkl":
                try:
                    inputs = list(_Shapes(archive.open(name)).load()["forward"])
                except Exception:  # a damaged pickle may raise anything, and the user can still give shapes
                    return []
                return inputs if all(isinstance(x, Descriptor) for x in inputs) else []
    return []
