"""Reading a `.pnnx.bin`: a zip archive whose entries are stored, so that weights can stay in the file."""

import functools
import math
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np

from ..._errors import ModelError
from ..._ir.schema import FLOAT, Array
from ..._ir.storage import store
from ..._ir.text.lines import read_tensor_type

_HEADER = struct.Struct("<4s22xHH")  # of an entry: the signature, and the lengths of its name and extra fields


class Archive:
    """It is opened for the first weight, so a graph without any needs no file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._checked: dict[str, Array] = {}

    def weight(self, name: str, stated: str) -> Array:
        """`stated` is a shape and type such as `(16,3,3,3)f32`."""
        sizes, dtype = read_tensor_type(stated.replace(")bf16", ")u16"))
        if dtype is None or not all(size.isdecimal() for size in sizes):
            raise ModelError(f"the weight {name} needs fixed sizes and a type, not {stated!r}")
        if name not in self._checked:
            self._checked[name] = self._bytes_of(name)
        data, shape = self._checked[name], list(map(int, sizes))
        if data.size != math.prod(shape) * dtype.itemsize:
            raise ModelError(f"the weight {name} has {data.size:,} bytes in {self.path.name}, which is not {stated}")
        array = (data != 0 if dtype.kind == "b" else data.view(dtype)).reshape(shape)
        return (array.astype(np.uint32) << 16).view(FLOAT) if stated.endswith("bf16") else array

    @functools.cached_property
    def _contents(self) -> tuple[dict[str, zipfile.ZipInfo], Array]:
        try:
            with zipfile.ZipFile(self.path) as archive:
                entries, data = archive.infolist(), store.bytes_of(self.path)
        except OSError as error:
            raise ModelError(f"cannot read the weights in {self.path}: {error.strerror}") from error
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise ModelError(f"{self.path} is truncated, damaged or no zip archive") from error
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
            raise ModelError(f"{self.path} is compressed, which pnnx's format does not allow; pack it with `zip -0`")
        if sum(entry.file_size for entry in entries) > data.size:
            raise ModelError(f"{self.path} is damaged: its entries are larger than the file")
        return {entry.filename: entry for entry in entries}, data

    def _bytes_of(self, name: str) -> Array:
        entries, data = self._contents
        if (entry := entries.get(name)) is None:
            raise ModelError(f"the weight {name} is missing from {self.path}")
        header = data[entry.header_offset :][: _HEADER.size].tobytes().ljust(_HEADER.size)
        signature, *lengths = _HEADER.unpack(header)
        found = data[entry.header_offset + _HEADER.size + sum(lengths) :][: entry.file_size]
        store.note_read(found.size)
        if signature != b"PK\x03\x04" or zlib.crc32(found.data) != entry.CRC:
            raise ModelError(f"the weight {name} in {self.path} is damaged")
        return found
