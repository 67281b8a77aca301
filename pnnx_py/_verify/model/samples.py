"""The user's samples: files, folders, photos and arrays, fitted to a model's inputs and read one at a time."""

import copy
import functools
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import getitem, itemgetter
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._errors import OptionError, listing, suggestion
from ..._ir.schema import FLOAT, INT, Array
from .decoding import for_texts
from .open_sizes import broken
from .photos import PhotoInput, normalised
from .sources import Source, is_photo, named_files

Entry: TypeAlias = Mapping[str, Any]  # an input of the manifest
Types: TypeAlias = Mapping[str, np.dtype[Any]]  # by input


class Sample(NamedTuple):
    label: str
    feeds: dict[
        str, Array
    ]  # by the names of the model's inputs, in the model's shapes; pixels, where the blob takes them
    optional: bool = False  # it may lie outside the model's domain, and is then left out
    normalised: Mapping[str, Array] = MappingProxyType({})  # for the inputs whose blobs take pixels

    @property
    def model_feeds(self) -> dict[str, Array]:
        """What the model itself takes."""
        return {**self.feeds, **self.normalised}


def normalised_feeds(feeds: Mapping[str, Array], entries: Iterable[Entry], dtypes: Types) -> dict[str, Array]:
    return {e["name"]: normalised(e, feeds[e["name"]]).astype(dtypes[e["name"]]) for e in entries if "pixels" in e}


class _Part(NamedTuple):
    """Some of a sample's inputs, from one file or one item of a list."""

    label: str
    readers: Mapping[str, Callable[[], Any]]  # by input


class Samples(Sequence[Sample]):
    """Each look-up reads its sample anew. `dtypes` has the types that the model declares, where they are known."""

    def __init__(self, sources: Sequence[Source], manifest: Mapping[str, Any], dtypes: Types | None = None) -> None:
        entries, self._manifest = for_texts(manifest)["inputs"], manifest
        self._seed = manifest.get("random", {}).get("input")  # samples need not give it
        self._photos, self._strays = Counter[str](), list[Path]()
        self._entries = {entry["name"]: entry for entry in entries}
        self._given = [name for name in self._entries if name != self._seed]
        self._names = {entry[key]: entry["name"] for key in ("blob", "name") for entry in entries}
        self._dtypes = {e["name"]: FLOAT if e["dtype"] == "float32" else INT for e in entries} | dict(dtypes or {})
        self._samples = list(_grouped(self._parts(sources, n) for n in range(len(sources))))

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: Any) -> Any:
        """A slice is as lazy as the whole."""
        if isinstance(index, slice):
            part = copy.copy(self)
            part._samples = self._samples[index]
            return part
        parts, sizes = self._samples[index], dict[str, int]()
        givers, feeds = {name: part for part in parts for name in part.readers}, {}
        for name in self._entries:
            if name in givers:
                feeds[name] = self._fitted(name, givers[name], sizes)
            elif name == self._seed:
                feeds[name] = np.array([index], INT)
            else:
                raise OptionError(f"{parts[0].label} has no array for the input {listing([name])}")
        if rules := broken(self._manifest.get("assumes", ()), sizes):
            given = ", ".join(f"{name}={size}" for name, size in sizes.items())
            raise OptionError(f"{parts[0].label} has the sizes {given}, but the model needs {' and '.join(rules)}")
        return Sample(parts[0].label, feeds, normalised=normalised_feeds(feeds, self._entries.values(), self._dtypes))

    @property
    def notes(self) -> list[str]:
        """What was done to the user's files, for the summary."""
        notes = [f"{n} photo(s) for {listing([name])} were {self._photo(name)}" for name, n in self._photos.items()]
        strays = listing([path.name for path in self._strays])
        return notes + [f"left out {strays}: neither photos nor .npy or .npz files"] * bool(strays)

    def check_varied(self) -> None:
        """Calibration learns nothing from copies of one sample, or from blank ones. Reads only as far as it must."""
        first, copies, blank = self[0], len(self) > 1, True
        for sample in self:
            copies &= all(np.array_equal(array, first.feeds[name]) for name, array in sample.feeds.items())
            blank &= all((array == array.flat[0]).all() for array in sample.feeds.values())
            if not copies and not (blank and any(array.size > 1 for array in sample.feeds.values())):
                return
        labels = listing([parts[0].label for parts in self._samples])
        why = "all alike" if copies else "blank: each holds one number throughout"
        raise OptionError(f"the samples {labels} are {why}; give real inputs that differ from one another")

    def _parts(self, sources: Sequence[Source], n: int) -> list[_Part]:
        source, label = sources[n], f"sample {n}"
        if isinstance(source, str | PathLike):
            name, paths, strays = named_files(source)
            self._strays += strays
            return [self._part(path.name, self._file_readers(path, name)) for path in paths]
        if isinstance(source, Mapping):
            return [self._part(label, {key: functools.partial(_item, sources, n, key) for key in source})]
        return [self._part(label, {"": functools.partial(_item, sources, n)})]

    def _file_readers(self, path: Path, name: str) -> dict[str, Callable[[], Any]]:
        if is_photo(path):
            if target := self._names.get(name or (self._given[0] if len(self._given) == 1 else "")):
                self._photos[target] += 1
            return {name: lambda: self._photo(str(target)).read(path)}
        if not zipfile.is_zipfile(path):
            return {name: functools.partial(_load, path)}
        keys = _load(path, list)
        return {key if len(keys) > 1 else name or key: functools.partial(_load, path, itemgetter(key)) for key in keys}

    def _photo(self, name: str) -> PhotoInput:
        return PhotoInput(self._entries[name], self._manifest)

    def _part(self, label: str, readers: Mapping[str, Callable[[], Any]]) -> _Part:
        """Arrays are named after inputs or their blobs. Those with other names, such as labels, are left out."""
        inputs = self._given
        if len(inputs) == 1 and readers.keys() in ({""}, {"arr_0"}):
            return _Part(label, dict(zip(inputs, readers.values())))
        if "" in readers:
            raise OptionError(f"the model has the inputs {listing(inputs)}; say which one {label} is, as NAME={label}")
        if not readers.keys() & self._names.keys():
            given = min(map(str, readers), default="")
            hint = suggestion(given, inputs)
            raise OptionError(f"in {label}: the model has no input {given!r}, only {listing(inputs)}{hint}")
        return _Part(label, {self._names[key]: reader for key, reader in readers.items() if key in self._names})

    def _fitted(self, name: str, part: _Part, sizes: dict[str, int]) -> Array:
        """The array in the model's type and shape. A batch axis of 1 may be missing, as it is in a Mat."""
        entry, given = self._entries[name], np.asarray(part.readers[name]())
        shape, dtype = entry["shape"], FLOAT if "pixels" in entry else self._dtypes[name]
        subject = f"in {part.label}, {listing([name])}"
        if not given.size:
            raise OptionError(f"{subject} is empty: it has the shape {list(given.shape)}")
        array = given[None] if given.ndim == len(shape) - 1 and (shape[0] == 1 or isinstance(shape[0], str)) else given
        wanted = [sizes.setdefault(dim, size) if isinstance(dim, str) else dim for dim, size in zip(shape, array.shape)]
        if array.ndim != len(shape) or wanted != list(array.shape):
            shown = wanted if array.ndim == len(shape) else shape
            raise OptionError(f"{subject} has the shape {list(given.shape)}, not {shown}")
        if array.dtype.kind == "f" and not _is_finite_or_mask(array):
            raise OptionError(f"{subject} is not finite in float32: it holds NaN, infinity or a number past 3.4e38")
        if array.dtype.kind not in "biuf" or (dtype.kind != "f" and (array.astype(dtype) != array).any()):
            raise OptionError(f"{subject} holds {array.dtype} values that do not fit {dtype}")
        return array.astype(dtype)


def _is_finite_or_mask(array: Array) -> bool:
    """An attention mask holds 0 and minus infinity."""
    return bool((np.abs(array) <= np.finfo(FLOAT).max).all() or np.isin(array, (0, -np.inf)).all())


def _grouped(columns: Iterable[list[_Part]]) -> Iterator[tuple[_Part, ...]]:
    """Sources add to one sample until an input comes again. Folders pair up in order, and a file serves them all."""
    groups: list[list[list[_Part]]] = []
    for column in columns:
        if not groups or any(column[0].readers.keys() & other[0].readers.keys() for other in groups[-1]):
            groups.append([])
        groups[-1].append(column)
    for group in groups:
        group.sort(key=len, reverse=True)
        for column in group:
            if len(column) not in (1, len(group[0])):
                first, other = (f"{len(c)} files for {listing(list(c[0].readers))}" for c in (group[0], column))
                raise OptionError(f"there are {first}, but {other}")
        yield from zip(*(column * (len(group[0]) // len(column)) for column in group))


def _item(container: Any, *keys: Any) -> Any:
    return functools.reduce(getitem, keys, container)


def _load(path: Path, pick: Callable[[Any], Any] = np.asarray) -> Any:
    try:
        with path.open("rb") as file:
            return pick(np.load(file))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        why = getattr(error, "strerror", None) or "it is no photo, and no .npy or .npz file of numbers"
        raise OptionError(f"cannot read {path}: {why}") from error
