"""The worklist rewriter: it revisits only the neighbours of a change, so its time is linear in the graph."""

from collections.abc import Iterable

import numpy as np

from .. import _limits
from .._errors import PassError, Refusal
from .._ir.fold import fold
from .._ir.graph import INPUT, Graph, Operand, Operator
from .._language.values import Builder
from .dispatch import RuleIndex, Shortlists
from .rule import Rule

_WIDE = 16


def rewrite(graph: Graph, rules: RuleIndex, *, backward: bool = False) -> None:
    """Applies rules until none fires. Going `backward` lets a large pattern take operators before a small one does."""
    pending = list(graph)[:: 1 if backward else -1]
    # The rewrites that led to each operator without shrinking the graph. Only rules that undo each other go on so.
    ancestry: dict[Operator, tuple[Rule | None, ...]] = {}
    wide: dict[Operator, None] = {}  # revisited last, and so once rather than for each input that changes
    shortlists = Shortlists(rules, graph.types)
    with np.errstate(all="ignore"):
        while pending or wide:
            operator = pending.pop() if pending else wide.popitem()[0]
            if operator not in graph or operator.type == INPUT or not operator.outputs:
                continue
            candidates = graph.target.stand_ins(operator) or shortlists[operator]
            # A rewrite may have made all of its inputs constant.
            foldable = not [x for x in operator.inputs if x and x.value is None]
            if not candidates and not foldable:
                continue
            inputs, size, fired = operator.operands, len(graph), None
            with graph.deriving(operator) as created:
                results = _fold(graph, operator) if foldable else None
                if results is None:
                    fired, results = try_rules(operator, candidates, Builder(graph))
            if results is None:
                continue
            readers = [reader for result in results for reader in result.readers]
            readers += [reader for x in inputs if len(x.readers) == 1 for reader in x.readers]
            wide |= {reader: None for reader in readers if len(reader.inputs) > _WIDE}
            pending += [
                *(reader for reader in readers if reader not in wide),
                *(created if backward else reversed(created)),
            ]
            history = ancestry.pop(operator, ()) + (fired,) * (len(graph) >= size)
            ancestry |= dict.fromkeys(created, history)
            if len(history) > _limits.REWRITE_GENERATIONS:
                raise PassError(f"these rules never settle at {operator}: {', '.join(sorted(set(map(str, history))))}")


def try_rules(operator: Operator, rules: Iterable[Rule], builder: Builder) -> tuple[Rule | None, list[Operand] | None]:
    for rule in rules:
        results = rule.apply(operator, builder)
        if results is not None:
            return rule, results
    return None, None


def _fold(graph: Graph, operator: Operator) -> list[Operand] | None:
    if (schema := operator.schema) is None:
        return None
    values = fold(schema, operator.inputs, operator.params, [x.descriptor for x in operator.outputs if x.descriptor])
    results = [graph.constant(value, old.dtype) for old, value in zip(operator.outputs, values or [])]
    for old, new in zip(operator.outputs, results):
        graph.replace(old, new)
    return results or None


def refusal(graph: Graph, operator: Operator, rules: Iterable[Rule]) -> Refusal:
    """Why no rule took the operator: the guards that declined or, failing those, what did not match."""
    reasons = list(graph.declined.get((operator.type, operator.origin), ()))
    if not reasons:
        misses = [(rule, rule.roots[0].mismatch(operator)) for rule in rules if len(rule.calls) == 1]
        reasons = list({why: f"{rule.name}: {why}" for rule, why in misses if why}.values())
    return Refusal(*operator.origin, tuple(reasons or [f"there is no rule for {operator.type}"]))
