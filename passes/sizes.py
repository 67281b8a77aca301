"""Open sizes that are used as values are computed in the graph: a size is the sum of that many ones."""

from typing import Any

import numpy as np

from pnnx_py import Graph, Operand, Sym, bounds


def compute_sizes(graph: Graph) -> None:
    for operator in graph:
        for operand in operator.operands:
            if operand.value is not None and operand.value.dtype == object:
                with graph.deriving(operator) as created:
                    graph.replace(operand, _computed(graph, operand, operand.value))
                for step in created:
                    step.exact = True


def _computed(graph: Graph, operand: Operand, sizes: Any) -> Any:
    items = [_scalar(graph, size) for size in sizes.flat]
    vector = graph.add("torch.cat", *items, dim=0) if len(items) > 1 else items[0]
    return graph.add("Tensor.to", graph.add("Tensor.reshape", vector, shape=operand.shape), dtype=operand.dtype.name)


def _scalar(graph: Graph, size: Any) -> Any:
    if not isinstance(size, Sym):
        return graph.constant(np.array([size], np.float32))
    total = graph.constant(np.array([size.terms.get((), 0)], np.float32))
    for atoms, factor in size.terms.items():
        if atoms:
            term = float(factor)
            for atom in atoms:
                term = graph.add("torch.mul", _count(graph, atom.dim), term)
            total = graph.add("torch.add", term, total)
    return total


def _count(graph: Graph, size: Sym) -> Any:
    """ncnn has no empty tensors, so a size that may be less than 1 is counted with an offset."""
    offset = max(0, 1 - bounds(size)[0])
    ones = graph.add("torch.ones", size=size + offset)
    return graph.add("torch.sub", graph.add("torch.sum", ones, dim=0, keepdim=True), offset)
