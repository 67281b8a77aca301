"""Finding pattern files, and the rules and definitions in them."""

import functools
import importlib
import os
from collections import ChainMap
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

from .._errors import PatternError
from .._language.definitions import Definition, Definitions
from .._language.source import PatternFile, read_file, read_text
from .dispatch import Entry

SUFFIX = ".pnnxir"
PNNX_RULES = "pnnx"  # the folder that raises pnnx's own operators
_LIBRARY, _TUNING, _IDIOMS = "lib", "tuning", "idioms"


def builtin_folder() -> Path:
    return Path(importlib.import_module("pnnx_py.patterns").__path__[0])


@functools.cache
def _builtin_files() -> list[tuple[str, Path]]:
    """In the order in which their rules are tried, each with the name by which passes ask for it."""
    files, root = [], builtin_folder()
    for top, _, names in os.walk(root):
        # A file in tuning/ counts as lying in the folder that it mirrors, just before its namesake there.
        folders = (folder := Path(top)).relative_to(root).parts
        tuned = folders[:1] == (_TUNING,)
        for name in (name for name in names if name.endswith(SUFFIX)):
            parts = (*folders[tuned:], name)
            files.append((parts[0], _IDIOMS not in parts, parts, not tuned, folder / name))
    return [("/".join(parts), path) for _, _, parts, _, path in sorted(files)]


def _read_builtin(path: Path) -> PatternFile:
    return read_text(path.read_text("utf-8"), str(path))


def _paths_at(place: str) -> list[Path]:
    prefixes = (f"{place}/", f"{place}{SUFFIX}") if place else ""
    return [path for name, path in _builtin_files() if name.startswith(prefixes)]


class _Strangers:
    """The scopes of all built-in files, which are read only if a message looks at them."""

    def __iter__(self) -> Iterator[Definitions]:
        return (_builtin_file(path)[0] for path in _paths_at(""))


@functools.cache
def _builtin_file(path: Path) -> tuple[Definitions, list[Entry]]:
    file = _read_builtin(path)
    scope = Definitions(file.definitions, _library(), _Strangers())
    return scope, [Entry(rule, scope) for rule in file.rules]


@functools.cache
def _library() -> dict[str, list[Definition]]:
    """The defines of `lib/`."""
    shared: dict[str, list[Definition]] = {}
    for path in _paths_at(_LIBRARY):
        _share(Definitions(_read_builtin(path).definitions, shared, _Strangers()), shared)
    return shared


def _share(scope: Definitions, shared: dict[str, list[Definition]]) -> None:
    for name, definition in scope.own.items():
        shared.setdefault(name, []).append(definition)


def builtin_definitions() -> Definitions:
    """What a file without defines of its own sees: those of `lib/`."""
    return Definitions({}, _library(), _Strangers())


def builtin_rules(*places: str) -> list[Entry]:
    """The rules of some built-in folders or files, given without the suffix; or all of them."""
    return [entry for place in places or [""] for path in _paths_at(place) for entry in _builtin_file(path)[1]]


def user_rules(paths: Iterable[str | PathLike[str]]) -> list[Entry]:
    """Users' files are compiled at once, so that every mistake shows.

    Files that are given together see each other's defines, and those hide the library's.
    """
    files = [read_file(file) for file in pattern_files(paths)]
    together: dict[str, list[Definition]] = {}
    scopes = [Definitions(file.definitions, ChainMap(together, _library()), _Strangers()) for file in files]
    for scope in scopes:
        _share(scope, together)
    for definition in (definition for scope in scopes for definition in scope.own.values()):
        _ = definition.compiled
    entries = [Entry(rule, scope) for file, scope in zip(files, scopes) for rule in file.rules]
    for entry in entries:
        entry.rule.check()
    return entries


def pattern_files(paths: Iterable[str | PathLike[str]]) -> list[Path]:
    return [file for path in paths for file in _files_at(Path(path))]


def _files_at(path: Path) -> list[Path]:
    files = sorted(path.rglob(f"*{SUFFIX}")) if path.is_dir() else [path]
    if not files:
        raise PatternError(f"{path}: the folder holds no {SUFFIX} file")
    return files
