"""The last check on constants, for those that a lowering rule or a user's pass has put into a layer."""

import math

from pnnx_py import Graph, Operator
from pnnx_py._ir.precision import FP16_MAX

# Those that enter arithmetic. A bound or a padding value that turns infinite does no harm.
_SCALARS = {"ncnn.BinaryOp": ["b"], "ncnn.Power": ["scale", "shift"]}


def pin_out_of_range(graph: Graph) -> None:
    """A layer with a number that fp16 cannot hold stays in fp32, and so do the readers of such a table."""
    for layer in graph:
        if any(FP16_MAX < abs(layer.params[name] or 0) < math.inf for name in _SCALARS.get(layer.type, ())):
            layer.exact = True
        if layer.type == "ncnn.MemoryData" and max(layer.peaks, default=0) > FP16_MAX:
            layer.exact = True
            _pin_readers(layer)


def _pin_readers(layer: Operator) -> None:
    for reader in (reader for blob in layer.outputs for reader in blob.readers if reader.schema):
        reader.exact = True
        if reader.type == "ncnn.Split":
            _pin_readers(reader)
