"""A weight that an unrolled loop reads at every step is stored once."""

from collections import defaultdict
from collections.abc import Hashable

from pnnx_py import Graph, Operand, Operator

from .merge_duplicates import identity

# A layer's own weight is packed once, at load. That is quicker until the copies outgrow the processor's cache.
_MANY_READERS, _MANY_BYTES = 8, 16 << 20


def share_weights(graph: Graph) -> None:
    readers: dict[Hashable, list[Operator]] = defaultdict(list)
    for operator in graph:
        if operator.type == "F.linear" and operator.operands[1].value is not None:
            readers[identity(operator.operands[1])].append(operator)
    for steps in readers.values():
        weight = steps[0].operands[1].value
        if weight is not None and len(steps) >= _MANY_READERS and len(steps) * weight.nbytes >= _MANY_BYTES:
            shared = graph.constant(weight.T)
            for step in steps:
                _multiply(graph, step, shared)


def _multiply(graph: Graph, linear: Operator, weight: Operand) -> None:
    (x, _, *bias), (y,) = linear.operands, linear.outputs
    with graph.deriving(linear):
        rows = graph.add("torch.matmul", graph.add("Tensor.reshape", x, shape=(-1, x.shape[-1])), weight)
        if bias:
            rows = graph.add("torch.add", rows, *bias)
        graph.replace(y, graph.add("Tensor.reshape", rows, shape=y.shape))
