"""The usage example that is written beside a converted model."""

from typing import Any

from .._ir.graph import Graph, Operand
from .._sizes.dims import substitute

_TEMPLATE = '''\
"""Runs the converted model on ncnn. Needs only ncnn and numpy."""

from pathlib import Path

import ncnn
import numpy as np

HERE = Path(__file__).resolve().parent


def load():
    net = ncnn.Net()
    if net.load_param(str(HERE / {param!r})) or net.load_model(str(HERE / {bin!r})):
        raise RuntimeError("ncnn cannot load the model")
    return net


def feed(extractor, blob, array, dtype):
    # A Mat borrows the array's memory and ignores its strides and type, so it gets a plain copy.
    array = np.ascontiguousarray(array, dtype)
    extractor.input(blob, ncnn.Mat(array).clone())


def extract(extractor, blob):
    status, mat = extractor.extract(blob)
    if status:
        raise RuntimeError(f"ncnn cannot compute {{blob}}")
    return np.array(mat)


def run(net, {arguments}):
    """Takes and gives arrays in the shapes of the Mats."""
    with net.create_extractor() as extractor:
{feeds}
        return [
{extracts}
        ]


if __name__ == "__main__":
    random = np.random.default_rng(0)
    for output in run(load(), {samples}):
        print(output.shape, output.ravel()[:8])
'''


def usage_script(graph: Graph, manifest: dict[str, Any], param: str, bin: str) -> str:
    """Names from the model appear only as Python literals."""
    feeds, samples, extracts = [], [], []
    for n, (port, entry) in enumerate(zip(graph.inputs, manifest["inputs"])):
        blob = port.outputs[0]
        feeds.append(f"feed(extractor, {entry['blob']!r}, in{n}, np.{entry['dtype']})  # {_about(entry, blob)}")
        shape = substitute(blob.shape, manifest["sample_sizes"][0])
        samples.append(f"random.random({shape})" if blob.dtype.kind == "f" else f"np.ones({shape})")
    for port, entry in zip(graph.outputs, manifest["outputs"]):
        extracts.append(f"extract(extractor, {entry['blob']!r}),  # {_about(entry, port.operands[0])}")
    return _TEMPLATE.format(
        param=param,
        bin=bin,
        arguments=", ".join(f"in{n}" for n in range(len(feeds))),
        feeds="\n".join(" " * 8 + line for line in feeds),
        extracts="\n".join(" " * 12 + line for line in extracts),
        samples=", ".join(samples),
    )


def _about(entry: dict[str, Any], blob: Operand) -> str:
    return f"{entry['name']!r}, as [{', '.join(map(str, blob.shape))}]"
