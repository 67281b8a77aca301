"""The checks that `convert` makes on request, before it writes anything."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .._errors import RunError
from .._ir.graph import Graph
from .._ncnn.writer import layer_names
from .._verify.model.network import Network
from .._verify.model.overflow import FP16_MAX, overflowing
from .._verify.model.passes import Changed, PassChecker
from .._verify.model.reference import Reference
from .._verify.model.report import History, page
from .._verify.model.samples import Sample, samples_for
from .._verify.model.verdict import Verdict, answered, compare, precision_of
from .._verify.runtimes import require
from .convert import Conversion

_HEADROOM = 4  # for inputs that are larger than the samples


class Checks:
    def __init__(self, model: Path, sources: Sequence[str]) -> None:
        require("ncnn")
        self.model, self.reference, self._sources = model, Reference(model), sources

    def samples(self, conversion: Conversion) -> list[Sample]:
        return samples_for(self.reference, conversion.manifest, self._sources)

    def pin_overflows(self, graph: Graph) -> None:
        """A pass, for a graph that is complete but for the widening of blobs."""
        layers = {name: layer for layer, name in layer_names(graph).items()}
        with _written(draft := Conversion(graph)) as network:
            found = overflowing(network, self.samples(draft), FP16_MAX / _HEADROOM)
        for layer in found:
            layers[layer.name].exact = True
        if named := [layers[layer.name] for layer in found if layer.type != "Split"]:
            reach = f"on the samples they reach {max(found.values()):.3g}"
            graph.notes.append(f"{len(named)} layer(s) compute in fp32, starting at {named[0]}: {reach}")

    def first_change(self, conversion: Conversion, convert: Callable[..., object]) -> str:
        """Converts again, now that the sizes that the model takes are known, and evaluates after each pass."""
        samples, names = self.samples(conversion), [entry["name"] for entry in conversion.manifest["outputs"]]
        try:
            *_, (sample, want) = answered(self.reference, samples, names)
        except RunError:  # a custom operator; the raised graph has to serve instead
            sample, want = samples[-1], {}
        try:
            convert(observe=PassChecker(self.reference, conversion.manifest, sample, want).observe)
        except Changed as change:
            return str(change)
        conversion.graph.notes.append(f"no pass {'' if want else 'after raise '}changes the numbers")
        return ""

    def verify(self, conversion: Conversion) -> Verdict:
        with _written(conversion) as network:
            return compare(self.reference, network, self.samples(conversion), precision_of(network))

    def report(self, conversion: Conversion, verdict: Verdict) -> str:
        with _written(conversion) as network:
            return page(self.model.name, _history(conversion), verdict, self.reference, network)


@contextlib.contextmanager
def _written(conversion: Conversion) -> Iterator[Network]:
    with tempfile.TemporaryDirectory() as folder:
        param, weights, *_ = conversion.save(folder)
        yield Network(param, weights, conversion.manifest)


def _history(conversion: Conversion) -> History:
    graph, manifest = conversion.graph, conversion.manifest
    nodes = {name: " ".join(layer.origin) for layer, name in layer_names(graph).items()}
    facts = [
        f"{conversion.source_nodes:,} nodes became {len(nodes):,} layers, "
        f"which need ncnn {manifest['ncnn_version']} or newer",
        *(f"assumes {assumption}" for assumption in manifest["assumes"]),
        *graph.notes,
    ]
    return History(facts, nodes, graph.fired.most_common())
