"""Evaluating the graph after each pass, to find the first pass or rule that changes the numbers."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._errors import PnnxError, RunError, listing
from ..._ir.evaluate import measured, unknown_sizes
from ..._ir.graph import Graph, Operand, Origin
from ..._ir.schema import Array
from ..._sizes.dims import substitute
from ..._sizes.expression import SizeExpression
from ..compare import relative_error
from ..operators import run_operator
from .mats import from_mat, to_mat
from .reference import Reference
from .samples import Sample
from .verdict import FP32, judge

# In the middle of a pass, an operator may be given floats where it expects indices.
_CANNOT_EVALUATE = (PnnxError, TypeError, LookupError, ValueError)


class Changed(PnnxError):
    """A pass changed the numbers."""


class PassChecker:
    """Give `observe` to a conversion. `manifest` is that of the same conversion, made before.

    `want` holds the right outputs, or nothing if onnxruntime cannot give them.
    """

    def __init__(
        self, reference: Reference, manifest: Mapping[str, Any], sample: Sample, want: dict[str, Array]
    ) -> None:
        self._reference, self._sample = reference, sample
        shapes = [zip(entry["shape"], sample.feeds[entry["name"]].shape) for entry in manifest["inputs"]]
        self._sizes = {dim: size for pairs in shapes for dim, size in pairs if isinstance(dim, str)}
        self._values: dict[Operand, Array] = {}
        self._raisers: dict[Origin, Any] = {}
        self._culprit = ""
        self._want, self._has_oracle = want, bool(want)

    def observe(self, step: str, graph: Graph) -> None:
        """Raises `Changed`."""
        graph.watch = None if graph.int8 else self._watch  # from there on, the numbers are meant to change
        if step == "read" or graph.int8:
            return
        self._values = {port.outputs[0]: self._feed(port.params) for port in graph.inputs}
        self._sizes |= unknown_sizes(graph)
        try:
            for port in graph.measures:
                self._sizes[port.params["defines"]] = measured(port, self._value(port.operands[0]))
            got = {port.params["name"]: self._output(port.params, port.operands[0]) for port in graph.outputs}
        except RunError as error:
            raise Changed(f"after the pass {step}, the graph cannot be evaluated: {error}") from error
        self._want = self._want or got
        errors = {name: relative_error(got[name], self._want[name]) for name in got if name in self._want}
        wrong = {name: got[name] for name, error in errors.items() if error > FP32.tolerance}
        if wrong and self._has_oracle:
            verdicts = judge(self._reference, self._sample, wrong, self._want, FP32)
            wrong = {name: array for name, array in wrong.items() if verdicts[name] == "MISMATCH"}
        if wrong:
            culprit = self._raised_wrongly(graph) if step == "raise" else self._culprit
            worst = max(errors[name] for name in wrong)
            raise Changed(f"the pass {step} changes {listing(list(wrong))} by a relative error of {worst:.2g}{culprit}")
        self._culprit = ""

    def _watch(self, rule: Any, before: Operand, after: Operand) -> None:
        """A rewrite may change a value that does not matter, so this only notes a suspect."""
        if before.producer and rule.stage == "raise":
            self._raisers[before.producer.origin] = rule
        elif before.producer and not self._culprit:
            with contextlib.suppress(*_CANNOT_EVALUATE):
                if (error := relative_error(self._value(after), self._value(before))) > FP32.tolerance:
                    self._culprit = _blame(rule, before.producer.origin, error)

    def _raised_wrongly(self, graph: Graph) -> str:
        """The first operand that differs from the tensor that it is named after, constants included."""
        operands = [x for operator in graph for x in operator.operands if x.name in self._reference.producers]
        want = self._reference.run(self._sample.model_feeds, [x.name for x in operands])
        for x in operands:
            if (error := relative_error(self._value(x), want[x.name])) > FP32.tolerance:
                origin = self._reference.origin(x.name)
                return _blame(self._raisers.get(origin), origin, error)
        return ""

    def _feed(self, port: Mapping[str, Any]) -> Array:
        tensor = self._sample.feeds[port["name"]]
        return to_mat({**port, "dtype": tensor.dtype}, tensor) if "mat_axes" in port else tensor

    def _output(self, port: Mapping[str, Any], x: Operand) -> Array:
        tensor = self._value(x)
        if "mat_axes" in port:
            shape = substitute(port["tensor_shape"], self._sizes)
            tensor = from_mat({**port, "blob": port["name"], "shape": shape}, tensor, shape)
        return (
            tensor[tuple(map(slice, substitute(port["declared_shape"], self._sizes)))] if "counts" in port else tensor
        )

    def _sized(self, value: Any) -> Any:
        return value if isinstance(value, SizeExpression) else substitute(value, self._sizes)

    def _value(self, wanted: Operand) -> Array:
        """Values are kept through a pass, so each rewrite costs only the operators that it adds."""
        pending = [wanted]
        while pending:
            x = pending.pop()
            if x in self._values:
                continue
            if (operator := x.producer) is None:
                self._values[x] = np.asarray(substitute(x.value, self._sizes), x.dtype)
            elif missing := [y for y in operator.operands if y not in self._values]:
                pending += [x, *missing]
            else:
                params = {name: self._sized(value) for name, value in operator.params.items()}
                inputs = [y and self._values[y] for y in operator.inputs]
                self._values.update(zip(operator.outputs, run_operator(operator, inputs, params), strict=True))
        return self._values[wanted]


def _blame(rule: Any, origin: Origin, error: float) -> str:
    who = f"the rule {rule}" if rule else "a function body"
    return f"\n  first {who}, at {origin}, by a relative error of {error:.2g}"
