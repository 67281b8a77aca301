"""A compiled rule, and applying it at one operator."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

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

_WORD = re.compile(r"\w+")


class _Compiled(NamedTuple):
    """A clause that follows the match."""

    steps: list[Step]
    bound: set[str]  # the names that the next clause sees
    redefined: list[str]


class Rule:
    def __init__(self, source: RuleSource, definitions: Definitions) -> None:
        self.source, self.definitions = source, definitions
        self.name, self.stage, self.constants = source.name, source.stage, source.constants
        clauses = [clause for clause in source.clauses if clause.keyword not in ("example", "reject")]
        keywords = [clause.keyword for clause in clauses]
        if keywords.count("match") != 1 or keywords[0] != "match":
            raise source.head.error(f"the rule {self.name} must start with its one `match` clause")
        self.refuses, self.exact = "refuse" in keywords, "exact" in keywords
        self._body = [clause for clause in clauses if clause.keyword in ("let", "when", "refuse", "replace")]
        self._compiled: dict[int, _Compiled] = {}
        self._compile_match(clauses[0])
        self._shared = [name for clause in clauses if clause.keyword == "shared" for name in self._names_in(clause)]
        self.roots = self.pattern.root.roots()
        self.root_types = {root.type for root in self.roots}

    def steps(self) -> Iterator[Step]:
        """Each clause is compiled when it is first reached. Many rules never get past their first guard."""
        for position in range(len(self._body)):
            yield from self._clause(position).steps

    @functools.cached_property
    def redefined(self) -> list[str]:
        """The results that it replaces. There is at least one, so a replacement that names just one is not compiled."""
        texts = [clause.head.text + clause.body for clause in self._body if clause.keyword == "replace"]
        named = self._results.intersection(_WORD.findall(" ".join(texts)))
        return list(named) if len(named) == 1 else self._compile_body()

    def check(self) -> None:
        """Compiles all of it, so that any mistake shows."""
        self.redefined = self._compile_body()

    def __str__(self) -> str:
        return f"{self.name} ({self.source.head.file}:{self.source.head.line})"

    def _compile_match(self, clause: Clause) -> None:
        self.pattern: Pattern
        if verbatim.is_verbatim(clause):
            block = verbatim.VerbatimMatch(clause, self.stage)
            self.pattern, self._inputs, self.outputs = block.pattern, block.inputs, block.outputs
        else:
            compiler = Compiler(set(self.constants), self.stage, self.definitions, self.source.head)
            self.pattern = TerseMatch(compiler, self.constants).pattern(clause.head, clause.statements())
            root = self.pattern.root
            self._inputs, self.outputs = [], [root.name] if isinstance(root, Named) else root.roots()[0].outputs
        terms = self.pattern.terms()
        self.calls = [term for term in terms if isinstance(term, Call)]
        self._results = {name for call in self.calls for name in (*call.outputs, call.more_outputs) if name}
        self._results |= {term.name for term in terms if isinstance(term, Named) and term.roots()}
        self._results.discard(IGNORED)

    def _names_in(self, shared: Clause) -> list[str]:
        names = shared.joined.text.replace(",", " ").split()
        for name in set(names) - self._results:
            raise shared.head.error(f"{name!r} is no result of the match{suggestion(name, self._results)}")
        return names

    def _compile_body(self) -> list[str]:
        """Gives the results that it redefines."""
        clauses = map(self._clause, range(len(self._body)))
        replacements = [clause.redefined for clause in clauses if clause.redefined]
        if not replacements and not self.refuses:
            raise self.source.head.error(f"the rule {self.name} needs a `replace` or `refuse` clause")
        return replacements[-1] if replacements else []

    def _clause(self, position: int) -> _Compiled:
        if position in self._compiled:
            return self._compiled[position]
        bound = self._clause(position - 1).bound if position else {*self.constants, *self.pattern.names()}
        clause, compiler = self._body[position], Compiler(bound, self.stage, self.definitions, self.source.head)
        redefined: list[str] = []
        match clause.keyword:
            case "when":
                steps = [guard(compiler, clause.joined)]
            case "refuse":
                steps = [guard(compiler, clause.head.holding(f"False else {clause.joined.text}"))]
            case "let":
                steps = Program(compiler, read_statements(clause)).steps
            case _:
                steps, redefined = self._compile_replacement(clause, compiler)
        return self._compiled.setdefault(position, _Compiled(steps, compiler.bound, redefined))

    def _compile_replacement(self, clause: Clause, compiler: Compiler) -> tuple[list[Step], list[str]]:
        if verbatim.is_verbatim(clause):
            return verbatim.replacement(clause, compiler, self._inputs, self.outputs), self.outputs
        program = Program(compiler, read_statements(clause))
        steps, names = program.steps, program.names
        if redefined := [name for name in dict.fromkeys(names) if name in self._results]:
            return steps, redefined
        if len(self.outputs) == 1 and not self.outputs[0].isidentifier() and names:
            # A pnnx graph may number its operands, and a number cannot be assigned to.
            return [*steps, (clause.head, lambda env: env.update({self.outputs[0]: env[names[-1]]}))], self.outputs
        raise clause.head.error(f"the replacement must redefine one of {', '.join(sorted(self._results))}")

    def matches(self, operator: Operator) -> Iterable[Env]:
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
                if self.stage in ("raise", "decompose", "lower") and str(reason):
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
        if not self.refuses:
            self._check_contained(env, matched)
        with graph.deriving(*matched, exact=self.exact) as created:
            run(self.steps(), new := {**env, BUILDER: builder})
            for operator in created:
                why = graph.target.lacks(operator)
                if why and not (self.stage == "lower" and graph.target.stand_ins(operator)):
                    raise Declined(why)
            pairs = [pair for name in self.redefined for pair in self._paired(env.get(name), new[name], builder)]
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
        if len(matched) == 1 and matched[0].outputs == tuple(map(env.get, self.redefined)):
            return
        kept = set(flattened(map(env.get, self._shared + self.redefined)))
        for operator in matched:
            for result in operator.outputs:
                if result not in kept and any(reader not in matched for reader in result.readers):
                    raise Declined(f"its output {operator.outputs.index(result)} is read" if len(matched) == 1 else "")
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
