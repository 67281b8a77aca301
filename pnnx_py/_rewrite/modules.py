"""Matching pnnx's `nn.*` operators, whose parameters repeat what the core leaves to the weights' shapes."""

from collections.abc import Callable
from typing import Any

from .._ir.graph import Operator
from .pattern import Call, Term


def _input(operator: Operator, name: str) -> Any:
    return dict(zip(operator.schema.inputs if operator.schema else (), operator.inputs)).get(name)


IMPLIED: dict[str, Callable[[Operator], Any]] = {
    "in_channels": lambda op: op.operands[0].shape[1 - op.operands[1].rank],
    "out_channels": lambda op: op.outputs[0].shape[1 - op.operands[1].rank],
    "kernel_size": lambda op: op.operands[1].shape[2:],
    "padding_mode": lambda _: "zeros",
    "in_features": lambda op: op.operands[0].shape[-1],
    "out_features": lambda op: op.outputs[0].shape[-1],
    "num_features": lambda op: op.operands[0].shape[1],
    "bias": lambda op: _input(op, "bias") is not None,
    "affine": lambda op: _input(op, "weight") is not None,
    "elementwise_affine": lambda op: _input(op, "weight") is not None,
}


class ModuleCall(Call):
    implied: dict[str, Term]

    def children(self) -> list[Term]:
        return [*super().children(), *self.implied.values()]

    def _parameter_pairs(self, subject: Operator) -> list[tuple[Any, Any]]:
        implied = [(term, IMPLIED[name](subject)) for name, term in self.implied.items()]
        return super()._parameter_pairs(subject) + implied
