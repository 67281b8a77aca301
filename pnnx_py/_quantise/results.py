"""The blobs on which the harm of quantisation is measured."""

from .._ir.graph import INPUT, Graph, Operand
from .._ncnn.decoding import users_ports

_SEEN_THROUGH = {
    f"ncnn.{name}" for name in ("Concat", "ExpandDims", "Flatten", "Permute", "Reshape", "Softmax", "Squeeze")
}


def results_of(graph: Graph) -> list[Operand]:
    """The outputs, or what they are made from.

    The parts of a concatenation count apart, or a detector's boxes would drown its scores. Probabilities and integers,
    such as a class or the order of a top-k list, jump on near-ties, so the scores that they come from stand for them.
    """
    found, pending = dict[Operand, bool](), [port.operands[0] for port in users_ports(graph.outputs)]
    while pending:
        if (blob := pending.pop()) not in found and (layer := blob.producer) and layer.type != INPUT:
            found[blob] = layer.type not in _SEEN_THROUGH and (not layer.exact or layer.type == "ncnn.Embed")
            pending += [] if found[blob] else layer.operands
    return [blob for blob, is_result in found.items() if is_result]
