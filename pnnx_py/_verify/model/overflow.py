"""Finding the layers whose activations fp16 cannot hold, by running the files in fp32."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..._ir.precision import FP16_MAX, WINOGRAD_GAIN, Precision
from ..._ncnn.feature_mask import Without
from ..runtimes import EXACT
from .mats import to_mat
from .network import Layer, Network
from .samples import Sample
from .summaries import peak_and_longest_row

_SQUARING = ("GroupNorm", "InstanceNorm", "LayerNorm", "LRN", "RMSNorm")
_KERNEL_W, _KERNEL_H, _STRIDE_W = "1", "11", "3"


class Overflow(NamedTuple):
    size: float  # the largest number that the layer meets
    cure: Precision


class _Extent(NamedTuple):
    peak: float
    longest_row: float


def overflowing(network: Network, samples: Iterable[Sample], limit: float = FP16_MAX) -> dict[Layer, Overflow]:
    """The layers that may run in 16 bits and meet a number past `limit`, in order."""
    exposed = [layer for layer in network.layers if not layer.pinned and layer.type not in ("Input", "Squeeze")]
    extents, found = _extents(network, samples) if exposed else {}, {}
    for layer in exposed if extents else ():
        inputs, outputs = ([extents[blob] for blob in blobs] for blobs in (layer.inputs, layer.outputs))
        if (size := max(_inside(layer, inputs), *(extent.peak for extent in inputs + outputs))) > limit:
            found[layer] = Overflow(size, Precision.FP32)
        elif _may_use_winograd(layer) and (size := inputs[0].peak * WINOGRAD_GAIN) > limit:
            found[layer] = Overflow(size, Precision.NO_WINOGRAD)
    return found


def _extents(network: Network, samples: Iterable[Sample]) -> Mapping[str, _Extent]:
    """The most that each blob reaches on any sample."""
    plain, most = dataclasses.replace(network, options=EXACT), dict[str, _Extent]()
    for sample in samples:
        fed = {entry["blob"]: to_mat(entry, sample.feeds[entry["name"]]) for entry in network.manifest["inputs"]}
        seen = {blob: peak_and_longest_row(mat) for blob, mat in fed.items()}
        seen |= {mat.blob: list(mat.value) for mat in plain.stream(sample.feeds, network.makers, peak_and_longest_row)}
        most |= {blob: _Extent(*np.maximum(extent, most.get(blob, 0)).tolist()) for blob, extent in seen.items()}
    return defaultdict(lambda: _Extent(0, 0), most) if most else {}


def _inside(layer: Layer, inputs: list[_Extent]) -> float:
    """A bound on what the layer computes on the way."""
    if layer.type == "SDPA":
        return inputs[0].longest_row * inputs[1].longest_row
    return inputs[0].peak ** 2 if layer.type in _SQUARING else 0.0


def _may_use_winograd(layer: Layer) -> bool:
    width = layer.params.get(_KERNEL_W)
    window = (width, layer.params.get(_KERNEL_H, width), layer.params.get(_STRIDE_W, "1"))
    return layer.type == "Convolution" and window == ("3", "3", "1") and Without.WINOGRAD not in layer.without
