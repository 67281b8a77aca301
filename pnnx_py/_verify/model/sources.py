"""What users give as samples, and the files that it stands for."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from ..._errors import OptionError
from ..._ir.schema import Array

Source: TypeAlias = "str | PathLike[str] | Array | Mapping[str, Any]"
Sources: TypeAlias = "Source | Iterable[Source]"
_ARRAYS = (".npy", ".npz")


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
    return [path for source in sources if isinstance(source, str | PathLike) for path in named_files(source)[1]]


def named_files(source: str | PathLike[str]) -> tuple[str, list[Path]]:
    """The input that `[NAME=]PATH` names, if any, and its files."""
    name, sign, rest = source.partition("=") if isinstance(source, str) else ("", "", "")
    name, path = (name, Path(rest)) if sign and not Path(source).exists() else ("", Path(source))
    if not path.is_dir():
        return name, [path]
    visible = [file for file in sorted(path.iterdir()) if file.is_file() and not file.name.startswith(".")]
    if files := [file for file in visible if file.suffix.lower() in _ARRAYS]:
        return name, files
    raise OptionError(f"the folder {path} has no samples: no .npy or .npz files")
