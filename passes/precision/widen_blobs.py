"""A blob that may be in 16 bits is widened before a layer that reads it as fp32."""

from pnnx_py import Graph, Operand, Operator
from pnnx_py._ir.precision import Precision


def widen_blobs(graph: Graph) -> None:
    """Blobs are widened for the layers in fp32, which would crash on 16 bits.

    ncnn widens a blob only for an ordinary layer that has no 16-bit code. Squeeze is one, and copies nothing.
    """
    layers = [layer for layer in graph if layer.schema]
    if graph.target.fp32:
        for layer in layers:
            layer.precision |= Precision.FP32_BLOBS
        return
    for layer in layers:
        if layer.type == "ncnn.Split":
            _pass_on_width(layer)
        elif _is_wide(layer) and any(map(_may_be_narrow, layer.operands)):
            with graph.deriving(layer) as bridges:
                inputs = [graph.add("ncnn.Squeeze", x) if _may_be_narrow(x) else x for x in layer.operands]
                graph.set_inputs(layer, inputs)
            for bridge in bridges:
                bridge.precision = Precision.ANY


def _pass_on_width(split: Operator) -> None:
    """A narrow blob stays narrow for the readers that are content with it."""
    if _may_be_narrow(split.operands[0]):
        split.precision = Precision.ANY
    elif any(_is_wide(reader) for blob in split.outputs for reader in blob.readers):
        split.precision |= Precision.FP32_BLOBS


def _is_wide(layer: Operator) -> bool:
    return Precision.FP32_STORAGE in layer.precision


def _may_be_narrow(blob: Operand) -> bool:
    """Inputs and stored data start out in fp32."""
    producer = blob.producer
    return bool(producer and producer.inputs and not _is_wide(producer) and producer.type != "ncnn.Squeeze")
