"""What users give as samples, and the files that it stands for."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..._errors import OptionError
from ..._ir.schema import Array

Source: TypeAlias = "str | PathLike[str] | Array | Mapping[str, Any]"
Sources: TypeAlias = "Source | Iterable[Source]"
_ARRAYS = (".npy", ".npz")
_PHOTOS = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm")


class Files(NamedTuple):
    input: str  # or "", if none is named
    paths: list[Path]
    strays: list[Path]  # the folder's other files


def sources_in(samples: "Sources | None") -> Sequence[Source]:
    """One source stands for a list of one. A sequence is kept, since it may make its items on demand."""
    if samples is None:
        return ()
    if isinstance(samples, str | PathLike | Mapping) or hasattr(samples, "__array__"):
        return [samples]  # type: ignore[list-item]
    if not isinstance(samples, Iterable):
        raise OptionError(f"samples are paths, arrays or dicts of arrays, not {type(samples).__name__}")
    sources = samples if isinstance(samples, Sequence) else list(samples)
    if not sources:
        raise OptionError("the list of samples is empty")
    return sources


def files_of(sources: Sequence[Source]) -> list[Path]:
    return [path for source in sources if isinstance(source, str | PathLike) for path in named_files(source).paths]


def named_files(source: str | PathLike[str]) -> Files:
    """What `[NAME=]PATH` stands for. A folder with no samples of its own, as in a data set, has its subfolders'."""
    name, sign, rest = source.partition("=") if isinstance(source, str) else ("", "", "")
    name, path = (name, Path(rest)) if sign and not Path(source).exists() else ("", Path(source))
    if not path.is_dir():
        return Files(name, [path], [])
    for found in (path.glob("*"), path.rglob("*")):
        shown = [file for file in found if not any(part[0] == "." for part in file.relative_to(path).parts)]
        files = sorted(file for file in shown if file.is_file())
        if samples := [file for file in files if _is_sample(file)]:
            return Files(name, samples, [file for file in files if not _is_sample(file)])
    raise OptionError(f"the folder {path} has no samples: no files that end in {', '.join(_ARRAYS + _PHOTOS)}")


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in _PHOTOS


def _is_sample(path: Path) -> bool:
    return path.suffix.lower() in _ARRAYS + _PHOTOS
