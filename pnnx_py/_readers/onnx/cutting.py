"""Cutting an ONNX model at named tensors, and finding where to cut."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import networkx
import onnx

from ..._errors import ModelError, OptionError, listing, suggestion
from ..._ir.graph import Origin
from .graph import TENSOR, captured_names, origin_of, weights_of

_LEAST_SHARE = 0.1  # of the nodes, in a part that is worth advising: one lookup may hold most of the weights


class Part(NamedTuple):
    start_at: list[str]
    end_at: list[str]
    nodes: int
    unshaped: Sequence[str] = ()  # the starts whose shapes only the user can know


class Dataflow:
    """A model as a graph whose vertices are tensors, by name, and nodes, by position."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model, self.nodes, self.weights = model, model.graph.node, weights_of(model.graph)
        self.inputs = {value.name: value for value in model.graph.input if value.name not in self.weights}
        self.outputs = [value.name for value in model.graph.output]
        self.flow = networkx.DiGraph()
        self.flow.add_nodes_from([*self.inputs, *self.weights, *self.outputs])
        for position, node in enumerate(self.nodes):
            self.flow.add_edges_from((name, position) for name in (*node.input, *captured_names(node)) if name)
            self.flow.add_edges_from((position, name) for name in node.output if name)
        if bytes in map(type, self.flow):
            raise ModelError("the model cannot be cut, as the names of its tensors are not UTF-8")

    def upstream(self, ends: Iterable[str], starts: Collection[str] = ()) -> set[Any]:
        """The tensors and nodes that `ends` depend on, as far back as `starts`."""
        found, pending = set[Any](), list[Any](ends)
        while pending:
            if (vertex := pending.pop()) not in found:
                found.add(vertex)
                pending += () if vertex in starts else self.flow.pred[vertex]
        return found

    def cut(self, starts: Sequence[onnx.ValueInfoProto], end_at: Sequence[str]) -> onnx.ModelProto:
        """A model of its own. Its inputs are `starts`, and then those of the whole that it still needs."""
        inputs = {value.name: value for value in starts}
        for name in (name for name in (*inputs, *end_at) if name not in self.flow):
            names = [vertex for vertex in self.flow if isinstance(vertex, str)]
            raise OptionError(f"the model has no tensor {name!r}{suggestion(name, names)}")
        kept = self.upstream(end_at or self.outputs, inputs)
        if unread := [name for name in inputs if name not in kept]:
            raise OptionError(f"the part's outputs do not depend on {listing(unread)}")
        model, whole = self.model, self.model.graph
        part = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions)
        part.graph.name = whole.name
        part.metadata_props.extend(model.metadata_props)
        part.graph.input.extend(
            [*inputs.values(), *(v for n, v in self.inputs.items() if n in kept and n not in inputs)]
        )
        part.graph.output.extend(onnx.ValueInfoProto(name=name) for name in end_at or self.outputs)
        kept -= inputs.keys()
        part.graph.initializer.extend(tensor for tensor in whole.initializer if tensor.name in kept)
        part.graph.sparse_initializer.extend(t for t in whole.sparse_initializer if t.values.name in kept)
        part.graph.node.extend(node for position, node in enumerate(self.nodes) if position in kept)
        for node in part.graph.node:
            if not inputs.keys().isdisjoint(node.output):  # it is kept for another of its outputs
                node.output[:] = [f"{name} (unread)" if name in inputs else name for name in node.output]
        return part

    def largest_part(self, blockers: Collection[Origin]) -> Part | None:
        """The stretch before, between or behind the blockers that holds most of the model, if one does."""
        live = self.upstream(self.outputs)
        blocked = {n for n, node in enumerate(self.nodes) if n in live and origin_of(node, n) in blockers}
        blocked |= {n for x in live if Origin(TENSOR, x) in blockers for n in self.flow.succ[x] if n in live}
        starts = [name for n in sorted(blocked) for name in self.flow.succ[n]]
        earlier: set[Any] = set()
        for ends in self._stretch_ends(live, blocked):
            kept = self.upstream(ends, set(starts))
            nodes = self._count(kept)
            if 2 * self._size(kept - earlier) >= self._size(live) and _LEAST_SHARE * self._count(live) <= nodes:
                return Part([name for name in starts if name in kept], [] if ends == self.outputs else ends, nodes)
            earlier |= kept
        return None

    def _count(self, vertices: Collection[Any]) -> int:
        return sum(isinstance(n, int) and self.nodes[n].op_type != "Constant" for n in vertices)

    def _stretch_ends(self, live: set[Any], blocked: set[int]) -> list[list[str]]:
        """For each number of blockers passed, the tensors that the rest of the model reads. Sizes do not count."""
        depth: dict[Any, int] = {}
        data = {*self.inputs, *blocked}
        for vertex in networkx.topological_sort(self.flow):
            sources = self.flow.pred[vertex]
            depth[vertex] = max((depth[source] for source in sources), default=0) + (vertex in blocked)
            is_size = isinstance(vertex, int) and self.nodes[vertex].op_type in ("Shape", "Size")
            if vertex in live and not is_size and not data.isdisjoint(sources):
                data.add(vertex)
        ends: dict[int, list[str]] = defaultdict(list)
        made = [name for n in range(len(self.nodes)) if n in data and n not in blocked for name in self.flow.succ[n]]
        for name in sorted(made, key=lambda name: self.outputs.index(name) if name in self.outputs else math.inf):
            if name in self.outputs or any(n in data and depth[n] > depth[name] for n in self.flow.succ[name]):
                ends[depth[name]].append(name)
        return [ends[passed] for passed in sorted(ends)]

    def _size(self, vertices: Collection[Any]) -> int:
        """Weights count too, since decoding boxes can take more nodes than the network that finds them."""
        nodes = [self.nodes[vertex] for vertex in vertices if isinstance(vertex, int)]
        tensors = [attribute.t for node in nodes for attribute in node.attribute if attribute.HasField("t")]
        tensors += [self.weights[vertex] for vertex in vertices if vertex in self.weights]
        return len(nodes) + sum(math.prod(tensor.dims) for tensor in tensors)
