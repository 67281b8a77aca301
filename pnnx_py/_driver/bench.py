"""Running a graph on the user's samples, here or through another Python."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._ir.graph import Graph
from .._ir.precision import FP16_MAX, HEADROOM, Precision
from .._ncnn.legality import check_legal
from .._ncnn.manifest import manifest_of
from .._ncnn.writer import layer_names, param_text, write_weights
from .._verify.model.network import Network
from .._verify.model.overflow import overflowing
from .._verify.model.runner import Runner
from .._verify.model.samples import Samples
from .._verify.model.sources import Source


class Bench:
    """The samples and the ncnn of one conversion. Any number of graphs can be tried on it, in one process."""

    def __init__(self, sources: Sequence[Source], runner: Runner) -> None:
        self.sources, self.runner = sources, runner

    def samples(self, manifest: Mapping[str, Any]) -> Samples:
        return Samples(self.sources, manifest)

    @contextlib.contextmanager
    def network(self, graph: Graph, *, fp16: bool = False) -> Iterator[Network]:
        """A graph of ncnn layers, as files that last until the block ends."""
        check_legal(graph)
        with tempfile.TemporaryDirectory() as folder:
            param, weights = Path(folder, "model.ncnn.param"), Path(folder, "model.ncnn.bin")
            param.write_text(param_text(graph), errors="backslashreplace", encoding="utf-8")
            with weights.open("wb") as file:
                write_weights(graph, file, fp16)
            yield Network(param, weights, manifest_of(graph), self.runner)

    def pin_overflows(self, graph: Graph) -> None:
        """What comes near the limit of fp16 on the samples is protected. It measures the very layers that ship."""
        layers = {name: layer for layer, name in layer_names(graph).items()}
        with self.network(graph) as network:
            found = overflowing(network, self.samples(network.manifest), FP16_MAX / HEADROOM)
        for layer, overflow in found.items():
            layers[layer.name].precision |= overflow.cure
        for cure, effect in {Precision.FP32: "compute in fp32", Precision.NO_WINOGRAD: "avoid Winograd"}.items():
            if cured := [layer for layer in found if found[layer].cure == cure and layer.type != "Split"]:
                reach = f"on the samples they reach {max(found[layer].size for layer in cured):.3g}"
                graph.notes.append(f"{len(cured)} layer(s) {effect}, starting at {layers[cured[0].name]}: {reach}")
        graph.is_measured = True
