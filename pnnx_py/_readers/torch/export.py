"""A PyTorch model as an exporter gave it, with what it takes to check the export."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..._ir.graph import Graph
from ..._ir.schema import Array

if TYPE_CHECKING:
    from onnx import ModelProto


TorchModel: TypeAlias = Any  # a module, scripted or not, or an exported program; torch's types are not imported


class Hints(NamedTuple):
    """What is known of TorchScript's inputs, beyond the shapes that are asked for."""

    types: Sequence[Any] = ()  # of each input, or None
    sizes: Sequence[Mapping[str, int]] = ()  # values of the open sizes at which the model runs
    traced: Sequence[Any] = ()  # a Descriptor for each argument, or a tuple, list or dict of them


NO_HINTS = Hints()


class Export(NamedTuple):
    proto: ModelProto
    run: Callable[[Sequence[Array]], list[Array]]  # on PyTorch, from the inputs in order to the outputs in order
    examples: list[list[Array]]  # inputs for `run`; it is known to take the first
    guards: list[str]  # what the export needs of `sizes[input][axis]`
    notes: list[str]
    name: str = "model"
    complex: Sequence[str] = ()  # the inputs and outputs whose last axis holds a real and an imaginary part

    def annotate(self, graph: Graph) -> None:
        """Tells a graph that was read from the export what ONNX cannot say."""
        from .guards import assume_guards

        graph.notes += self.notes
        assume_guards(graph, self.guards, [value.name for value in self.proto.graph.input])
