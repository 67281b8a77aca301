"""Running variants of a graph on samples, in which some layers are in int8."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from .._ir.graph import Graph, Operand, Operator
from .._ir.schema import Array, Params
from .._ncnn.writer import blob_names
from .._verify.model.network import Network
from .._verify.model.samples import Sample
from .._verify.model.summaries import nothing
from .._verify.noise import Noise
from .results import results_of
from .sites import Site, Table

Requests = Mapping[Site, Params]
Build = Callable[[Graph], AbstractContextManager[Network]]  # runs the remaining passes in place, and writes the files
_TIMED_RUNS = 5


class Variant(NamedTuple):
    network: Network
    layers: Mapping[Operator, Operator]  # its own, by the graph's
    blobs: Mapping[Operand, str]
    results: list[str]
    twins: Mapping[Site, str]  # what each computes in int8, from the input that it has in float

    @property
    def size(self) -> int:
        return self.network.weights.stat().st_size

    def run(self, sample: Sample, replaced: Mapping[str, Array] | None = None) -> list[Array]:
        values = {r.blob: r.value for r in self.network.stream(sample.feeds, self.results, replaced=replaced)}
        return [values[blob] for blob in self.results]

    def inputs(self, sample: Sample, sites: Iterable[Site]) -> Iterator[tuple[Site, Array]]:
        """What each layer reads, one blob at a time."""
        readers = {self.blobs[self.layers[s.layer].operands[0]]: s for s in sites if not isinstance(s, Table)}
        return ((readers[result.blob], result.value) for result in self.network.stream(sample.feeds, readers))

    def add_sensitivities(self, sample: Sample, noises: Mapping[Site, Noise]) -> None:
        """Each twin's output is fed in place of its layer's, so one loaded net serves all layers."""
        want = self.run(sample)
        outputs = {result.blob: result.value for result in self.network.stream(sample.feeds, self.twins.values())}
        for site, twin in self.twins.items():
            replaced = {self.blobs[self.layers[site.layer].outputs[0]]: outputs.pop(twin)}
            noises[site].add(self.run(sample, replaced), want)

    def seconds(self, sample: Sample) -> float:
        """The least time of a run on one thread, with the options that an app has."""
        network, least = dataclasses.replace(self.network, options={"num_threads": 1}), math.inf
        for _ in range(_TIMED_RUNS):
            least = min(least, sum(result.seconds for result in network.stream(sample.feeds, self.results, nothing)))
        return least


def ask(graph: Graph, requests: Mapping[Operator, Params]) -> None:
    """Beside the noise of int8 that of fp16 is nothing, so the weights of the other layers are halved."""
    for layer, request in requests.items():
        layer.params |= request
    if requests:
        graph.target = dataclasses.replace(graph.target, fp16=True)


@contextlib.contextmanager
def variant(
    graph: Graph, build: Build, *, in_int8: Requests | None = None, twinned: Requests | None = None
) -> Iterator[Variant]:
    copy = graph.copy()
    copy.watch, layers = None, dict(zip(graph, copy))
    results = _as_outputs(copy, results_of(copy))
    ask(copy, {layers[site.layer]: request for site, request in (in_int8 or {}).items()})
    twins = {}
    for site, request in (twinned or {}).items():
        with copy.deriving(layer := layers[site.layer]):
            (twins[site],) = _as_outputs(copy, [copy.add(layer.type, *layer.inputs, **layer.params | request)])
    with build(copy) as network:
        blobs = blob_names(copy)
        names = [blobs[port.operands[0]] for port in results]
        yield Variant(network, layers, blobs, names, {site: blobs[port.operands[0]] for site, port in twins.items()})


def _as_outputs(graph: Graph, blobs: Sequence[Operand]) -> list[Operator]:
    for blob in blobs:
        axes = tuple((axis,) for axis in range(blob.rank))
        graph.add_output(f"probe {len(graph.outputs)}", blob, tensor_shape=blob.shape, mat_axes=axes)
    return graph.outputs[len(graph.outputs) - len(blobs) :]
