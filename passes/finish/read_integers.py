"""Layers compute on floats, but integer inputs arrive as int32, and Embed wants its ids so."""

from typing import Any

import numpy as np

from pnnx_py import Graph, Operand, SizeExpression, Sym
from pnnx_py._ncnn.layers.enums import Outside, Sample
from pnnx_py._ncnn.manifest import mat_dtype


def read_integers(graph: Graph) -> None:
    for port in graph.inputs:
        if mat_dtype(blob := port.outputs[0]) == "int32":
            port.exact = True
            with graph.deriving(port):
                graph.replace(blob, _as_floats(graph, blob), same_dtype=False)
    for layer in graph:
        if layer.type == "ncnn.Embed":
            with graph.deriving(layer):
                graph.set_inputs(layer, [_as_int32(graph, layer.operands[0], layer.params["input_dim"])])
            layer.exact = False  # it has no 16-bit code to avoid, and its table may be stored in fp16


def _as_floats(graph: Graph, blob: Operand) -> Any:
    floats: Any = graph.add("ncnn.Dequantize", blob, scale_data=np.ones(1))
    if not graph.target.lacks(floats.producer):
        return floats
    # Older releases take at most three axes.
    row: Any = graph.add("ncnn.Dequantize", graph.add("ncnn.Reshape", blob, w=-1), scale_data=np.ones(1))
    if not any(isinstance(size, Sym) for size in blob.shape):
        return graph.add("ncnn.Reshape", row, **dict(zip("cdhw", blob.shape)))
    floats = graph.add("ncnn.Reshape", row, blob, shape_expr=blob.shape[::-1])
    floats.producer.params["shape_expr"] = SizeExpression(blob.shape[::-1], [row.shape, blob.shape])
    return floats


def _as_int32(graph: Graph, ids: Operand, count: int) -> Any:
    """No layer makes an int32, but GridSample copies one from a table, bit for bit."""
    table = np.arange(count, dtype=np.int32).view(np.float32).reshape(1, 1, count)
    centres = graph.add("ncnn.Power", ids, scale=2 / count, shift=1 / count - 1)
    grid = graph.add("ncnn.Padding", graph.add("ncnn.Reshape", centres, w=-1, h=1, c=1), behind=1)
    picked = graph.add("ncnn.GridSample", table, grid, sample_type=Sample.NEAREST, padding_mode=Outside.BORDER)
    return graph.add("ncnn.Reshape", picked, w=-1)
