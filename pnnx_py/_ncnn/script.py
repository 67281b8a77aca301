"""The usage example that is written beside a converted model."""

from typing import Any

from .._ir.dims import product, substitute
from .._ir.graph import Graph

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
    extractor = net.create_extractor()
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
    sizes, feeds, samples = graph.sizes.sample(64), [], []
    for n, (port, entry) in enumerate(zip(graph.inputs, manifest["inputs"])):
        feeds.append(f"    feed(extractor, {entry['blob']!r}, in{n}, np.{entry['dtype']})  # {_about(entry)}")
        shape = substitute(port.outputs[0].shape, sizes)
        samples.append(f"random.random({shape})" if port.outputs[0].dtype.kind == "f" else f"np.ones({shape})")
    extracts = [f"        extract(extractor, {entry['blob']!r}),  # {_about(entry)}" for entry in manifest["outputs"]]
    return _TEMPLATE.format(
        param=param,
        bin=bin,
        arguments=", ".join(f"in{n}" for n in range(len(feeds))),
        feeds="\n".join(feeds),
        extracts="\n".join(extracts),
        samples=", ".join(samples),
    )


def mat_shape(entry: dict[str, Any]) -> str:
    """The shape of a manifest entry's Mat, such as `[3, h, w]`."""
    groups = [[entry["shape"][axis] for axis in group] for group in entry["mat_axes"]] or [[]]
    dims = [product(g) if all(isinstance(dim, int) for dim in g) else "*".join(map(str, g)) for g in groups]
    return f"[{', '.join(map(str, dims))}]"


def _about(entry: dict[str, Any]) -> str:
    return f"{entry['name']!r}, as {mat_shape(entry)}"
