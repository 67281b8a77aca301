"""Finding the guards that could be deleted with no `reject` noticing, by trying the rejects without them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..._language.source import Clause, Text, read_file
from ..._rewrite.dispatch import Entry
from .check import check_reject
from .examples import Example, rejects_of

Place = tuple[str, int]  # a file and a line: the members of a family share their guards


def unneeded_guards(files: Iterable[Path], entries: Iterable[Entry]) -> list[Text]:
    """Of the guards in these files' rules and definitions, those that no reject of these rules needs."""
    unneeded = {_place(guard): guard for file in files for guard in _guards_in(file)}
    for entry in entries:
        for clauses in rejects_of(entry.rule):
            for place in _failing_guards(entry, clauses) & unneeded.keys():
                if _fails_without(place, entry, clauses):
                    del unneeded[place]
    return list(unneeded.values())


def _place(guard: Text) -> Place:
    return guard.file, guard.line


def _guards_in(path: Path) -> Iterator[Text]:
    """A rule that refuses never fires, so no reject can need its guards."""
    file = read_file(path)
    rules = [rule.written for rule in file.rules if all(clause.keyword != "refuse" for clause in rule.clauses)]
    lines = {line for block in (*rules, *file.definitions.values()) for line in block.lines[1:]}
    return (line for line in sorted(lines) if line.text.startswith("when "))


def _failing_guards(entry: Entry, clauses: Sequence[Clause]) -> set[Place]:
    """Only a guard that fails can be missed."""
    failing = set()

    def note(guard: Text) -> bool:
        failing.add(_place(guard))
        return False

    example = Example(entry.rule, clauses, [])
    example.graph.waives = note
    check_reject(entry, example)
    return failing


def _fails_without(place: Place, entry: Entry, clauses: Sequence[Clause]) -> bool:
    example = Example(entry.rule, clauses, [])
    example.graph.waives = lambda guard: _place(guard) == place
    try:
        check_reject(entry, example)
    except Exception:  # past a guard, a rule may go wrong in any way
        return True
    return False
