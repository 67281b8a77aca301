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
_ROUNDS_INPUT = 4  # MatMulNBits's accuracy level


def mark_quantised_nodes(graph: Graph) -> None:
    if not graph.types.isdisjoint(_DEQUANTISERS | _ON_CODES):
        for node in graph:
            node.quantised = _is_quantised(node)
        finer = [node for node in graph if node.quantised and _is_finer_than_int8(node)]
        for node in finer:
            node.quantised = False
        if finer:
            graph.notes.append(
                f"{len(finer)} product(s) have 8-bit weights but float inputs; only --int8 makes them int8 layers, "
                "which are smaller and faster but also round their inputs"
            )


def _is_finer_than_int8(node: Operator) -> bool:
    """Rounding a product's input is lost in the error of 4-bit weights, but is several times that of 8-bit ones."""
    if node.type == "com.microsoft.MatMulNBits":
        return node.params.get("bits") == 8 and node.params.get("accuracy_level") != _ROUNDS_INPUT
    if node.type not in _PRODUCTS or node.type == "onnx.Conv":
        return False
    factors = [_unmoved(x).producer for x in node.operands[:2] if _is_decoded(x)]
    codes = factors[0].operands[0].value if len(factors) == 1 and factors[0] else None
    return codes is not None and codes.dtype.name in ("int8", "uint8")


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
