"""Raising: visiting ONNX operators in order, so that each sees the descriptors and values of its inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _limits
from .._errors import Declined, ModelError, PatternError, Refusal, ShapeError, UnsupportedError
from .._ir.graph import INPUT, OUTPUT, Graph, Operand, Operator
from .._ir.respell import respell, respell_inputs
from .._ir.schema import Schema, as_tuple, find_schema, plain
from .._language.builtins.control import is_sequence
from .._language.values import Builder
from .dispatch import RuleIndex
from .library import builtin_folder
from .pattern import matched_operators
from .worklist import refusal, try_rules

_HOLDER = "pnnx.Hold"  # reads the outputs of an operator that is raised before it has readers


def raise_graph(graph: Graph, rules: RuleIndex) -> None:
    """Raises `UnsupportedError` with every node that stands in the way."""
    operators = [operator for operator in graph if _is_foreign(operator.type) or _awaits_inputs(operator)]
    waiting = _inside_larger_matches(operators, rules)
    with np.errstate(all="ignore"):
        for operator in operators:
            if operator in graph and operator not in waiting and not _raise_node(graph, operator, rules):
                # The larger rule declined after all, so its operators are raised one by one.
                for inner in _waiting_behind(operator, waiting):
                    _raise_node(graph, inner, rules)
    if graph.sizes.assumptions:
        respell(graph)
    blamed = [operator for operator in operators if operator in graph and _is_to_blame(operator, rules)]
    refusals = [refusal(graph, operator, rules[operator.type]) for operator in blamed]
    refusals += [Refusal("output", port.params["name"], (why,)) for port in graph.outputs if (why := _unfit(port))]
    if refusals:
        raise UnsupportedError(refusals)


def _unfit(output: Operator) -> str | None:
    (result,) = output.operands
    if result.descriptor and is_sequence(result):
        return "it is a sequence or an empty optional, and ncnn gives only tensors"
    return "it is empty, and ncnn has no empty tensors" if result.descriptor and 0 in result.shape else None


def _is_foreign(type_: str) -> bool:
    schema = find_schema(type_)
    return type_ not in (INPUT, OUTPUT) and (schema is None or schema.infer is None)


def _awaits_inputs(operator: Operator) -> bool:
    """A reader may link core operators behind foreign ones. They are added properly when their turn comes."""
    return not all(x.descriptor for x in operator.outputs)


def _inside_larger_matches(operators: list[Operator], rules: RuleIndex) -> set[Operator]:
    """A rule that matches several ONNX operators must find them unraised."""
    larger = [(operator, rule) for operator in operators for rule in rules[operator.type] if len(rule.calls) > 1]
    found = [(operator, env) for operator, rule in larger for env in rule.matches(operator)]
    return {inner for root, env in found for inner in matched_operators(env) if inner is not root}


def _waiting_behind(operator: Operator, waiting: set[Operator]) -> list[Operator]:
    """Takes from `waiting` what `operator` depends on. Gives that in order, and then `operator`; or nothing."""
    order = []
    for producer in (x.producer for x in operator.operands):
        if producer and producer in waiting:
            waiting.remove(producer)
            order += _waiting_behind(producer, waiting) or [producer]
    return order and [*order, operator]


def _raise_node(graph: Graph, operator: Operator, rules: RuleIndex) -> bool:
    node = operator.origin
    try:
        solutions = len(graph.sizes.solutions)
        if graph.sizes.assumptions:
            respell_inputs(graph, operator)
        with graph.deriving(operator):
            raised = _Raiser(graph, rules).raise_(operator)
        # A range may narrow at every node, but solutions are few. Only they are worth a walk over the whole graph.
        if len(graph.sizes.solutions) > solutions:
            respell(graph)
        return raised
    except ShapeError as error:
        raise ShapeError(f"the model is invalid at {node}: {error}") from None
    except PatternError as error:
        if not str(error).startswith(str(builtin_folder())):
            raise PatternError(f"{error} (at {node})") from error
        # The built-in rules take a node's attributes and inputs to be as ONNX requires.
        cause = str(error).removeprefix(str(builtin_folder().parent))[1:]
        raise ModelError(f"the model seems invalid at {node}: check its attributes and inputs ({cause})") from error


def _is_to_blame(operator: Operator, rules: RuleIndex) -> bool:
    """Behind a refused node nothing has a shape, so only what could never convert is reported there."""
    if all(x.descriptor for x in operator.operands):
        return True
    schema = operator.schema
    return all(rule.refuses for rule in rules[operator.type]) and not (schema and (schema.has_body or schema.infer))


class _Raiser(Builder):
    """Raises the ONNX operators in a replacement as they are added."""

    def __init__(self, graph: Graph, rules: RuleIndex) -> None:
        super().__init__(graph)
        self.rules, self.inlined = rules, 0

    def raise_(self, operator: Operator) -> bool:
        rules, described = self.rules[operator.type], all(x.descriptor for x in operator.operands)
        hopeless = bool(rules) and all(rule.refuses for rule in rules)
        if described and operator.schema and not hopeless:
            if operator.schema.infer:
                return self._add_core(operator)
            if not self._level(operator, operator.schema):
                return False
        if not described:
            rules = [rule for rule in rules if rule.refuses or len(rule.calls) > 1]
        if try_rules(operator, rules, self)[0]:
            return True
        body = self.graph.functions(operator) if described and not hopeless else None
        if body is None:
            return False
        checkpoint = self.graph.sizes.checkpoint()
        try:
            results = self.inline(body, operator.inputs)
        except Declined as reason:
            self.graph.sizes.roll_back(checkpoint)
            # A rule's reason speaks of the node that the user has, so it is the better one.
            self.graph.declined.setdefault((operator.type, operator.origin), {f"in its function body, {reason}": None})
            return False
        for old, new in zip([result for result in operator.outputs if result.readers], results):
            self.graph.replace(old, new)
        return True

    def _add_core(self, operator: Operator) -> bool:
        try:
            results = as_tuple(self.graph.add(operator.type, *operator.inputs, **operator.params))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ShapeError(f"its inputs and parameters do not fit ({error})") from error
        if len(results) < len(operator.outputs):
            raise ShapeError(f"it has {len(results)} output(s), not {len(operator.outputs)}")
        for old, new in zip(operator.outputs, results):
            self.graph.replace(old, new)
        return True

    def _level(self, operator: Operator, schema: Schema) -> bool:
        """Inputs past those that the schema names are computed parameters, which levelling takes in."""
        try:
            operator.params = schema.level(operator.params, operator.inputs)
        except Declined as reason:
            self.graph.declined[operator.type, operator.origin] = {str(reason): None}
            return False
        if not schema.variadic:
            self.graph.set_inputs(operator, self.graph.as_operands(operator.inputs[: len(schema.inputs)]))
        return True

    def add(self, type_: str, inputs: Sequence[Any], params: dict[str, Any], outputs: int = 1) -> Any:
        if not _is_foreign(type_):
            return super().add(type_, inputs, params)
        schema = find_schema(type_)
        params = (schema.defaults if schema else {}) | {name: plain(value) for name, value in params.items()}
        results = self._raise_new(type_, inputs, params, [True] * outputs)
        return results[0] if outputs == 1 else results

    def _raise_new(
        self, type_: str, inputs: Sequence[Any], params: dict[str, Any], read: list[bool], quantised: bool = False
    ) -> tuple[Any, ...]:
        graph = self.graph
        self.spend(1)
        operator = graph.link(type_, graph.as_operands(inputs), [Operand() for _ in read], params)
        operator.quantised |= quantised and not operator.exact
        holder = graph.link(_HOLDER, [x if wanted else None for x, wanted in zip(operator.outputs, read)], [], {})
        self.depth += 1
        try:
            _limits.check(self.depth, _limits.NESTING, "nested functions and subgraphs")
            if not self.raise_(operator):
                reasons = refusal(graph, operator, self.rules[type_]).reasons
                raise Declined(f"{type_.removeprefix('onnx.')} declined ({'; '.join(reasons)})")
        finally:
            self.depth -= 1
        return holder.inputs

    def inline(self, body: Graph, inputs: Sequence[Any]) -> tuple[Operand, ...]:
        given = self.graph.as_operands(inputs)
        if len(given) > len(body.inputs):
            raise ShapeError(f"its body takes {len(body.inputs)} input(s), not {len(given)}")
        self.inlined += len(body)
        _limits.check(self.inlined, _limits.INLINED_NODES, "nodes unrolled from loops and function bodies")
        local: dict[Any, Any] = {port.outputs[0]: x for port, x in zip(body.inputs, given + [None] * len(body.inputs))}

        def outer(operand: Operand | None) -> Any:
            if operand and operand.value is not None:
                return self.graph.constant(operand.value, operand.dtype)
            return local.get(operand)

        for inner in body:
            if inner.type not in (INPUT, OUTPUT):
                read = [bool(x.readers) for x in inner.outputs]
                operands = list(map(outer, inner.inputs))
                results = self._raise_new(inner.type, operands, dict(inner.params), read, inner.quantised)
                local.update(zip(inner.outputs, results))
        return tuple(outer(port.operands[0]) for port in body.outputs)
