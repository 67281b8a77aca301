"""Finding pattern files, and the rules and definitions in them."""

import functools
import importlib.resources
from collections import ChainMap
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from .._errors import PatternError
from .._language.definitions import Definition, Definitions
from .._language.source import PatternFile, read_file
from .dispatch import Entry

SUFFIX = ".pnnxir"
PNNX_RULES = "pnnx"  # the folder that raises pnnx's own operators. It is read only for a graph that holds some.
_LIBRARY, _TUNING, _IDIOMS = "lib", "tuning", "idioms"


def builtin_folder() -> Path:
    return Path(str(importlib.resources.files("pnnx_py.patterns")))


def _builtin_files() -> list[tuple[str, Path]]:
    """In the order in which their rules are tried, each with the name by which passes ask for it."""
    folder = builtin_folder()
    start = len(folder.parts)
    files = []
    for path in folder.rglob(f"*{SUFFIX}"):
        # A file in tuning/ counts as lying in the folder that it mirrors, just before its namesake there.
        tuned = path.parts[start] == _TUNING
        parts = path.parts[start + tuned :]
        files.append((parts[0], _IDIOMS not in parts, parts, not tuned, path))
    return [("/".join(parts), path) for _, _, parts, _, path in sorted(files)]


@functools.cache
def _builtin(*, of_pnnx: bool = False) -> list[tuple[str, Definitions, list[Entry]]]:
    files = [(name, read_file(path)) for name, path in _builtin_files() if name.startswith(f"{PNNX_RULES}/") == of_pnnx]
    library = dict(builtin_definitions().shared) if of_pnnx else {}
    scopes: list[Definitions] = []
    result = []
    for name, file in files:
        scopes.append(scope := Definitions(file.definitions, library, scopes))
        result.append((name, scope, [Entry(rule, scope) for rule in file.rules]))
        if name.startswith(f"{_LIBRARY}/"):
            _share(scope, library)
    return result


def _share(scope: Definitions, shared: dict[str, list[Definition]]) -> None:
    for name, definition in scope.own.items():
        shared.setdefault(name, []).append(definition)


def builtin_definitions() -> Definitions:
    """What a file without defines of its own sees: those of `lib/`."""
    _, scope, _ = _builtin()[0]
    return Definitions({}, scope.shared, scope.strangers)


def builtin_rules(*places: str) -> list[Entry]:
    """The rules of some built-in folders or files, given without the suffix; or all of them."""
    files = _builtin() + (_builtin(of_pnnx=True) if PNNX_RULES in places or not places else [])
    prefixes = [(f"{place}/", f"{place}{SUFFIX}") for place in places] or [("", "")]
    return [entry for prefix in prefixes for name, _, rules in files if name.startswith(prefix) for entry in rules]


def user_rules(paths: Iterable[str | PathLike[str]]) -> list[Entry]:
    """Users' files are compiled at once, so that every mistake shows."""
    files = [read_file(file) for file in pattern_files(paths)]
    return compiled_rules(files) if files else []


def compiled_rules(files: Sequence[PatternFile]) -> list[Entry]:
    """Files that are given together see each other's defines, and those hide the library's."""
    library = builtin_definitions()
    together: dict[str, list[Definition]] = {}
    scopes = [
        Definitions(file.definitions, ChainMap(together, dict(library.shared)), library.strangers) for file in files
    ]
    for scope in scopes:
        _share(scope, together)
    for definition in (definition for scope in scopes for definition in scope.own.values()):
        _ = definition.compiled
    entries = [Entry(rule, scope) for file, scope in zip(files, scopes) for rule in file.rules]
    return [entry for entry in entries if entry.rule.body]


def pattern_files(paths: Iterable[str | PathLike[str]]) -> list[Path]:
    return [file for path in paths for file in _files_at(Path(path))]


def _files_at(path: Path) -> list[Path]:
    files = sorted(path.rglob(f"*{SUFFIX}")) if path.is_dir() else [path]
    if not files:
        raise PatternError(f"{path}: the folder holds no {SUFFIX} file")
    return files
