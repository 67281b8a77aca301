"""Finding the floats that stand for integers, which 16-bit storage would ruin."""

from pnnx_py import Graph, Operand, Operator, needs

_LIGHT = {
    *("Tensor.reshape", "Tensor.permute", "Tensor.slice", "F.pad"),
    *(f"torch.{name}" for name in ("cat", "flip", "ones", "sum", "cumsum", "prod", "amax", "amin")),
}
_STEPS = {f"torch.{name}" for name in ("floor", "ceil", "trunc", "round", "eq", "ge", "gt")}


def mark_exact(graph: Graph) -> None:
    """Integers also travel as floats: in arithmetic on counts and masks, and from an input to where it is rounded."""
    operators = list(graph)
    counted: set[Operand] = set()  # floats that are computed from integers and booleans alone
    raw = {port.outputs[0] for port in graph.inputs}  # what no heavy layer has had a hand in
    for operator in filter(_is_light, operators):
        live = [x for x in operator.operands if x.value is None]
        if all(x.dtype.kind != "f" or x in counted for x in live):
            operator.exact = True
            counted.update(operator.outputs)
        if all(x.dtype.kind != "f" or x in counted or x in raw for x in live):
            raw.update(operator.outputs)
    rounded: set[Operand] = set()
    for operator in reversed(operators):
        if raw.intersection(operator.outputs) and (_is_step(operator) or rounded.intersection(operator.outputs)):
            operator.exact = True
            rounded.update(operator.operands)


def _is_light(operator: Operator) -> bool:
    layout = operator.schema and operator.schema.layout
    is_outer_product = operator.type == "torch.matmul" and operator.operands[0].shape[-1] == 1
    return isinstance(layout, needs.Elementwise) or operator.type in _LIGHT or is_outer_product


def _is_step(operator: Operator) -> bool:
    return operator.type in _STEPS or (operator.type == "Tensor.to" and operator.outputs[0].dtype.kind != "f")
