"""Checking a rule against its own examples. This is evidence, not proof."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from ..._errors import PatternError, PnnxError, UnsupportedError
from ..._ir.evaluate import evaluate
from ..._ir.schema import Array
from ..._language.values import Builder
from ..._rewrite.dispatch import Entry, RuleIndex
from ..._rewrite.library import PNNX_RULES, builtin_rules
from ..._rewrite.raising import raise_graph
from ..compare import relative_error
from ..operators import run_operator
from .examples import Example, examples_of, rejects_of

_TOLERANCE = 2e-4


def check_rule(entry: Entry) -> int:
    """Gives the number of examples run, or raises `PatternError` at the first that fails."""
    rule = entry.rule
    if not rule.refuses and all(clause.keyword != "example" for clause in entry.source.clauses):
        raise entry.source.head.error(f"{rule.name} has no example")
    count = 0
    for example in examples_of(rule):
        check_example(entry, example)
        count += 1
    for reject in rejects_of(rule):
        check_example(entry, reject)
    return count


def check_example(entry: Entry, example: Example) -> None:
    """Of either kind. It uses up the example's graph."""
    with _blaming(example):
        (_check_declines if example.is_reject else _check_rewrites)(entry, example)


def _check_declines(entry: Entry, example: Example) -> None:
    if _fires(entry, example):
        raise PnnxError("it fires, but should not")
    if "because" in example.values and str(example.values["because"]) not in _reasons(example):
        raise PnnxError(f"it declines, but not for that reason{_reasons(example)}")


def _reasons(example: Example) -> str:
    """The tail of a message: what a refusal would say."""
    return "".join(f"; {reason}" for reasons in example.graph.declined.values() for reason in reasons)


@contextlib.contextmanager
def _blaming(example: Example) -> Iterator[None]:
    try:
        yield
    except PatternError:
        raise
    except PnnxError as error:
        raise example.where.error(f"{example.rule.name} with {example}: {error}") from error


def outputs_of(example: Example) -> Sequence[Array]:
    return evaluate(example.graph, example.feeds, example.sizes, run_operator)


def expected_of(example: Example) -> Sequence[Array]:
    """`expect` stands in where no runtime knows the matched operator."""
    if "expect" not in example.values:
        return outputs_of(example)
    expected = example.values["expect"]
    return list(map(np.asarray, expected if len(example.graph.outputs) > 1 else [expected]))


def _check_rewrites(entry: Entry, example: Example) -> None:
    before = expected_of(example)
    if not _fires(entry, example):
        raise PnnxError(f"it does not fire{_reasons(example)}")
    for port, got, want in zip(example.graph.outputs, outputs_of(example), before):
        if got.shape != want.shape:
            raise PnnxError(f"{port.params['name']} has the shape {list(got.shape)}, not {list(want.shape)}")
        if (error := relative_error(got, want)) > _TOLERANCE:
            raise PnnxError(f"{port.params['name']} changes, by a relative error of {error:.2g}")


def _fires(entry: Entry, example: Example) -> bool:
    graph = example.graph
    if example.root is None:
        raise PnnxError("the example folds to a constant before the rule can see it")
    if entry.source.stage != "raise":
        with np.errstate(all="ignore"):
            return entry.rule.apply(example.root, Builder(graph)) is not None
    others = [other for other in builtin_rules("raise", PNNX_RULES) if not _shadows(entry, other)]
    if example.is_reject:  # another member of the family may well take it
        others = [other for other in others if other.source.name != entry.source.name]
    with contextlib.suppress(UnsupportedError):
        raise_graph(graph, RuleIndex([entry, *others]))
    return graph.fired[entry.rule.name] > 0


def _shadows(entry: Entry, other: Entry) -> bool:
    """Rewrites are counted by name, and a user's rule may have the name of a built-in one."""
    return entry.source.name == other.source.name and entry.source.head.file != other.source.head.file
