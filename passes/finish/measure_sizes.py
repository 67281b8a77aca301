"""A size that comes from a value gets a ruler: a blob of that length, from which shape expressions read it.

What has been assumed of such sizes is checked here too. ncnn has no assertions, but a layer whose result would be
empty fails, and `extract` then gives -100.
"""

from typing import Any

import numpy as np

from pnnx_py import Declined, Graph, Operand, Operator, SizeExpression, Sym, UnsupportedError
from pnnx_py._errors import Refusal
from pnnx_py._ncnn.layers.enums import Activation, Binary, Resize, Unary
from pnnx_py._ncnn.layers.movement import UNSET
from pnnx_py._sizes.assumptions import Assumption
from pnnx_py._sizes.constraints import at_least
from pnnx_py._sizes.dims import may_be_empty

from ..optimize.merge_duplicates import merge_duplicates

_BASE = 64  # Crop reads int32, and Quantize writes one byte of it, up to 127
_WIDTH, _HEIGHT, _BYTES = 12, 16, 24  # where Crop finds the sizes, behind three offsets


def measure_sizes(graph: Graph) -> None:
    if not graph.measures:
        return
    merge_duplicates(graph)  # lowering has spelled out the same sizes and constants many times
    for size in {size: None for layer in graph for blob in layer.outputs for size in blob.shape if may_be_empty(size)}:
        at_least(size, 1, "the size of a blob")
    ports = {port.params["defines"]: port for port in graph.measures}
    claims = graph.checks
    gates = []
    for name, port in ports.items():
        with graph.deriving(port, exact=True):
            (blob,) = port.operands
            ruler = _ruler(graph, blob, graph.sizes.symbols[name]) if blob.shape == (1,) else blob
            graph.set_inputs(port, [ruler])
            for claim in (claim for claim in claims if _last_size(claim, ports) == name):
                gates.append(_gate(graph, claim, ports))
                graph.set_inputs(port, [_behind(graph, gates[-1], port.operands[0])])
    # An equation may have left no use for a ruler, and no layer that would have waited for its check.
    for port in [*graph.outputs, *graph.counts]:
        for gate in gates:
            with graph.deriving(port, exact=True):
                graph.set_inputs(port, [_behind(graph, gate, port.operands[0])])


def _last_size(claim: Assumption, ports: dict[str, Operator]) -> str:
    return [name for name in ports if name in map(str, claim.symbols)][-1]


def _ruler(graph: Graph, value: Operand, symbol: Any) -> Any:
    """One element longer than the size, which may be 0. Its digits become the sides of small blobs, two to each."""
    size, pairs = symbol.dim, 1 if symbol.natural[1] < _BASE**2 else 2
    scales = np.float32(_BASE) ** -np.arange(2 * pairs + 1, dtype=np.float32)
    capped = graph.add("ncnn.Clip", value, min=0, max=_BASE ** (2 * pairs))
    quotients = graph.add(
        "ncnn.UnaryOp", graph.add("ncnn.BinaryOp", scales, capped, op_type=Binary.MUL), op_type=Unary.FLOOR
    )
    square = graph.add("ncnn.Tile", np.ones((1, 1)), repeats=[_BASE + 1] * 2)
    blocks, text = [], "1"
    for pair in range(pairs):
        sides = [size // _BASE**n % _BASE + 1 for n in (2 * pair + 1, 2 * pair)]
        box = graph.add("ncnn.Quantize", _digits(graph, quotients, 2 * pair), scale_data=np.ones(1))
        blocks.append(graph.add("ncnn.Crop", square, box, woffset=UNSET, found=sides))
        unit = _BASE ** (2 * pair)
        text = f"+({text},+(*({unit},-({pair + 1}w,1)),*({unit * _BASE},-({pair + 1}h,1))))"
    return _ones(graph, size + 1, text, blocks)


def _digits(graph: Graph, quotients: Any, first: int) -> Any:
    """Two digits, each plus 1, as Crop's bytes. They are 0 for a value with too many digits, and Crop then fails."""
    weight, bias = np.zeros((_BYTES, quotients.shape[0])), np.zeros(_BYTES)
    for byte, n in ((_WIDTH, first), (_HEIGHT, first + 1)):
        weight[byte, n : n + 2], bias[byte] = (1, -_BASE), 1
        weight[byte, -1] -= 1
    data = {"weight_data": weight, "bias_data": bias}
    return graph.add("ncnn.InnerProduct", quotients, num_output=_BYTES, activation_type=Activation.RELU, **data)


def _ones(graph: Graph, size: Any, text: str, donors: list[Operand]) -> Any:
    row: Any = graph.add("ncnn.Interp", np.ones((1, 1, 1)), *donors, resize_type=Resize.NEAREST, size_expr=[size, 1])
    row.producer.params["size_expr"] = SizeExpression.spelled([size, 1], f"{text},1")
    return graph.add("ncnn.Reshape", row, w=-1)


def _gate(graph: Graph, claim: Assumption, ports: dict[str, Operator]) -> Any:
    """A single 1, which cannot be computed unless the claim holds."""
    donors = [ports[s.text].operands[0] if s.text in ports else _input_with(graph, s.dim) for s in claim.symbols]
    donors = list(dict.fromkeys(donors))
    try:
        gap = SizeExpression([claim.left - claim.right], [(1, 1, 1), *(donor.shape for donor in donors)]).text
    except Declined as reason:
        why = f"it needs {claim}, which no shape expression can check: {reason}"
        raise UnsupportedError([Refusal(*ports[_last_size(claim, ports)].origin, (why,))]) from None
    slack = f"-(1,abs({gap}))" if claim.relation == "==" else f"+(1,min({gap},0))"
    return _ones(graph, 1, f"max({slack},0)", donors)


def _input_with(graph: Graph, size: Sym) -> Operand:
    blobs = [port.outputs[0] for port in graph.inputs]
    sized = [(blob, dim) for blob in blobs for dim in blob.shape if isinstance(dim, Sym)]
    return min((pair for pair in sized if size.symbols[0] in pair[1].symbols), key=lambda pair: len(str(pair[1])))[0]


def _behind(graph: Graph, gate: Operand, blob: Operand) -> Any:
    return graph.add("ncnn.BinaryOp", blob, gate, op_type=Binary.MUL)
