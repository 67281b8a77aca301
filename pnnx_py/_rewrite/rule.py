"""A compiled rule, and applying it at one operator."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._errors import Declined, LimitError, PassError, ShapeError, suggestion
from .._ir.graph import Operand, Operator
from .._ir.schema import flattened
from .._language.definitions import Definitions
from .._language.expression import BUILDER, Compiler
from .._language.program import Program, Step, guard, read_statements, run
from .._language.source import Clause, RuleSource
from .._language.values import Builder, Env
from . import verbatim
from .pattern import IGNORED, Call, Named, Pattern, matched_operators
from .terse import TerseMatch


class Body:
    """What follows the match: its steps, the results that they redefine, and those that may have other readers."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.redefined: list[str] = []
        self.shared: list[str] = []


class Rule:
    def __init__(self, source: RuleSource, definitions: Definitions) -> None:
        self.source, self.definitions = source, definitions
        self.name, self.stage, self.constants = source.name, source.stage, source.constants
        clauses = [clause for clause in source.clauses if clause.keyword not in ("example", "reject")]
        keywords = [clause.keyword for clause in clauses]
        if keywords.count("match") != 1 or keywords[0] != "match":
            raise source.head.error(f"the rule {self.name} must start with its one `match` clause")
        self.refuses, self.exact = "refuse" in keywords, "exact" in keywords
        self._clauses = [clause for clause in clauses[1:] if clause.keyword != "exact"]
        self._compiler = Compiler(set(self.constants), self.stage, definitions, source.head)
        self._compile_match(clauses[0], self._compiler)
        self.roots = self.pattern.root.roots()
        self.root_types = {root.type for root in self.roots}

    @functools.cached_property
    def body(self) -> Body:
        """Compiled at the first match, which most rules never see."""
        body = Body()
        for clause in self._clauses:
            getattr(self, f"_compile_{clause.keyword}")(clause, body)
        if not body.redefined and not self.refuses:
            raise self.source.head.error(f"the rule {self.name} needs a `replace` or `refuse` clause")
        return body

    def __str__(self) -> str:
        return f"{self.name} ({self.source.head.file}:{self.source.head.line})"

    def _compile_match(self, clause: Clause, compiler: Compiler) -> None:
        self.pattern: Pattern
        if verbatim.is_verbatim(clause):
            block = verbatim.VerbatimMatch(clause, self.stage)
            self.pattern, self._inputs, self.outputs = block.pattern, block.inputs, block.outputs
        else:
            self.pattern = TerseMatch(compiler, self.constants).pattern(clause.head, clause.statements())
            root = self.pattern.root
            self._inputs, self.outputs = [], [root.name] if isinstance(root, Named) else root.roots()[0].outputs
        terms = self.pattern.terms()
        self.calls = [term for term in terms if isinstance(term, Call)]
        self._results = {name for call in self.calls for name in (*call.outputs, call.more_outputs) if name}
        self._results |= {term.name for term in terms if isinstance(term, Named) and term.roots()}
        self._results.discard(IGNORED)
        compiler.bound |= self.pattern.names()

    def _compile_shared(self, clause: Clause, body: Body) -> None:
        body.shared += clause.joined.text.replace(",", " ").split()
        for name in set(body.shared) - self._results:
            raise clause.head.error(f"{name!r} is no result of the match{suggestion(name, self._results)}")

    def _compile_let(self, clause: Clause, body: Body) -> list[str]:
        program = Program(self._compiler, read_statements(clause))
        body.steps += program.steps
        return program.names

    def _compile_when(self, clause: Clause, body: Body) -> None:
        body.steps.append(guard(self._compiler, clause.joined))

    def _compile_refuse(self, clause: Clause, body: Body) -> None:
        body.steps.append(guard(self._compiler, clause.head.holding(f"False else {clause.joined.text}")))

    def _compile_replace(self, clause: Clause, body: Body) -> None:
        if verbatim.is_verbatim(clause):
            body.steps += verbatim.replacement(clause, self._compiler, self._inputs, self.outputs)
            body.redefined = self.outputs
            return
        names = self._compile_let(clause, body)
        body.redefined = [name for name in dict.fromkeys(names) if name in self._results]
        if not body.redefined and len(self.outputs) == 1 and not self.outputs[0].isidentifier() and names:
            # A pnnx graph may number its operands, and a number cannot be assigned to.
            body.steps.append((clause.head, lambda env: env.update({self.outputs[0]: env[names[-1]]})))
            body.redefined = self.outputs
        if not body.redefined:
            raise clause.head.error(f"the replacement must redefine one of {', '.join(sorted(self._results))}")

    def matches(self, operator: Operator) -> Iterator[Env]:
        return self.pattern.match(operator, self.constants)

    def apply(self, operator: Operator, builder: Builder) -> list[Operand] | None:
        """Rewrites at `operator` and gives the new results, or notes in the graph why not.

        Each match is a transaction: one that is declined leaves neither operators nor assumptions.
        """
        sizes = builder.graph.sizes
        for env in self.matches(operator):
            checkpoint = sizes.checkpoint()
            try:
                return self._rewrite(env, builder)
            except Declined as reason:
                sizes.roll_back(checkpoint)
                # In the other stages declining costs only speed, and would be noise in a refusal.
                if str(reason) and self.stage in ("raise", "decompose", "lower"):
                    reasons = builder.graph.declined.setdefault((operator.type, operator.origin), {})
                    reasons[f"{self.name}: {reason}"] = None
            except LimitError as error:
                raise LimitError(f"{operator}, in the rule {self.name}: {error}") from None
            except (ShapeError, PassError) as error:
                if self.stage == "raise" and isinstance(error, ShapeError):
                    raise
                raise PassError(f"the rule {self} went wrong at {operator}: {error}") from error
        return None

    def _rewrite(self, env: Env, builder: Builder) -> list[Operand]:
        graph, matched = builder.graph, matched_operators(env)
        old = {name: env.get(name) for name in self.body.redefined}
        if not self.refuses:
            self._check_contained(env, matched)
        with graph.deriving(*matched, exact=self.exact) as created:
            env = {**env, BUILDER: builder}
            run(self.body.steps, env)
            for operator in created:
                why = graph.target.lacks(operator)
                if why and not (self.stage == "lower" and graph.target.stand_ins(operator)):
                    raise Declined(why)
            pairs = [pair for name, before in old.items() for pair in self._paired(before, env[name], builder)]
            if all(before is after for before, after in pairs):
                raise Declined
            for before, after in pairs:
                if graph.watch:
                    graph.watch(self, before, after)
                graph.replace(before, after, same_dtype=self.stage not in ("lower", "finish"))
        graph.fired[self.name] += 1
        return [after for _, after in pairs]

    def _paired(self, before: Any, after: Any, builder: Builder) -> list[tuple[Operand, Operand]]:
        if isinstance(before, tuple):
            if len(after) < len(before):
                raise ShapeError(f"there are {len(before)} outputs, but only {len(after)} results")
            return [pair for items in zip(before, after) for pair in self._paired(*items, builder)]
        if before is None or (after is None and not before.readers):
            return []
        if after is None:
            raise PassError(f"{before} is read, but its replacement is None")
        dtype: np.dtype[Any] | None = before.descriptor and before.dtype
        return [(before, after if isinstance(after, Operand) else builder.graph.constant(after, dtype))]

    def _check_contained(self, env: Env, matched: list[Operator]) -> None:
        """What is matched but not redefined goes away, so nothing else may read it."""
        kept = set(flattened(map(env.get, (*self.body.redefined, *self.body.shared))))
        for operator in matched:
            for position, result in enumerate(operator.outputs):
                if result not in kept and any(reader not in matched for reader in result.readers):
                    raise Declined(f"its output {position} is read" if len(matched) == 1 else "")
        if self.pattern.others and _feeds_itself(matched):
            raise Declined


def _feeds_itself(matched: list[Operator]) -> bool:
    """Whether a path leaves the match and comes back, which merging its operators would turn into a cycle."""
    pending = [x.producer for operator in matched for x in operator.operands if x.producer not in matched]
    seen = set()
    while pending:
        if (operator := pending.pop()) in matched:
            return True
        if operator and operator not in seen:
            seen.add(operator)
            pending += [x.producer for x in operator.operands]
    return False
