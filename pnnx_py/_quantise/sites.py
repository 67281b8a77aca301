"""The layers that have an int8 form, each seen as a matrix of weights that meets the channels of its input."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._ir.graph import Graph, Operator
from .._ir.schema import Array
from .._ir.storage import extremes
from .._ncnn.layers.enums import Activation

_SIDES = ("pad_top", "pad_bottom", "pad_left", "pad_right")
_CONVOLUTIONS = ("ncnn.Convolution", "ncnn.ConvolutionDepthWise")


@dataclass(frozen=True, eq=False)
class Site:
    layer: Operator
    weights: Array


class Table(Site):
    """An Embed. Its weights are [rows, width]."""


@dataclass(frozen=True, eq=False)
class Product(Site):
    """A Gemm or an InnerProduct. Its weights are [outputs, channels]."""

    channels_first: bool

    def by_channel(self, x: Array) -> Array:
        channels = self.weights.shape[1]
        return x.reshape(channels, -1) if self.channels_first else x.reshape(-1, channels).T


class Convolution(Site):
    """Its weights are [groups, outputs of a group, channels of a group, taps]."""

    @property
    def is_padded(self) -> bool:
        return any(self.layer.params[side] for side in _SIDES)

    @property
    def can_shift(self) -> bool:
        """Padding that depends on an open size is left to the layer, which pads with the code 0."""
        return bool(self.layer.params["pad_top"] >= 0)

    @property
    def shifts_freely(self) -> bool:
        """Whether the layer before it can add the zero point to its bias, as `patterns/int8/chain.pnnxir` does."""
        x = self.layer.operands[0]
        if len(x.readers) > 1 or not x.producer or x.producer.type not in _CONVOLUTIONS:
            return False
        return x.producer.params["activation_type"] in (Activation.NONE, Activation.RELU, Activation.CLIP)

    def patches(self, x: Array, count: int, random: np.random.Generator) -> Array:
        """What the kernel sees at up to `count` places, as [groups, channels of a group times taps, places]."""
        params = self.layer.params
        steps = params["dilation_h"], params["dilation_w"]
        reach = [step * (params[size] - 1) for step, size in zip(steps, ("kernel_h", "kernel_w"))]
        if self.is_padded:
            x = np.pad(x, [(0, 0), *((n // 2, n - n // 2) for n in reach)], constant_values=params["pad_value"])
        windows = np.lib.stride_tricks.sliding_window_view(x, (reach[0] + 1, reach[1] + 1), axis=(1, 2))
        height, width = windows.shape[1:3]
        rows, columns = np.divmod(random.choice(height * width, min(count, height * width), replace=False), width)
        seen: Array = windows[:, rows, columns, :: steps[0], :: steps[1]]
        return np.moveaxis(seen, 1, -1).reshape(len(self.weights), -1, len(rows))


def sites_of(graph: Graph) -> list[Site]:
    """What must be exact is left out. An Embed is marked so only for its ids."""
    layers = (layer for layer in graph if len(layer.inputs) == 1 and (not layer.exact or layer.type == "ncnn.Embed"))
    sites = (_site(layer, **layer.params) for layer in layers if layer.schema)
    return [site for site in sites if site and np.isfinite(extremes(site.weights)).all()]


def _site(layer: Operator, /, **p: Any) -> Site | None:
    if layer.type == "ncnn.Embed" and p["weight"] is not None:
        return Table(layer, p["weight"])
    if layer.type == "ncnn.InnerProduct":
        return Product(layer, p["weight_data"].reshape(p["num_output"], -1), channels_first=False)
    if layer.type == "ncnn.Gemm" and p["B_data"] is not None:
        return Product(layer, p["B_data"] if p["transB"] else p["B_data"].T, channels_first=bool(p["transA"]))
    if layer.type == "ncnn.Gemm" and p["A_data"] is not None:
        return Product(layer, p["A_data"].T if p["transA"] else p["A_data"], channels_first=not p["transB"])
    if layer.type in _CONVOLUTIONS and p["weight_data"] is not None:
        groups, taps = p.get("group", 1), p["kernel_h"] * p["kernel_w"]
        return Convolution(layer, p["weight_data"].reshape(groups, p["num_output"] // groups, -1, taps))
    return None
