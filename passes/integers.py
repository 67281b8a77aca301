"""Layers compute on floats, but integer inputs arrive as int32, and Embed wants its ids so."""

from typing import Any

import numpy as np

from pnnx_py import Graph, Operand, Operator


def read_integers(graph: Graph) -> None:
    ports = [port for port in graph.inputs if port.outputs[0].dtype.kind in "iu"]
    floats: dict[Operand, Operator] = {}
    for port in ports:
        port.exact = True
        with graph.deriving(port):
            converted = graph.add("ncnn.Dequantize", port.outputs[0], scale_data=np.ones(1))
            graph.replace(port.outputs[0], converted, same_dtype=False)
        floats[converted] = port
    for layer in graph:
        if layer.type == "ncnn.Embed":
            with graph.deriving(layer):
                graph.set_inputs(layer, [_ids_for(graph, layer, floats)])
            layer.exact = False  # it has no 16-bit code to avoid, and its table may be stored in fp16


def _ids_for(graph: Graph, embed: Operator, floats: dict[Operand, Operator]) -> Any:
    source = ids = embed.operands[0]
    while source.producer and source.producer.type == "ncnn.Reshape":
        source = source.producer.operands[0]
    if source not in floats:
        return _as_int32(graph, ids, embed.params["input_dim"])
    port = floats[source]
    if (note := f"{port.params['name']!r} holds token ids, so a negative one reads row 0") not in graph.notes:
        graph.notes.append(note)
    return port.outputs[0] if source.rank == 1 else graph.add("ncnn.Reshape", port.outputs[0], w=-1)


def _as_int32(graph: Graph, ids: Operand, count: int) -> Any:
    """No layer makes an int32, but GridSample copies one from a table, bit for bit."""
    table = np.arange(count, dtype=np.int32).view(np.float32).reshape(1, 1, count)
    centres = graph.add("ncnn.Power", ids, scale=2 / count, shift=1 / count - 1)
    grid = graph.add("ncnn.Padding", graph.add("ncnn.Reshape", centres, w=-1, h=1, c=1), behind=1)
    return graph.add("ncnn.Reshape", graph.add("ncnn.GridSample", table, grid, sample_type=2, padding_mode=2), w=-1)
