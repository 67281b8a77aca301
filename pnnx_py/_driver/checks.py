"""Verification: of converted files, and of a conversion before it is written."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from .._errors import OptionError, RunError
from .._ncnn.writer import layer_names
from .._quantise.outcome import outcome_lines
from .._readers import Model
from .._readers.torch.export import Export, TorchModel
from .._verify.model.manifests import companions_of, manifest_for, stated_inputs
from .._verify.model.network import Network
from .._verify.model.passes import Changed, PassChecker
from .._verify.model.pytorch import reference_for
from .._verify.model.report import History, page
from .._verify.model.runner import Options, Python, Runner
from .._verify.model.samples import Sample, Samples
from .._verify.model.seeded import samples_for
from .._verify.model.sources import Sources, files_of, sources_in
from .._verify.model.verdict import Verdict, answered, compare, precision_of
from .._verify.runtimes import EXACT, STORAGE
from .convert import Conversion, output_paths
from .input_files import called, model_file
from .output_files import write_together
from .pytorch import opened_as


def verify(
    model: Model | TorchModel,
    converted: Conversion | str | PathLike[str] | None = None,
    *,
    example_inputs: Any = None,
    weights: str | PathLike[str] | None = None,
    samples: Sources | None = None,
    input_shapes: Mapping[str, Sequence[int | str]] | None = None,
    seed: int = 0,
    precision: str | None = None,
    defaults: bool = False,
    vulkan: bool = False,
    python: Python = None,
    tolerance: float | None = None,
    report: str | PathLike[str] | None = None,
) -> Verdict:
    """Compares a conversion or a `.param` file, by default the one beside the model, with the model."""
    options, sources = _net_options(precision, defaults, vulkan), sources_in(samples)
    path = Path(model) if isinstance(model, str | PathLike) else None
    with tempfile.TemporaryDirectory() as folder, Runner(python) as runner:
        if isinstance(converted, Conversion):
            param = converted.save(folder)[0]
        elif converted is not None:
            param = Path(converted)
        elif path:
            param = output_paths(path.parent, path.stem)[0]
        else:
            raise OptionError("a model in memory has no files beside it; give its conversion, or its .param file")
        reference = reference_for(opened_as(model, stated_inputs(param), input_shapes or {}, example_inputs))
        manifest = manifest_for(param, reference, input_shapes or {})
        network = Network(param, Path(weights or param.with_suffix(".bin")), manifest, runner, options)
        limits = precision_of(network) if tolerance is None else precision_of(network)._replace(tolerance=tolerance)
        verdict = compare(reference, network, tried := samples_for(reference, manifest, sources, seed), limits)
        if isinstance(tried, Samples):
            verdict.findings[:0] = [f"note: {note}" for note in tried.notes]
        if report:
            history = _history(converted) if isinstance(converted, Conversion) else History()
            verified = [param, network.weights, *companions_of(param)]
            inputs = called("a file being verified", verified) | called("a sample", files_of(sources))
            text = page(path.name if path else "model", history, verdict, reference, network)
            write_together({Path(report): text}, model_file(model) | inputs)
    return verdict


def _net_options(precision: str | None, defaults: bool, vulkan: bool) -> Options:
    if defaults and precision:
        raise OptionError("--defaults leaves the precision to ncnn; give it or --precision, not both")
    if precision and precision not in STORAGE:
        raise OptionError(f"the precision is one of {', '.join(STORAGE)}, not {precision!r}")
    chosen = {} if defaults else {**EXACT, **dict.fromkeys(STORAGE[precision or "fp32"], True)}
    return {**chosen, "use_vulkan_compute": vulkan}


class Checks:
    """What the `convert` command checks on request."""

    def __init__(self, model: Path | Export, sources: Sequence[str], python: Python) -> None:
        self.model, self.reference, self._sources, self._python = model, reference_for(model), sources, python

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
        *(outcome_lines(manifest["int8"]) if "int8" in manifest else []),
        *graph.notes,
    ]
    return History(facts, nodes, graph.fired.most_common())
