"""A blob that may be in 16 bits is widened before a layer that reads it as fp32."""

from pnnx_py import Graph, Operand


def widen_blobs(graph: Graph) -> None:
    """An exact layer reads whatever blob it gets as fp32, and crashes on a 16-bit one.

    ncnn widens a blob only for an ordinary layer that has no 16-bit code. Squeeze is one, and copies nothing.
    """
    layers = list(graph)
    for split in reversed(layers):
        if split.type == "ncnn.Split" and any(reader.exact for blob in split.outputs for reader in blob.readers):
            split.exact = True
    for layer in layers:
        if layer.exact and any(map(_may_be_narrow, layer.operands)):
            with graph.deriving(layer) as bridges:
                inputs = [graph.add("ncnn.Squeeze", x) if _may_be_narrow(x) else x for x in layer.operands]
                graph.set_inputs(layer, inputs)
            for bridge in bridges:
                bridge.exact = False


def _may_be_narrow(blob: Operand) -> bool:
    """Inputs and stored data start out in fp32."""
    producer = blob.producer
    return bool(producer and producer.inputs and not producer.exact and producer.type != "ncnn.Squeeze")
