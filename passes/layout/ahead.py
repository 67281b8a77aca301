"""Looking ahead, for an operator that can write its result in either of two orders."""

from pnnx_py import Operand, needs

from .view import View

_STEPS = 16


def suits_next_reader(view: View, x: Operand) -> bool:
    """Whether the nearest reader that insists on an order would get it, with no move, if `x` lay like this."""
    pending = [(view, x)]
    for _, (seen, operand) in zip(range(_STEPS), pending):
        for reader in operand.readers:
            if reader.type == "Tensor.permute":
                pending.append((seen.permuted(reader.params["dims"]), reader.outputs[0]))
            elif reader.type == "Tensor.reshape" and (reshaped := seen.reshaped(reader.outputs[0].shape)):
                pending.append((reshaped, reader.outputs[0]))
            elif not (reader.schema and isinstance(reader.schema.layout, needs.Elementwise)):
                return len(seen.runs()) <= 1
            elif reader.outputs[0].shape == operand.shape:
                pending.append((seen, reader.outputs[0]))
    return False
