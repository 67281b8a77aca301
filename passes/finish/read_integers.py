"""Layers compute on floats, but integer inputs arrive as int32, and Embed wants its ids so."""

from typing import Any

import numpy as np

from pnnx_py import Graph, Operand
from pnnx_py._ncnn.layers.enums import Outside, Sample


def read_integers(graph: Graph) -> None:
    for port in graph.inputs:
        if (blob := port.outputs[0]).dtype.kind in "iu":
            port.exact = True
            with graph.deriving(port):
                graph.replace(blob, graph.add("ncnn.Dequantize", blob, scale_data=np.ones(1)), same_dtype=False)
    for layer in graph:
        if layer.type == "ncnn.Embed":
            with graph.deriving(layer):
                graph.set_inputs(layer, [_as_int32(graph, layer.operands[0], layer.params["input_dim"])])
            layer.exact = False  # it has no 16-bit code to avoid, and its table may be stored in fp16


def _as_int32(graph: Graph, ids: Operand, count: int) -> Any:
    """No layer makes an int32, but GridSample copies one from a table, bit for bit."""
    table = np.arange(count, dtype=np.int32).view(np.float32).reshape(1, 1, count)
    centres = graph.add("ncnn.Power", ids, scale=2 / count, shift=1 / count - 1)
    grid = graph.add("ncnn.Padding", graph.add("ncnn.Reshape", centres, w=-1, h=1, c=1), behind=1)
    picked = graph.add("ncnn.GridSample", table, grid, sample_type=Sample.NEAREST, padding_mode=Outside.BORDER)
    return graph.add("ncnn.Reshape", picked, w=-1)
