"""Finding the nodes whose weights a model holds in 8 bits or fewer. Only their layers may become int8 unasked."""

from ..._ir.graph import Graph, Operand, Operator


def _types(domain: str, names: str) -> frozenset[str]:
    return frozenset(f"{domain}.{name}" for name in names.split())


_DEQUANTISERS = frozenset(("onnx.DequantizeLinear", "com.microsoft.DequantizeLinear"))
_MOVES = _types("onnx", "Cast Flatten Identity Reshape Squeeze Transpose Unsqueeze")
_PRODUCTS = _types("onnx", "Conv Einsum Gemm MatMul") | _types("com.microsoft", "FusedMatMul")
_ON_CODES = _types("onnx", "ConvInteger MatMulInteger QLinearConv QLinearMatMul") | _types(
    "com.microsoft",
    "DynamicQuantizeMatMul GatherBlockQuantized MatMulBnb4 MatMulIntegerToFloat MatMulNBits QAttention "
    "QEmbedLayerNormalization QGemm",
)


def mark_quantised_nodes(graph: Graph) -> None:
    if not graph.types.isdisjoint(_DEQUANTISERS | _ON_CODES):
        for node in graph:
            node.quantised = _is_quantised(node)


def _is_quantised(node: Operator) -> bool:
    if node.type == "onnx.Gather":
        is_decoded_after = all(reader.type in _DEQUANTISERS for reader in node.outputs[0].readers)
        return _is_decoded(node.operands[0]) or (is_decoded_after and _fits_a_byte(node.operands[0]))
    if node.type in _PRODUCTS:
        others = [_unmoved(x) for x in node.operands[:2] if not _is_decoded(x)]
        return len(others) < 2 and not any(x.value is not None or _type_of(x) in _DEQUANTISERS for x in others)
    return node.type in _ON_CODES


def _is_decoded(x: Operand) -> bool:
    """Whether it is dequantised from codes of 8 bits or fewer. Where they are computed, their zero point tells."""
    node = _unmoved(x).producer
    return node is not None and node.type in _DEQUANTISERS and all(map(_fits_a_byte, filter(None, node.inputs[::2])))


def _fits_a_byte(codes: Operand) -> bool:
    return codes.value is None or codes.value.itemsize == 1


def _unmoved(x: Operand) -> Operand:
    while x.producer and x.producer.type in _MOVES:
        x = x.producer.operands[0]
    return x


def _type_of(x: Operand) -> str | None:
    return x.producer.type if x.producer else None
