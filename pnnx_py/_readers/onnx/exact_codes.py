"""Finding where a quantised model's rounding must be kept. Elsewhere the rules of `raise/quantised` drop it."""

import re

from ..._ir.graph import Graph, Operator
from ..._ir.precision import Precision

_GIVES_CODES = re.compile(r"\.((Dynamic)?QuantizeLinear|QLinear\w+|ConvInteger|MatMulInteger|QGemm)$")
_HANDS_CODES_ON = re.compile(
    r"onnx\.(Add|Cast|Clip|Concat|DepthToSpace|Expand|Flatten|Gather\w*|Identity|Max|MaxPool|Min|Pad|Relu|Reshape"
    r"|Resize|Slice|SpaceToDepth|Split|Squeeze|Sub|Tile|TopK|Transpose|Unsqueeze|Where)$"
)
_HAS_WEIGHTS = re.compile(r"Conv|MatMul|Gemm|Attention|Einsum|LSTM|GRU|RNN|\.(If|Loop|Scan)$|^(?!onnx|com\.m|pnnx)")


def mark_exact_codes(graph: Graph) -> None:
    """Codes that are outputs are exact, and so is all that leads to them."""
    if not any(map(_GIVES_CODES.search, graph.types)):
        return
    # Without layers that integers would speed up, rounding is the model's work and not its price.
    everywhere = not any(map(_HAS_WEIGHTS.search, graph.types))
    returned: set[Operator | None] = {port.operands[0].producer for port in graph.outputs}
    exact: set[Operator | None] = set()
    for operator in reversed(list(graph)):
        sources = [x.producer for x in operator.operands]
        if operator in exact or (_gives_codes(operator) and (everywhere or operator in returned)):
            operator.precision |= Precision.FP32 | Precision.NO_WINOGRAD
            operator.quantised = False
            exact.update(sources)
        elif operator in returned and _HANDS_CODES_ON.match(operator.type):
            returned.update(sources)


def _gives_codes(operator: Operator) -> bool:
    gives_floats = operator.type == "com.microsoft.QGemm" and not any(operator.inputs[7:8])  # it has no output scale
    return bool(_GIVES_CODES.search(operator.type)) and not gives_floats
