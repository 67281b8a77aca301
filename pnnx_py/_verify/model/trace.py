"""Following one sample through the layers, to find where ncnn first leaves the ONNX model."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import onnx

from ..._ir.schema import Array
from ..._readers.onnx.graph import origin_of
from ..compare import relative_error
from .network import Layer, Network
from .reference import Progress, Reference
from .runner import Result
from .samples import Sample

_REORDERING = ("Concat", "Flip", "Permute", "PixelShuffle", "Reorg", "ShuffleChannel")
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_ROUNDING = 1e-4  # of a tensor's mean magnitude
_LEAP = 10  # times the errors so far
_MOST_SHOWN = 6
BATCH_BYTES = 1 << 28


class Trace:
    """The manifest says which ONNX tensor a blob holds, but not in what order, so values are compared sorted."""

    def __init__(self, reference: Reference, network: Network, sample: Sample) -> None:
        feeds, self._sample = sample.feeds, sample
        self._reference, self._makers = reference, {blob: layer for layer in network.layers for blob in layer.outputs}
        named = network.manifest.get("tensors", {}) | {e["blob"]: e["name"] for e in network.manifest["outputs"]}
        self._tensors = {b: name for b, name in named.items() if name in reference.producers and name not in feeds}
        self.errors: dict[str, float] = {}
        blobs = self._tensors.keys() & network.makers.keys()
        progress = Progress(reference, sample.model_feeds, [self._tensors[blob] for blob in blobs])
        for mats in _batches(network.stream(feeds, blobs)):
            want = progress.run([self._tensors[blob] for blob in mats])
            self.errors |= {blob: _sorted_error(mat, want[self._tensors[blob]]) for blob, mat in mats.items()}
            del want

    def explain(self, blobs: Collection[str], tolerance: float) -> list[str]:
        """Where the trouble with these output blobs starts."""
        behind = self._layers_behind(blobs, ())
        wrong = [blob for layer in behind for blob in layer.outputs if self.errors.get(blob, 0) > tolerance]
        if not wrong:
            movers = [layer for layer in behind if layer.type in _REORDERING]
            return [
                "no layer's sorted values diverge: they are in the wrong order, or the error is spread thin",
                *_suspects(movers),
            ]
        # Rounding may creep past the tolerance well before a comparison turns it into the real trouble.
        first, leap = wrong[0], self._first_leap(wrong, tolerance)
        ties = self._ties(leap)
        if leap == first or not ties:
            return self._blame(first) + ties
        earlier = f"  smaller errors start at {self._makers[first]}, with {self.errors[first]:.2g}"
        return [*self._blame(leap), *ties, earlier]

    def _first_leap(self, wrong: Sequence[str], tolerance: float) -> str:
        errors = [self.errors[blob] for blob in wrong]
        so_far = itertools.accumulate(errors, max, initial=tolerance)
        return next((blob for blob, error, most in zip(wrong, errors, so_far) if error > _LEAP * most), wrong[0])

    def _blame(self, blob: str) -> list[str]:
        checked = self.errors.keys() - {blob}
        *unchecked, layer = self._layers_behind([blob], checked)
        # A layer that only reorders passes the comparison even when it is wrong.
        computed = {b for b in checked if self._makers[b].type not in (*_REORDERING, "Reshape")}
        movers = [other for other in self._layers_behind([blob], computed)[:-1] if other.type in _REORDERING]
        origins = [origin_of(node, 0) for node in self._nodes_of(blob) if node.op_type not in ("Constant", "Identity")]
        return [
            f"first diverging layer: {layer}, with a relative error of {self.errors[blob]:.2g}",
            f"  it comes from the ONNX node(s) {_last_few(origins)}",
            *_suspects(sorted({other.line: other for other in unchecked + movers}.values())),
        ]

    def _nodes_of(self, blob: str) -> list[onnx.NodeProto]:
        """Those since the last tensors that were compared, in the model's order."""
        tensor, places = self._tensors[blob], {id(node): place for place, node in enumerate(self._reference.nodes)}
        nodes = self._reference.behind([tensor], {self._tensors[other] for other in self.errors} - {tensor})
        return sorted(nodes, key=lambda node: places[id(node)])

    def _ties(self, blob: str) -> list[str]:
        """A line for each of its comparisons that rounding decides."""
        nodes = [node for node in self._nodes_of(blob) if node.op_type in _COMPARISONS]
        sides = [name for node in nodes for name in node.input]
        tensors = self._reference.run(self._sample.model_feeds, sides) if nodes else {}
        return [
            f"  {origin_of(node, 0)} compares {ties.sum():,} of {ties.size:,} pairs that are equal up to rounding, "
            "so the runtimes may differ there"
            for node in nodes
            if (ties := _nearly_equal(*(tensors[name] for name in node.input))).any()
        ]

    def _layers_behind(self, blobs: Collection[str], known: Collection[str]) -> list[Layer]:
        pending, found = list(blobs), {}
        for blob in pending:
            if blob not in known and (layer := self._makers[blob]).line not in found:
                found[layer.line] = layer
                pending += layer.inputs
        return [layer for layer in sorted(found.values()) if layer.type not in ("Input", "Split")]


def _batches(results: Iterable[Result]) -> Iterator[dict[str, Array]]:
    """All of a model's blobs together can take gigabytes. Each batch is emptied when the next is asked for."""
    batch, size = dict[str, Array](), 0
    for blob, mat, *_ in results:
        batch[blob], size = mat, size + mat.nbytes
        if size >= BATCH_BYTES:
            yield batch
            batch.clear()
            size = 0
    if batch:
        yield batch


def _sorted_error(got: Array, want: Array) -> float:
    if not np.size(want):  # a Mat holds filler
        return 0.0
    return relative_error(np.sort(got, None), np.sort(want, None)) if got.size == np.size(want) else math.inf


def _nearly_equal(a: Array, b: Array) -> Array:
    if a.dtype.kind != "f":
        return np.array(False)
    both = np.abs(np.broadcast_arrays(a, b))
    scale = both.sum(where=np.isfinite(both)) / max(both.size, 1)
    return np.asarray(np.isclose(a, b, rtol=0, atol=_ROUNDING * scale))


def _last_few(items: Sequence[object]) -> str:
    return ", ".join(["..."] * (len(items) > _MOST_SHOWN) + list(map(str, items[-_MOST_SHOWN:])))


def _suspects(layers: list[Layer]) -> list[str]:
    return [f"  these layers before it cannot be checked alone: {_last_few(layers)}"] if layers else []
