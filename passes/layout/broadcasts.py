"""Three inputs can broadcast in seven ways, and each way takes an axis of a Mat, which has four."""

from collections.abc import Sequence

from pnnx_py import Graph, Operand, needs

from .frame import Kind
from .settle import MAT_AXES


def broadcast_kind(operands: Sequence[Operand], rank: int) -> Kind:
    """Tells of an axis which of the operands are repeated along it."""
    shapes = [(1,) * (rank - x.rank) + x.shape for x in operands]
    return lambda axis: tuple([shape[axis] == 1 for shape in shapes])


def limit_broadcasts(graph: Graph) -> None:
    """Expands one input where there are too many ways, which leaves the four that the other two have."""
    for operator in graph:
        if not (operator.schema and isinstance(operator.schema.layout, needs.Elementwise)):
            continue
        shape = operator.outputs[0].shape
        if len(shape) <= MAT_AXES:
            continue
        # Constants come last: expanded, they would grow the file.
        for x in sorted(operator.operands, key=lambda x: x.value is not None):
            kind = broadcast_kind(operator.operands, len(shape))
            if len({kind(axis) for axis, size in enumerate(shape) if size != 1}) > MAT_AXES:
                with graph.deriving(operator):
                    whole = graph.add("Tensor.expand", x, shape=shape)
                    graph.set_inputs(operator, [whole if each is x else each for each in operator.inputs])
