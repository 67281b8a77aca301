"""A plug-in for an application that has its own StarRelu layer: a core operator, a layer, rules and a pass."""

from pathlib import Path

import numpy as np

import pnnx_py


def like_input(x, **_):
    return pnnx_py.Descriptor(x.dtype, x.shape)


@pnnx_py.define_operator("F.star_relu", like_input, layout=pnnx_py.needs.Elementwise())
def star_relu(input, *, scale=1.0, bias=0.0):
    return scale * np.maximum(input, 0) ** 2 + bias


pnnx_py.define_custom_layer("StarRelu", lambda x, **_: x, {"scale": (0, 1.0), "bias": (1, 0.0)})


def count_star_relus(graph):
    if count := sum(operator.type == "F.star_relu" for operator in graph):
        graph.notes.append(f"{count} StarRelu operator(s)")


def register(pipeline):
    pipeline.add_patterns(Path(__file__).parent)
    pipeline.insert(count_star_relus, after="raise")
