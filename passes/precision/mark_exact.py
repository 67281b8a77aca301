"""Finding the floats that stand for integers, which 16-bit storage would ruin."""

from pnnx_py import Graph, Operand
from pnnx_py._analysis.sensitivity import is_light


def mark_exact(graph: Graph) -> None:
    """Arithmetic on integers and booleans alone stays in fp32, also where they travel as floats."""
    counted: set[Operand] = set()
    for operator in graph:
        live = [x for x in operator.operands if x.value is None]
        if operator.schema and all(x.dtype.kind != "f" or x in counted for x in live) and is_light(operator):
            operator.exact = True
            counted.update(operator.outputs)
