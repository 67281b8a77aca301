"""Asking for int8 where it gains."""

from .._ir.graph import Graph
from .wishes import Wishes, is_named

_WEIGHTS = {"ncnn.Gemm": ("A_data", "B_data"), "ncnn.InnerProduct": ("weight_data",), "ncnn.Embed": ("weight",)}
_LEAST_WEIGHTS = 1 << 14


def quantise(graph: Graph, wishes: Wishes) -> None:
    for layer in graph:
        size = sum(getattr(layer.params[name], "size", 0) for name in _WEIGHTS.get(layer.type, ()))
        free = layer.type == "ncnn.Embed" or not layer.exact
        wanted = size >= _LEAST_WEIGHTS or is_named(layer, wishes.force_int8)
        if size and free and wanted and not is_named(layer, wishes.keep_float):
            layer.params["int8"] = True
