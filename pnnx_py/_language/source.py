"""Cutting a pattern file into rules, definitions and clauses. Each part is cut further only when it is needed."""

import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .. import _limits
from .._errors import PatternError, suggestion
from .._ir.text.lines import read_scalar, split_items

STAGES = ("raise", "optimize", "decompose", "lower", "finish")
_CLAUSES = ("for", "match", "shared", "exact", "let", "when", "replace", "refuse", "example", "reject")
# A line, with the blank ones, the comments and the more deeply indented ones that follow it.
_BLOCK = re.compile(r"^([^\S\n]*+)([^\s#].*)((?:\n(?:\1[^\S\n].*|[^\S\n]*+(?:#.*|$)))*+)", re.MULTILINE)
_COMMENT = re.compile(r"\n\s*#.*")


class Text(NamedTuple):
    """A line, or several joined, and where it starts."""

    file: str
    line: int
    text: str

    def error(self, message: str) -> PatternError:
        return PatternError(f"{self.file}:{self.line}: {message}")

    def holding(self, text: str) -> "Text":
        return Text(self.file, self.line, text)


class Clause(NamedTuple):
    keyword: str
    head: Text  # what follows the keyword on its line
    body: str  # the lines below as they are written, from the end of the head's line on

    @property
    def lines(self) -> list[Text]:
        lines = enumerate(map(str.strip, (self.head.text + self.body).split("\n")), self.head.line)
        return [Text(self.head.file, number, text) for number, text in lines if text and text[0] != "#"]

    @property
    def joined(self) -> Text:
        return self.head.holding(" ".join(line.text for line in self.lines)) if self.body else self.head

    def statements(self) -> list[Text]:
        """Deeper indentation continues a statement."""
        if self.head.text:
            return [self.joined]
        return [part.joined for part in self.parts()]

    def parts(self) -> list["Clause"]:
        """Each line of the body, with the more deeply indented ones below it."""
        return [Clause("", Text(self.head.file, line, text), body) for line, text, body in self._blocks()]

    def children(self) -> Iterator["Clause"]:
        for line, head, body in self._blocks():
            keyword, _, text = head.partition(" ")
            yield Clause(keyword, Text(self.head.file, line, text.lstrip()), body)

    def _blocks(self) -> Iterator[tuple[int, str, str]]:
        body, line, position = self.body, self.head.line, 0
        for found in _BLOCK.finditer(body):
            line, position = line + body.count("\n", position, found.start()), found.start()
            yield line, found[2].rstrip(), found[3]


class RuleSource(NamedTuple):
    """One member of a family."""

    name: str
    stage: str
    written: Clause
    family: dict[str, str]
    match: str  # its match less the comments, from which the index guesses where it could fire

    @property
    def head(self) -> Text:
        return self.written.head

    @property
    def clauses(self) -> list[Clause]:
        filled = self.written._replace(body=_filled(self.written.body, self.family))
        return list(map(_known, itertools.dropwhile(_is_loop, filled.children())))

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


def read_text(text: str, file: str) -> PatternFile:
    result, stage = PatternFile([], {}), ""
    for clause in Clause("", Text(file, 1, ""), text.expandtabs(4)).children():
        keyword, head, _ = clause
        if keyword == "stage":
            if head.text not in STAGES:
                raise head.error(f"the stage must be one of {', '.join(STAGES)}{suggestion(head.text, STAGES)}")
            for inner in clause.children():
                raise inner.head.error("a rule starts at the same indentation as `stage`")
            stage = head.text
        elif keyword == "define":
            name = head.text.partition("(")[0].strip()
            if name in result.definitions:
                raise head.error(f"{name!r} is defined twice")
            result.definitions[name] = clause
        elif keyword != "rule":
            words = ("stage", "rule", "define")
            hint = "; indent a rule's clauses" if keyword in _CLAUSES else suggestion(keyword, words)
            raise head.error(f"expected stage, rule or define, found {keyword!r}{hint}")
        elif not stage:
            raise head.error("declare the stage before the first rule, such as `stage optimize`")
        else:
            result.rules.extend(_family(stage, clause))
    return result


def _is_loop(clause: Clause) -> bool:
    return clause.keyword == "for"


def _known(clause: Clause) -> Clause:
    if _is_loop(clause):
        raise clause.head.error("`for` belongs directly after the rule's name")
    if clause.keyword not in _CLAUSES:
        raise clause.head.error(f"unknown clause {clause.keyword!r}{suggestion(clause.keyword, _CLAUSES)}")
    return clause


def _filled(text: str, family: dict[str, str]) -> str:
    for name, value in family.items():
        text = text.replace(f"{{{name}}}", value)
    return text


def _family(stage: str, rule: Clause) -> list[RuleSource]:
    head = rule.head
    name, _, inline = head.text.partition(" ")
    if not name.isidentifier():
        raise head.error(f"a rule needs a name of letters, digits and underscores, not {name!r}")
    loops, match = [head.holding(loop) for loop in f" {inline}".split(" for ") if loop.strip()], ""
    for clause in rule.children():
        if not _is_loop(clause):
            match = _COMMENT.sub("", clause.head.text + clause.body).strip()
            break
        loops.append(clause.joined)
    if not loops:
        return [RuleSource(name, stage, rule, {}, match)]
    choices = list(map(_members, loops))
    if math.prod(map(len, choices)) > _limits.FAMILY_MEMBERS:
        raise head.error(f"the family is past the limit of {_limits.FAMILY_MEMBERS} members")
    families = (dict(itertools.chain(*member)) for member in itertools.product(*choices))
    return [RuleSource(name, stage, rule, family, _filled(match, family)) for family in families]


def _members(loop: Text) -> list[list[tuple[str, str]]]:
    names, _, values = (part.replace(" ", "") for part in loop.text.partition(" in "))
    rows = [row[1:-1].split(",") if "," in names else [row] for row in split_items(values)]
    if not rows or any(len(row) != names.count(",") + 1 for row in rows):
        raise loop.error("expected `for N in 1,2,3` or `for A,B in (a,b),(c,d)`")
    return [list(zip(names.split(","), row)) for row in rows]
