"""Inputs to compare on: seeded ones that suit the model, or the user's."""

import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._errors import OptionError, listing, suggestion
from ..._ir.schema import Array
from .reference import Reference

Entry = Mapping[str, Any]  # an input of the manifest
_KEEP_VALUES = re.compile("Cast|Concat|Expand|Flatten|Identity|Reshape|Slice|Split|(S|Uns)queeze|Tile|Transpose|Where")


class Sample(NamedTuple):
    label: str
    feeds: dict[str, Array]
    optional: bool = False  # it may lie outside the model's domain, and is then left out


def samples_for(reference: Reference, manifest: Entry, sources: Sequence[str], seed: int = 0) -> list[Sample]:
    return _user_samples(reference, manifest, sources) if sources else list(_seeded_samples(reference, manifest, seed))


def _seeded_samples(reference: Reference, manifest: Entry, seed: int) -> Iterator[Sample]:
    """Floats in [0, 1), which nearly every model takes, at each sample size; then floats of both signs."""
    random, sizes = np.random.default_rng(seed), manifest.get("sample_sizes") or [{}]
    for signed, size in [*((False, size) for size in sizes), (True, sizes[0])]:
        feeds = {}
        for entry in manifest["inputs"]:
            shape, dtype = [size.get(dim, dim) for dim in entry["shape"]], reference.dtype(entry)
            feeds[entry["name"]] = np.asarray(_draw(reference, entry["name"], dtype, shape, random, signed), dtype)
        label = [f"{name}={value}" for name, value in size.items()]
        yield Sample(" ".join(["normal" if signed else "uniform", *label]), feeds, optional=signed)


def _draw(
    reference: Reference, name: str, dtype: np.dtype[Any], shape: list[int], random: np.random.Generator, signed: bool
) -> Any:
    rows, length = _table_rows(reference, name), shape[-1] if shape else 1
    if re.search("mask", name, re.IGNORECASE):
        return np.broadcast_to(np.arange(length) < length - length // 4, shape or [1]).reshape(shape)
    if dtype.kind in "iu" and re.search("pos(ition)?s?(_|$)", name, re.IGNORECASE):
        return np.broadcast_to(np.arange(length) % (rows or length), shape or [1]).reshape(shape)
    if rows:
        return random.integers(0, min(rows, np.iinfo(dtype).max if dtype.kind in "iu" else rows), shape)
    if dtype.kind == "f":
        return random.standard_normal(shape) if signed else random.random(shape)
    # Bytes are pixels. Other integers are small and not 0, since they may be lengths or divisors.
    return random.integers(*{"bool": (0, 2), "uint8": (0, 256), "int8": (-128, 128)}.get(dtype.name, (1, 4)), shape)


def _table_rows(reference: Reference, name: str) -> int | None:
    """The length of the shortest table that the input indexes, taken as 2 for a computed table."""
    readers = defaultdict(list)
    for node in reference.nodes:
        for position, read in enumerate(node.input):
            readers[read].append((node, position))
    carriers, lengths = [name], []
    for carrier in carriers:
        for node, position in readers.pop(carrier, ()):
            if node.op_type.startswith(("Gather", "Scatter")) and position == 1:
                axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 0)
                shape = reference.stored_shapes.get(node.input[0])
                lengths.append(2 if not shape else min(shape) if node.op_type.endswith("ND") else shape[axis])
            elif _KEEP_VALUES.fullmatch(node.op_type) and (position == 0 or node.op_type in ("Concat", "Where")):
                carriers += node.output
    return min(lengths, default=None)


def _user_samples(reference: Reference, manifest: Entry, sources: Sequence[str]) -> list[Sample]:
    """Each `.npz` is a sample, with arrays named after inputs or blobs. `NAME=FILE.npy` adds one array to a sample."""
    entries, groups = manifest["inputs"], list[tuple[str, dict[str, Array]]]()
    for source in sources:
        name, _, path = ("", "", source) if Path(source).is_file() else source.partition("=")
        arrays = _load(Path(path or source), name, entries)
        if not groups or arrays.keys() & groups[-1][1].keys():
            groups.append((Path(path).name, {}))
        groups[-1][1].update(arrays)
    return [Sample(label, _fitted(reference, entries, arrays, label)) for label, arrays in groups]


def _load(path: Path, name: str, entries: Sequence[Entry]) -> dict[str, Array]:
    names = {entry[key]: entry["name"] for key in ("blob", "name") for entry in entries}
    inputs = [entry["name"] for entry in entries]
    try:
        loaded = np.load(path)
        arrays = {name: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        why = getattr(error, "strerror", None) or "it is no .npy or .npz file of numbers"
        raise OptionError(f"cannot read {path}: {why}") from error
    if len(entries) == 1 and arrays.keys() in ({""}, {"arr_0"}):
        return dict(zip(inputs, arrays.values()))
    if "" in arrays:
        raise OptionError(f"the model has the inputs {listing(inputs)}; say which one {path} is, as NAME={path}")
    if not arrays.keys() & names.keys():
        given = min(arrays.keys(), default="")
        raise OptionError(f"the model has no input {given!r}, only {listing(inputs)}{suggestion(given, inputs)}")
    return {names[key]: array for key, array in arrays.items() if key in names}


def _fitted(reference: Reference, entries: Sequence[Entry], arrays: dict[str, Array], label: str) -> dict[str, Array]:
    """The arrays in the model's types and shapes. A batch axis of 1 may be missing, as it is in a Mat."""
    feeds, sizes = {}, dict[str, int]()
    for entry in entries:
        name, shape, dtype = entry["name"], entry["shape"], reference.dtype(entry)
        if name not in arrays:
            raise OptionError(f"{label} has no array for the input {listing([name])}")
        array = arrays[name][None] if shape[:1] == [1] and arrays[name].ndim == len(shape) - 1 else arrays[name]
        wanted = [sizes.setdefault(dim, size) if isinstance(dim, str) else dim for dim, size in zip(shape, array.shape)]
        if array.ndim != len(shape) or wanted != list(array.shape) or not math.prod(wanted):
            shown = [sizes.get(dim, dim) for dim in shape]
            raise OptionError(f"in {label}, {listing([name])} has the shape {list(arrays[name].shape)}, not {shown}")
        if array.dtype.kind not in "biuf" or (dtype.kind != "f" and (array.astype(dtype) != array).any()):
            raise OptionError(f"in {label}, {listing([name])} holds {array.dtype} values that do not fit {dtype}")
        feeds[name] = array.astype(dtype)
    return feeds
