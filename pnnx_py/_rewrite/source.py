"""Cutting a pattern file into rules, definitions and clauses. Nothing is compiled here, so this is quick."""

import itertools
import math
import re
from pathlib import Path
from typing import NamedTuple

from .. import _limits
from .._errors import PatternError, suggestion
from .._ir.lines import read_scalar, split_items

STAGES = ("raise", "optimize", "decompose", "lower", "finish")
_CLAUSES = ("for", "match", "shared", "let", "when", "replace", "refuse", "example", "reject")


class Text(NamedTuple):
    """A line, or several joined, and where it starts."""

    file: str
    line: int
    indent: int
    text: str

    def error(self, message: str) -> PatternError:
        return PatternError(f"{self.file}:{self.line}: {message}")

    def holding(self, text: str) -> "Text":
        return Text(self.file, self.line, self.indent, text)


class Clause(NamedTuple):
    keyword: str
    head: Text  # what follows the keyword on its line
    rest: list[Text]

    @property
    def lines(self) -> list[Text]:
        return [self.head, *self.rest] if self.head.text else self.rest

    @property
    def joined(self) -> Text:
        return self.head.holding(" ".join(line.text for line in self.lines))

    def statements(self) -> list[Text]:
        """Deeper indentation continues a statement."""
        if self.head.text:
            return [self.joined]
        return [head.holding(" ".join(line.text for line in (head, *rest))) for head, rest in _blocks(self.rest)]


class RuleSource(NamedTuple):
    """One member of a family."""

    name: str
    stage: str
    head: Text
    family: dict[str, str]
    written: list[Clause]

    def fill(self, text: str) -> str:
        for name, value in self.family.items():
            text = text.replace(f"{{{name}}}", value)
        return text

    @property
    def clauses(self) -> list[Clause]:
        def filled(line: Text) -> Text:
            return line.holding(self.fill(line.text))

        return [Clause(c.keyword, filled(c.head), list(map(filled, c.rest))) for c in self.written]

    @property
    def constants(self) -> dict[str, object]:
        return {name: read_scalar(value) for name, value in self.family.items()}


class PatternFile(NamedTuple):
    rules: list[RuleSource]
    definitions: dict[str, Clause]


def read_file(path: Path) -> PatternFile:
    try:
        if path.stat().st_size > _limits.PATTERN_FILE_BYTES:
            raise PatternError(f"{path}:1: the file is past the limit of {_limits.PATTERN_FILE_BYTES:,} bytes")
        return read_text(path.read_text("utf-8-sig"), str(path))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PatternError(f"{path}:{line}: this is not UTF-8; save the file as UTF-8") from error
    except OSError as error:
        raise PatternError(f"{path}: {error.strerror}") from error


def numbered_lines(text: str, file: str) -> list[Text]:
    lines = ((number, line, line.strip()) for number, line in enumerate(text.expandtabs(4).split("\n"), 1))
    return [Text(file, n, len(line) - len(line.lstrip()), bare) for n, line, bare in lines if bare and bare[0] != "#"]


def read_text(text: str, file: str) -> PatternFile:
    result, stage = PatternFile([], {}), ""
    for keyword, head, rest in (_clause(*block) for block in _blocks(numbered_lines(text, file))):
        if keyword == "stage":
            if head.text not in STAGES:
                raise head.error(f"the stage must be one of {', '.join(STAGES)}{suggestion(head.text, STAGES)}")
            if rest:
                raise rest[0].error("a rule starts at the same indentation as `stage`")
            stage = head.text
        elif keyword == "define":
            name = head.text.partition("(")[0].strip()
            if name in result.definitions:
                raise head.error(f"{name!r} is defined twice")
            result.definitions[name] = Clause(keyword, head, rest)
        elif keyword != "rule":
            words = ("stage", "rule", "define")
            hint = "; indent a rule's clauses" if keyword in _CLAUSES else suggestion(keyword, words)
            raise head.error(f"expected stage, rule or define, found {keyword!r}{hint}")
        elif not stage:
            raise head.error("declare the stage before the first rule, such as `stage optimize`")
        else:
            result.rules.extend(_family(stage, head, rest))
    return result


def _blocks(lines: list[Text]) -> list[tuple[Text, list[Text]]]:
    """Each line, with the more deeply indented ones that follow it."""
    blocks: list[tuple[Text, list[Text]]] = []
    for line in lines:
        if blocks and line.indent > blocks[-1][0].indent:
            blocks[-1][1].append(line)
        else:
            blocks.append((line, []))
    return blocks


def _clause(head: Text, rest: list[Text]) -> Clause:
    keyword, _, text = head.text.partition(" ")
    return Clause(keyword, head.holding(text.strip()), rest)


def _family(stage: str, head: Text, body: list[Text]) -> list[RuleSource]:
    name, _, loops = head.text.partition(" ")
    if not name.isidentifier():
        raise head.error(f"a rule needs a name of letters, digits and underscores, not {name!r}")
    clauses = [_clause(head.holding(loop.strip()), []) for loop in re.split(r"\s(?=for )", loops) if loop.strip()]
    clauses += [_clause(*block) for block in _blocks(body)]
    for clause in clauses:
        if clause.keyword not in _CLAUSES:
            raise clause.head.error(f"unknown clause {clause.keyword!r}{suggestion(clause.keyword, _CLAUSES)}")
    choices = [_members(clause.joined) for clause in clauses if clause.keyword == "for"]
    if math.prod(map(len, choices)) > _limits.FAMILY_MEMBERS:
        raise head.error(f"the family is past the limit of {_limits.FAMILY_MEMBERS} members")
    written = [clause for clause in clauses if clause.keyword != "for"]
    return [
        RuleSource(name, stage, head, dict(itertools.chain(*member)), written) for member in itertools.product(*choices)
    ]


def _members(loop: Text) -> list[list[tuple[str, str]]]:
    names, _, values = (part.replace(" ", "") for part in loop.text.partition(" in "))
    rows = [row[1:-1].split(",") if "," in names else [row] for row in split_items(values)]
    if not rows or any(len(row) != names.count(",") + 1 for row in rows):
        raise loop.error("expected `for N in 1,2,3` or `for A,B in (a,b),(c,d)`")
    return [list(zip(names.split(","), row)) for row in rows]
