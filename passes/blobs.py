"""The last steps, which wire the layers up as ncnn demands."""

import contextlib
import itertools
from collections import Counter

from pnnx_py import Declined, Graph, Operand, Operator, SizeExpression, Sym


def bind_sizes(graph: Graph) -> None:
    """Writes open sizes as shape expressions. A layer whose input does not tell them also reads the model's inputs."""
    inputs = [port.outputs[0] for port in graph.inputs]
    for layer in graph:
        lists = {name: value for name, value in layer.params.items() if name.endswith("_expr") and value}
        symbols = {
            symbol.dim for dims in lists.values() for dim in dims if isinstance(dim, Sym) for symbol in dim.symbols
        }
        donors = list(dict.fromkeys(x for symbol in sorted(symbols, key=str) for x in [_holder(symbol, inputs)] if x))
        for extra in ([], donors) if symbols else ():
            with contextlib.suppress(Declined):  # the check before writing reports what stays unbound
                blobs = [*layer.operands, *extra]
                layer.params |= {name: SizeExpression(dims, [x.shape for x in blobs]) for name, dims in lists.items()}
                graph.set_inputs(layer, _mentioned(layer, blobs))
                break


def _holder(symbol: Sym, inputs: list[Operand]) -> Operand | None:
    return next((x for x in inputs if symbol in x.shape), None)


def _mentioned(layer: Operator, blobs: list[Operand]) -> list[Operand]:
    """ncnn counts a layer's inputs by the highest that its expressions mention."""
    texts = [value.text for value in layer.params.values() if isinstance(value, SizeExpression)]
    used = [
        n for n, axis in itertools.product(range(len(blobs)), "whdc") if any(f"{n}{axis}" in text for text in texts)
    ]
    return blobs[: max(len(layer.inputs), max(used, default=0) + 1)]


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
