"""A blob that is read more than once gets a Split layer."""

from collections import Counter

from pnnx_py import Graph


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
