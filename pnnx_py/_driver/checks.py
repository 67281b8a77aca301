"""The checks that `convert` makes on request, before it writes anything."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .._errors import RunError
from .._ncnn.writer import layer_names
from .._verify.model.network import Network
from .._verify.model.passes import Changed, PassChecker
from .._verify.model.reference import Reference
from .._verify.model.report import History, page
from .._verify.model.runner import Python, Runner
from .._verify.model.samples import Sample
from .._verify.model.seeded import samples_for
from .._verify.model.verdict import Verdict, answered, compare, precision_of
from .convert import Conversion


class Checks:
    def __init__(self, model: Path, sources: Sequence[str], python: Python) -> None:
        self.model, self.reference, self._sources, self._python = model, Reference(model), sources, python

    def samples(self, conversion: Conversion) -> Sequence[Sample]:
        return samples_for(self.reference, conversion.manifest, self._sources)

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
        with self._written(conversion) as network:
            return compare(self.reference, network, self.samples(conversion), precision_of(network))

    def report(self, conversion: Conversion, verdict: Verdict) -> str:
        with self._written(conversion) as network:
            return page(self.model.name, _history(conversion), verdict, self.reference, network)

    @contextlib.contextmanager
    def _written(self, conversion: Conversion) -> Iterator[Network]:
        with tempfile.TemporaryDirectory() as folder, Runner(self._python) as runner:
            param, weights, *_ = conversion.save(folder)
            yield Network(param, weights, conversion.manifest, runner)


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
