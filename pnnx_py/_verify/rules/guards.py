"""Finding the guards that could be deleted with no `reject` noticing, by trying the rejects without them."""

import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..._language.source import Text, read_file
from ..._rewrite.dispatch import Entry
from .check import check_example
from .examples import Example, examples_of, rejects_of

Place = tuple[str, int]  # a file and a line: the members of a family share their guards


def unneeded_guards(files: Iterable[Path], entries: Sequence[Entry]) -> list[Text]:
    """Of the guards in these files' rules and definitions, those that these rules' evidence does not need."""
    unneeded = {_place(guard): guard for file in files for guard in _guards_in(file)}
    rejects = ((entry, reject) for entry in entries for reject in rejects_of(entry.rule))
    # A guard that only makes its rule match in another way cannot have a reject, since the rule still fires.
    doubted = (entry for entry in entries if any(_place(line) in unneeded for line in entry.source.written.lines))
    examples = ((entry, example) for entry in doubted for example in examples_of(entry.rule))
    for entry, example in itertools.chain(rejects, examples):
        for place in _failing_guards(entry, example) & unneeded.keys():
            if _fails_without(place, entry, example.again()):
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


def _failing_guards(entry: Entry, example: Example) -> set[Place]:
    """Only a guard that fails can be missed."""
    failing = set()

    def note(guard: Text) -> bool:
        failing.add(_place(guard))
        return False

    example.graph.waives = note
    check_example(entry, example)
    return failing


def _fails_without(place: Place, entry: Entry, example: Example) -> bool:
    example.graph.waives = lambda guard: _place(guard) == place
    try:
        with warnings.catch_warnings(action="ignore"):
            check_example(entry, example)
    except Exception:  # past a guard, a rule may go wrong in any way
        return True
    return False
