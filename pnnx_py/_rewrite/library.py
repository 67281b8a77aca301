"""Finding pattern files, and the rules and definitions in them."""

import functools
import importlib.resources
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from .._errors import PatternError
from .._language.program import Definitions
from .._language.source import Clause, PatternFile, read_file
from .dispatch import Entry

SUFFIX = ".pnnxir"
PNNX_RULES = "pnnx"  # the folder that raises pnnx's own operators. It is read only for a graph that holds some.


def builtin_folder() -> Path:
    return Path(str(importlib.resources.files("pnnx_py.patterns")))


def _builtin_files() -> list[tuple[str, Path]]:
    folder = builtin_folder()
    start = len(folder.parts)
    return [("/".join(path.parts[start:]), path) for path in sorted(folder.rglob(f"*{SUFFIX}"))]


@functools.cache
def _builtin(*, of_pnnx: bool = False) -> tuple[dict[str, list[Entry]], Definitions]:
    files = {name: read_file(path) for name, path in _builtin_files() if name.startswith(f"{PNNX_RULES}/") == of_pnnx}
    definitions = _definitions(files.values(), builtin_definitions() if of_pnnx else None)
    return {name: [Entry(rule, definitions) for rule in file.rules] for name, file in files.items()}, definitions


def _definitions(files: Iterable[PatternFile], outer: Definitions | None) -> Definitions:
    merged: dict[str, Clause] = {}
    for name, clause in (item for file in files for item in file.definitions.items()):
        if name in merged:
            raise clause.head.error(f"{name!r} is already defined in {merged[name].head.file}")
        merged[name] = clause
    return Definitions(merged, outer)


def builtin_definitions() -> Definitions:
    return _builtin()[1]


def builtin_rules(*places: str) -> list[Entry]:
    """The rules of some built-in folders or files, given without the suffix; or all of them."""
    files = (_builtin()[0] | (_builtin(of_pnnx=True)[0] if PNNX_RULES in places or not places else {})).items()
    prefixes = [(f"{place}/", f"{place}{SUFFIX}") for place in places] or [("", "")]
    return [entry for prefix in prefixes for name, entries in files if name.startswith(prefix) for entry in entries]


def user_rules(paths: Iterable[str | PathLike[str]]) -> list[Entry]:
    """Users' files are compiled at once, so that every mistake shows."""
    files = [read_file(file) for file in pattern_files(paths)]
    return compiled_rules(files) if files else []


def compiled_rules(files: Sequence[PatternFile]) -> list[Entry]:
    definitions = _definitions(files, builtin_definitions())
    for name in (name for file in files for name in file.definitions):
        definitions[name]
    entries = [Entry(rule, definitions) for file in files for rule in file.rules]
    return [entry for entry in entries if entry.rule.body]


def pattern_files(paths: Iterable[str | PathLike[str]]) -> list[Path]:
    return [file for path in paths for file in _files_at(Path(path))]


def _files_at(path: Path) -> list[Path]:
    files = sorted(path.rglob(f"*{SUFFIX}")) if path.is_dir() else [path]
    if not files:
        raise PatternError(f"{path}: the folder holds no {SUFFIX} file")
    return files
