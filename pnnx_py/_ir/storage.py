"""Keeping weights out of memory, so that a model may be larger than it.

Large weights are views of mapped files. A page that has been read counts as the process's memory until it is
given back, so whatever reads a weight says so with `note_read`.
"""

import contextlib
import math
import mmap
import os
import shutil
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from .schema import Array

MAPPED_FROM = 2 << 20  # bytes; a smaller file is read, as each map holds a file descriptor
_CHUNK = 1 << 16  # elements
_LARGE = 1 << 18
_READ_BUDGET = 2 << 20
_HELD_BUDGET = 256 << 20
_SPILL_FILE = 1 << 30
_READ_AHEAD = 1 << 30  # a larger file might leave the system's cache before its turn comes


class _Store:
    def __init__(self) -> None:
        self.maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self.files: weakref.WeakValueDictionary[object, Array] = weakref.WeakValueDictionary()
        self.extremes: dict[object, tuple[float, float]] = {}  # by where a weight lies
        self.held: set[int] = set()
        self.held_bytes = self.read_bytes = 0
        self.spill_file: IO[bytes] | None = None
        self.spilled: Array = np.empty(0, np.uint8)

    def bytes_of(self, path: Path) -> Array:
        """A file's contents. Each file is mapped once, however many tensors lie in it."""
        status = path.stat()
        key = path.absolute(), status.st_ino, status.st_mtime_ns, status.st_size
        if (contents := self.files.get(key)) is None:
            with path.open("rb") as file:
                contents = self._map(file) if status.st_size >= MAPPED_FROM else np.fromfile(file, np.uint8)
            self.files[key] = contents
        return contents

    def note_read(self, size: int) -> None:
        """Call before reading `size` bytes of a weight. From time to time, it gives back the pages read so far."""
        self.read_bytes += size
        if self.read_bytes > _READ_BUDGET and hasattr(mmap, "MADV_DONTNEED"):
            self.read_bytes = size
            for mapped in self.maps:
                mapped.madvise(mmap.MADV_DONTNEED)

    def keep(self, array: Array) -> Array:
        """A weight that stays in the graph. Once those in memory fill their budget, others go to a temporary file."""
        owner = array.base if isinstance(array.base, np.ndarray) else array
        if array.nbytes < _LARGE or array.dtype == object or not owner.flags.owndata or id(owner) in self.held:
            return array
        self.note_read(array.nbytes)
        if self.held_bytes + owner.nbytes > _HELD_BUDGET and array.nbytes <= owner.nbytes:
            return self._spill(array)
        self.held.add(id(owner))
        self.held_bytes += owner.nbytes
        weakref.finalize(owner, self._forget, id(owner), owner.nbytes)
        return array

    def _forget(self, key: int, size: int) -> None:
        self.held.discard(key)
        self.held_bytes -= size

    def _map(self, file: IO[bytes]) -> Array:
        self.maps.add(mapped := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return np.frombuffer(mapped, np.uint8)

    def _spill(self, array: Array) -> Array:
        import tempfile

        if self.spill_file is None or self.spill_file.tell() + array.nbytes > self.spilled.size:
            self.spill_file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as its map)
            self.spill_file.truncate(max(array.nbytes, _SPILL_FILE))
            self.spilled = self._map(self.spill_file)
        order = np.argsort(array.strides, kind="stable")[::-1]  # as it lies in memory, so that nothing is copied
        start, in_order = self.spill_file.tell(), np.ascontiguousarray(array.transpose(order))
        self.spill_file.write(in_order.reshape(-1).view(np.uint8).data)  # a buffer cannot describe int4 or float8
        self.spill_file.flush()
        return np.ndarray(in_order.shape, array.dtype, self.spilled, start).transpose(np.argsort(order))


store = _Store()


def read_ahead(path: Path) -> None:
    """Brings a file into the system's cache while other work goes on. Its faults are left for the reader to report."""

    def read() -> None:
        with contextlib.suppress(OSError):
            shutil.copyfile(path, os.devnull)

    with contextlib.suppress(OSError):
        if MAPPED_FROM <= path.stat().st_size <= _READ_AHEAD:
            threading.Thread(target=read, daemon=True).start()


def address_of(array: Array) -> int:
    """Unlike `array.ctypes.data`, this does not load ctypes."""
    return int(array.__array_interface__["data"][0])


def chunks(array: Array) -> Iterator[Array]:
    """Runs of rows, so that a weight that is a view of another is never copied whole."""
    array = np.atleast_1d(array)
    # A row of a slice brings in the pages of what was cut away too.
    row_bytes = max(array.nbytes // len(array), abs(array.strides[0]))
    rows = max(1, _CHUNK * array.itemsize // row_bytes)
    is_spread = abs(array.strides[0]) < array.nbytes // len(array)  # transposed, so that each row lies on all its pages
    store.note_read(array.nbytes if is_spread else 0)
    for start in range(0, len(array), rows):
        chunk = array[start : start + rows]
        if not is_spread:
            store.note_read(len(chunk) * row_bytes)
        yield chunk


def extremes(array: Array) -> tuple[float, float]:
    """The least and the greatest element; NaN if there is one. A large weight is read once, however it is viewed."""
    if array.size == 1:
        return (float(array.item()),) * 2
    if array.nbytes < _LARGE:
        store.note_read(array.nbytes)
        return float(array.min()), float(array.max())
    in_order = array if array.flags.c_contiguous else array.transpose(np.argsort(array.strides)[::-1])
    owner, place = array.base, (address_of(array), array.nbytes, array.dtype)
    if (found := store.extremes.get(place) if in_order.flags.c_contiguous else None) is None:
        lows, highs = np.array([(chunk.min(), chunk.max()) for chunk in chunks(in_order)], float).T
        found = float(lows.min()), float(highs.max())
        if isinstance(owner, np.ndarray) and in_order.flags.c_contiguous and not array.flags.writeable:
            store.extremes[place] = found
            weakref.finalize(owner, store.extremes.pop, place, None)
    return found


def peak(array: Array) -> float:
    """The largest finite magnitude."""
    low, high = extremes(array)
    if math.isfinite(low) and math.isfinite(high):
        return max(-low, high)
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))
