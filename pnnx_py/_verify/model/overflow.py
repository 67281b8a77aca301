"""Finding the layers whose activations fp16 cannot hold, by running the files in fp32."""

import dataclasses
from collections.abc import Iterable, Mapping

from ..._ir.storage import peak
from ..runtimes import EXACT
from .network import Layer, Network
from .samples import Sample
from .summaries import peak_and_longest_row

FP16_MAX = 65504.0
_SQUARING = ("GroupNorm", "InstanceNorm", "LayerNorm", "LRN", "RMSNorm")


def overflowing(network: Network, samples: Iterable[Sample], limit: float = FP16_MAX) -> dict[Layer, float]:
    """The layers that may run in 16 bits and meet a number past `limit`, each with that number."""
    plain, found = dataclasses.replace(network, options=EXACT), dict[Layer, float]()
    for sample in samples:
        peaks = {entry["blob"]: peak(sample.feeds[entry["name"]].astype(float)) for entry in network.manifest["inputs"]}
        lengths = {
            entry["blob"]: peaks[entry["blob"]] * sample.feeds[entry["name"]].shape[-1] ** 0.5
            for entry in network.manifest["inputs"]
            if entry["shape"]
        }
        for result in plain.stream(sample.feeds, network.makers, peak_and_longest_row):
            peaks[result.blob], lengths[result.blob] = map(float, result.value)
        for layer in network.layers:
            if not layer.pinned and layer.type not in ("Input", "Squeeze"):
                size = max(_inside(layer, lengths, peaks), *(peaks[blob] for blob in layer.inputs + layer.outputs))
                if size > found.get(layer, limit):
                    found[layer] = size
    return dict(sorted(found.items()))


def _inside(layer: Layer, lengths: Mapping[str, float], peaks: Mapping[str, float]) -> float:
    """A bound on what the layer computes on the way."""
    if layer.type == "SDPA":
        return lengths[layer.inputs[0]] * lengths[layer.inputs[1]]
    return peaks[layer.inputs[0]] ** 2 if layer.type in _SQUARING else 0.0
