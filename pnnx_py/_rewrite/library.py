"""Finding pattern files, and indexing their rules by root operator."""

import functools
import importlib.resources
import re
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from .._errors import PatternError
from .program import Definitions
from .rule import Rule
from .source import Clause, PatternFile, RuleSource, read_file

SUFFIX = ".pnnxir"
_INFIX = {
    "torch.add": "+", "torch.sub": "-", "torch.mul": "*", "torch.div": "/", "torch.pow": "**", "torch.neg": "-",
    "torch.remainder": "%", "torch.matmul": "@", "torch.logical_and": "&", "torch.logical_not": "~",
}  # fmt: skip


class Entry:
    """A rule that is compiled only when an operator appears that could be its root."""

    def __init__(self, source: RuleSource, definitions: Definitions) -> None:
        self.source, self._definitions = source, definitions

    def compile(self) -> Rule:
        return Rule(self.source, self._definitions)

    @functools.cached_property
    def rule(self) -> Rule:
        rule = self.compile()
        if not rule.redefined and not rule.refuses:
            raise self.source.head.error(f"the rule {rule.name} needs a `replace` or `refuse` clause")
        return rule

    @functools.cached_property
    def _match_text(self) -> str:
        lines = self.source.written[0].lines
        return re.sub(r"\*\*\w+\)|\*\w+(?=[,)]| =)", "", self.source.fill(" ".join(line.text for line in lines)))

    def could_start_at(self, type_: str) -> bool:
        if "rule" in self.__dict__:
            return True
        text = self._match_text
        return f"{type_}(" in text or f"{type_} " in text or (type_ in _INFIX and _INFIX[type_] in text)


class RuleIndex:
    """Rules in the order in which they are tried."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._by_root: dict[str, list[Rule]] = {}

    def __getitem__(self, type_: str) -> list[Rule]:
        if type_ not in self._by_root:
            rules = (entry.rule for entry in self.entries if entry.could_start_at(type_))
            self._by_root[type_] = [rule for rule in rules if any(root.type == type_ for root in rule.roots)]
        return self._by_root[type_]


def builtin_folder() -> Path:
    return Path(str(importlib.resources.files("pnnx_py.patterns")))


@functools.cache
def _builtin() -> tuple[dict[str, list[Entry]], Definitions]:
    folder = builtin_folder()
    files = {path.relative_to(folder).as_posix(): read_file(path) for path in sorted(folder.rglob(f"*{SUFFIX}"))}
    definitions = _definitions(files.values(), None)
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
    files = _builtin()[0].items()
    prefixes = [(f"{place}/", f"{place}{SUFFIX}") for place in places] or [("", "")]
    return [entry for prefix in prefixes for name, entries in files if name.startswith(prefix) for entry in entries]


def user_rules(paths: Iterable[str | PathLike[str]]) -> list[Entry]:
    """Users' files are compiled at once, so that every mistake shows."""
    files = [read_file(file) for path in paths for file in _files_at(Path(path))]
    return compiled_rules(files) if files else []


def compiled_rules(files: Sequence[PatternFile]) -> list[Entry]:
    definitions = _definitions(files, builtin_definitions())
    for name in (name for file in files for name in file.definitions):
        definitions[name]
    entries = [Entry(rule, definitions) for file in files for rule in file.rules]
    return [entry for entry in entries if entry.rule]


def _files_at(path: Path) -> list[Path]:
    files = sorted(path.rglob(f"*{SUFFIX}")) if path.is_dir() else [path]
    if not files:
        raise PatternError(f"{path}: the folder holds no {SUFFIX} file")
    return files
