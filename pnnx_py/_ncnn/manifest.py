"""The manifest: how a model's tensors travel in Mats."""

from typing import Any

from .._ir.dims import Shape
from .._ir.graph import Graph, Operand, Operator
from .writer import blob_names

FORMAT = 1


def manifest_of(graph: Graph) -> dict[str, Any]:
    blobs = blob_names(graph)

    def describe(port: Operator, blob: Operand, dtype: str) -> dict[str, Any]:
        return {
            "name": port.params["name"],
            "blob": blobs[blob],
            "dtype": dtype,
            "shape": _shape(port.params["tensor_shape"]),
            "mat_axes": [list(group) for group in port.params["mat_axes"]],
            "batch_axis": None,
        }

    return {
        "format": FORMAT,
        "inputs": [
            describe(port, port.outputs[0], "int32" if port.outputs[0].dtype.kind in "iu" else "float32")
            for port in graph.inputs
        ],
        "outputs": [describe(port, port.operands[0], "float32") for port in graph.outputs],
        "assumes": [str(assumption) for assumption in graph.sizes.assumptions],
    }


def _shape(shape: Shape) -> list[int | str]:
    return [dim if isinstance(dim, int) else str(dim) for dim in shape]
