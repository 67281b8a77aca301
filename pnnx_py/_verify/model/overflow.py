"""Finding the layers whose activations fp16 cannot hold, by running the files in fp32."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from ..._ir.schema import Array
from ..._ir.storage import peak
from .network import Layer, Network
from .samples import Sample

FP16_MAX = 65504.0
_SQUARING = ("GroupNorm", "InstanceNorm", "LayerNorm", "LRN", "RMSNorm")


def overflowing(network: Network, samples: Sequence[Sample], limit: float = FP16_MAX) -> dict[Layer, float]:
    """The layers that may run in 16 bits and meet a number past `limit`, each with that number."""
    plain, found = dataclasses.replace(network, options={}), dict[Layer, float]()
    for sample in samples:  # one at a time, as all blobs are held at once
        inputs = {entry["blob"]: sample.feeds[entry["name"]].astype(float) for entry in network.manifest["inputs"]}
        mats = plain.run([sample.feeds], every_blob=True).mats[0] | inputs
        peaks = {blob: peak(mat) for blob, mat in mats.items()}
        for layer in network.layers:
            if not layer.pinned and layer.type not in ("Input", "Squeeze"):
                size = max(_inside(layer, mats, peaks), *(peaks[blob] for blob in layer.inputs + layer.outputs))
                if size > found.get(layer, limit):
                    found[layer] = size
    return dict(sorted(found.items()))


def _inside(layer: Layer, mats: Mapping[str, Array], peaks: Mapping[str, float]) -> float:
    """A bound on what the layer computes on the way."""
    if layer.type == "SDPA":
        queries, keys = (peak(np.linalg.norm(mats[blob], axis=-1)) for blob in layer.inputs[:2])
        return queries * keys
    return peaks[layer.inputs[0]] ** 2 if layer.type in _SQUARING else 0.0
