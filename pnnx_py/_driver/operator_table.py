"""The table of ONNX operators, read off the rules' matches and guards."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

import onnx

from .._ir.schema import find_schema
from .._language.program import all_statements, read_statements
from .._readers import PNNX_PREFIX
from .._readers.onnx.opsets import FORMER_NAMES
from .._readers.onnx.schema import RESOLVED_ATTRIBUTES, RETIRED
from .._readers.pnnx.schema import LIKE_CORE
from .._rewrite.dispatch import Entry
from .._rewrite.pattern import Call, Constant, Known, Optional
from .._rewrite.rule import Rule

_INTRODUCTION = """\
# Operators

This page is the output of `pnnx-py patterns table`, which reads the rules.
[limits.md](limits.md) has the ranges within which results are exact.

| Converts by | Meaning |
|---|---|
| rule | A rule of the `raise` stage gives it in core operators. |
| function body | It is expanded as ONNX defines it, and converts if the operators in that body do. |
| refused | It is refused with the reason given. |
| no rule | It is refused. A rule of your own can add it; see [patterns.md](patterns.md). |
"""
_OF_PNNX = """\
## pnnx's operators

A [`.pnnx.param`](pnnx.md) may hold these, and the `nn.*` module of each `F.*` function.
"""
_LATER_STAGES = """\
## Core operators

Several ONNX operators may share a core operator. These are the reasons for which the later stages decline one.
"""
_REASON = re.compile(r'^(?:when .*\belse|refuse|(?:return )?require\(.*,)\s*f?"(.*)"\)?$')


def operator_table(entries: Sequence[Entry]) -> str:
    """A Markdown page."""
    raising: dict[str, list[Rule]] = defaultdict(list)
    later: dict[str, list[str]] = defaultdict(list)
    for rule in (entry.rule for entry in entries):
        for type_ in dict.fromkeys(root.type for root in rule.roots):
            if rule.stage == "raise":
                raising[type_].append(rule)
            elif rule.stage in ("decompose", "lower"):
                later[type_] += _reasons(rule)
    standard = {f"onnx.{schema.name}" for schema in onnx.defs.get_all_schemas() if not schema.domain}
    standard |= {f"onnx.{name}" for name in RETIRED}
    others = {type_ for type_ in raising if not type_.startswith(("onnx.", PNNX_PREFIX))}
    heading = "| Operator | Converts by | Declined when |\n|---|---|---|"
    lines = [_INTRODUCTION]
    for title, types in (("ONNX", standard - {"onnx.Constant"}), ("Other domains", others)):
        lines += [f"## {title}\n", heading, *(_onnx_row(type_, raising) for type_ in sorted(types)), ""]
    of_pnnx = LIKE_CORE | {type_.removeprefix(PNNX_PREFIX) for type_ in raising if type_.startswith(PNNX_PREFIX)}
    lines += [_OF_PNNX, textwrap.fill(" ".join(f"`{type_}`" for type_ in sorted(of_pnnx - {"pnnx.Stated"})), 120), ""]
    lines += [_LATER_STAGES, "| Operator | Declined when |\n|---|---|"]
    return "\n".join(lines + [_row(type_, later[type_]) for type_ in sorted(later) if later[type_]])


def _onnx_row(type_: str, raising: dict[str, list[Rule]]) -> str:
    name = type_.removeprefix("onnx.")
    if name in FORMER_NAMES:
        return _row(name, [], f"as {FORMER_NAMES[name]}")
    rules, schema = raising.get(type_, []), find_schema(type_)
    converting = [rule for rule in rules if not rule.refuses]
    has_body = bool(schema and schema.has_body)
    how = "rule" if converting else "refused" if rules else "function body" if has_body else "no rule"
    # What one rule's match leaves out is a limit only if every other leaves it out too.
    gaps = [list(_gaps(root)) for rule in converting for root in rule.roots if root.type == type_]
    shared = [gap for gap in gaps[0] if all(gap in others for others in gaps)] if gaps and not has_body else []
    return _row(name, [*shared, *(reason for rule in rules for reason in _reasons(rule))], how)


def _gaps(call: Call) -> Iterator[str]:
    names = call.schema.inputs if call.schema else ()
    for position, term in enumerate(call.inputs):
        if isinstance(inner := term.inner if isinstance(term, Optional) else term, Constant | Known):
            yield f"`{names[position] if position < len(names) else inner.name}` is known only at run time"
    if call.schema and not call.rest:
        unmentioned = sorted(call.schema.defaults.keys() - call.params.keys() - RESOLVED_ATTRIBUTES)
        yield from (f"`{name}` is not at its default" for name in unmentioned)


def _reasons(rule: Rule) -> list[str]:
    """Of the rule's guards, and of those in the definitions that it reaches."""
    clauses = [clause for clause in rule.source.clauses if clause.keyword not in ("match", "example", "reject")]
    statements = [f"{c.keyword} {c.joined.text}" for c in clauses if c.keyword in ("when", "refuse")]
    blocks = [statement for c in clauses if c.keyword in ("let", "replace") for statement in read_statements(c)]
    statements += [statement.where.text for statement in all_statements(blocks)]
    statements = rule.definitions.reached_from(statements)
    return [re.sub(r"\{[^}]*\}", "…", found[1]) for found in map(_REASON.match, statements) if found]


def _row(name: str, reasons: list[str], *cells: str) -> str:
    limits = "<br>".join(dict.fromkeys(reasons)).replace("|", "\\|")
    return f"| {' | '.join([name, *cells, limits])} |"
