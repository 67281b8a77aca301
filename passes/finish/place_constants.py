"""A constant that a layer reads becomes a MemoryData layer."""

from pnnx_py import Graph


def place_constants(graph: Graph) -> None:
    for layer in graph:
        for constant in layer.operands:
            if constant.value is not None and constant.readers:
                with graph.deriving(*constant.readers):
                    graph.replace(constant, graph.add("ncnn.MemoryData", data=constant.value), same_dtype=False)
