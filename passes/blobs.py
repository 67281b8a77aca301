"""The last steps, which wire the layers up as ncnn demands."""

from collections import Counter

from pnnx_py import Graph


def place_constants(graph: Graph) -> None:
    for layer in graph:
        for constant in layer.operands:
            if constant.value is not None and constant.readers:
                with graph.deriving(*constant.readers):
                    graph.replace(constant, graph.add("ncnn.MemoryData", data=constant.value), same_dtype=False)


def split_blobs(graph: Graph) -> None:
    """A blob has one reader, and one name: an input that is also an output needs a second blob."""
    for producer in graph:
        for blob in producer.outputs:
            reads = Counter({reader: reader.inputs.count(blob) for reader in blob.readers})
            if reads.total() > 1 or (not producer.schema and any(not reader.outputs for reader in reads)):
                with graph.deriving(producer):
                    copies = iter(graph.add("ncnn.Split", blob, copies=reads.total()))
                    for reader in reads:
                        graph.set_inputs(reader, [next(copies) if x is blob else x for x in reader.inputs])
