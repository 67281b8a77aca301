"""Deciding which layers compute in int8: those that gain from it, as far as the budget goes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._errors import OptionError, listing, suggestion
from .._ir.graph import Graph
from .._ir.schema import Params
from .._ncnn.manifest import manifest_of
from .._verify.model.samples import Sample, Samples
from .._verify.noise import Noise
from .calibration import calibrator_for
from .costs import Cost, costs_of, nanoseconds
from .sites import Convolution, Site, sites_of
from .trials import Build, Requests, Variant, variant
from .wishes import Wishes, is_named

_TYPICAL_SIZE = 64  # of an open axis, where no sample tells
_HELD_APART_EVERY, _MOST_HELD_APART = 4, 16
_PROBING_NANOSECONDS, _PROBES = 6e9, (2, 8)  # how many samples measure each layer's sensitivity


class Lab(NamedTuple):
    """What calibration needs from the conversion."""

    samples: Callable[[Mapping[str, Any]], Samples]  # for a manifest
    build: Build
    progress: Callable[[str], object]


def quantise(graph: Graph, wishes: Wishes, lab: Lab | None) -> None:
    """Sets the parameters that the rules in `patterns/int8` act on, and notes the outcome in `graph.int8`."""
    sites = sites_of(graph)
    _check_names(graph, sites, wishes, calibrated=lab is not None)
    samples = lab.samples(manifest_of(graph)) if lab else None
    sizes = graph.sizes.sample(_TYPICAL_SIZE) | (_sizes_in(samples[0], graph) if samples else {})
    costs = costs_of(sites, sizes, graph.target)
    reasons = {site: "slower" for site in sites if not costs[site].gain and not is_named(site.layer, wishes.force_int8)}
    reasons |= {site: "by request" for site in sites if is_named(site.layer, wishes.keep_float)}
    wanted = {site: costs[site] for site in sites if site not in reasons}
    facts: dict[str, Any] = {}
    sensitivities: Mapping[Site, float] = {}
    if lab and samples and wanted:
        samples.check_varied()
        with np.errstate(all="ignore"):
            search = _Search(graph, lab, samples, wanted, wishes)
            requests = search.run(nanoseconds(sites, sizes))
        facts, sensitivities = search.facts, search.sensitivities
    else:
        requests = {site: {"int8": True} for site in wanted if not isinstance(site, Convolution)}
        _say_what_samples_add(graph, [cost for site, cost in wanted.items() if site not in requests])
    for site, request in requests.items():
        site.layer.params |= request
    reasons |= {site: "over budget" if lab else "needs samples" for site in wanted if site not in requests}
    graph.int8 = facts | {"layers": [_entry(site, reasons.get(site), sensitivities.get(site)) for site in sites]}


class _Search:
    """Calibrates, measures what each layer does to the results, and takes the best bargains."""

    def __init__(self, graph: Graph, lab: Lab, samples: Samples, costs: Mapping[Site, Cost], wishes: Wishes) -> None:
        self._graph, self._lab, self._samples, self._costs, self._wishes = graph, lab, samples, costs, wishes
        every = max(_HELD_APART_EVERY, len(samples) // _MOST_HELD_APART)
        apart = list(range(len(samples) - 1, 0, -every))
        self._fitted, self._checked = sorted(set(range(len(samples))).difference(apart)), apart or [0]
        self.facts: dict[str, Any] = {"samples": len(samples), "held_apart": len(apart)}
        self.sensitivities: dict[Site, float] = {}

    def run(self, nanoseconds: float) -> Requests:
        with variant(self._graph, self._lab.build) as plain:
            requests = self._calibrate(plain)
            right = [plain.run(sample) for sample in self._each("running in float", self._checked)]
            seconds, size = plain.seconds(self._samples[0]), plain.network.weights.stat().st_size
        self._probe(requests, int(np.clip(_PROBING_NANOSECONDS / nanoseconds / len(self._costs), *_PROBES)))
        forced = [site for site in requests if is_named(site.layer, self._wishes.force_int8)]
        budget, allowance = self._wishes.budget, self._wishes.budget**2
        while True:
            chosen = {site: requests[site] for site in self._bargains(forced, allowance)}
            with variant(self._graph, self._lab.build, in_int8=chosen) as trial:
                noise = Noise()
                for sample, want in zip(self._each(f"checking {len(chosen)} layers", self._checked), right):
                    noise.add(trial.run(sample), want)
                if noise.error <= budget or len(chosen) == len(forced):
                    self.facts |= {"budget": _rounded(budget), "error": _rounded(noise.error)}
                    self.facts["size"] = _rounded(trial.network.weights.stat().st_size / max(size, 1))
                    if chosen:
                        self._note_speed(trial.seconds(self._samples[0]), seconds, trial.network.runner.machine)
                    return chosen
            spent = sum(self.sensitivities[site] ** 2 for site in chosen)
            allowance = spent * float(np.clip((budget / noise.error) ** 2, 0.25, 0.85))

    def _calibrate(self, plain: Variant) -> dict[Site, Params]:
        calibrators, requests = {site: calibrator_for(site) for site in self._costs}, {}
        for sample in self._each("calibrating", self._fitted):
            for site, x in plain.inputs(sample, calibrators):
                calibrators[site].add(x)
        for n, (site, cost) in enumerate(self._costs.items(), 1):
            self._lab.progress(f"rounding weights: layer {n} of {len(self._costs)}")
            shifted = isinstance(site, Convolution) and site.can_shift and (cost.affords_shift or site.shifts_freely)
            if request := calibrators.pop(site).request(shifted=shifted):
                requests[site] = request
        return requests

    def _probe(self, requests: Requests, count: int) -> None:
        noises = {site: Noise() for site in requests}
        with variant(self._graph, self._lab.build, twinned=requests) as twinned:
            spread_out = self._fitted[:: max(len(self._fitted) // count, 1)][:count]
            for sample in self._each("measuring each layer", spread_out):
                twinned.add_sensitivities(sample, noises)
        self.sensitivities = {site: noise.error for site, noise in noises.items()}

    def _bargains(self, forced: list[Site], allowance: float) -> list[Site]:
        """The layers' errors are nearly independent, so their squares add up."""
        prices = {site: error**2 for site, error in self.sensitivities.items()}
        chosen, left = list(forced), allowance - sum(prices.pop(site) for site in forced)
        for site in sorted(prices, key=lambda site: prices[site] / self._costs[site].gain):
            if prices[site] < left:
                chosen.append(site)
                left -= prices[site]
        return chosen

    def _each(self, doing: str, positions: Sequence[int]) -> Iterator[Sample]:
        for n, position in enumerate(positions, 1):
            self._lab.progress(f"{doing}: sample {n} of {len(positions)}")
            yield self._samples[position]

    def _note_speed(self, seconds: float, in_float: float, machine: str) -> None:
        """A timing never repeats, so it stays out of the files."""
        times = f"{1000 * seconds:.3g} ms against {1000 * in_float:.3g} ms in float"
        self._graph.notes.append(f"in int8 a run took {times}, on one thread of this {machine} machine")


def _sizes_in(sample: Sample, graph: Graph) -> dict[str, int]:
    entries = manifest_of(graph)["inputs"]
    axes = (axis for entry in entries for axis in zip(entry["shape"], sample.feeds[entry["name"]].shape))
    return {name: size for name, size in axes if isinstance(name, str)}


def _check_names(graph: Graph, sites: list[Site], wishes: Wishes, *, calibrated: bool) -> None:
    for name in (*wishes.force_int8, *wishes.keep_float):
        if not any(is_named(layer, [name]) for layer in graph):
            known = [origin.name for site in sites for origin in site.layer.origins]
            raise OptionError(f"no layer comes from a node named {listing([name])}{suggestion(name, known)}")
    for name in wishes.force_int8:
        named = [site for site in sites if is_named(site.layer, [name])]
        if not named:
            kinds = "two-dimensional convolutions, products with stored weights and tables that need not be exact"
            raise OptionError(f"{listing([name])} has no int8 form; only {kinds} have one")
        if not calibrated and all(isinstance(site, Convolution) for site in named):
            raise OptionError(f"{listing([name])} is a convolution, which is quantised only with --sample")


def _say_what_samples_add(graph: Graph, waiting: list[Cost]) -> None:
    if waiting:
        saved = f"saving about {sum(cost.gain for cost in waiting):.0%} of the time in layers with weights"
        graph.notes.append(f"with --sample, --int8 could also quantise {len(waiting)} convolution(s), {saved}")


def _entry(site: Site, reason: str | None, sensitivity: float | None) -> dict[str, Any]:
    names = [origin.name for origin in site.layer.origins if origin.type.rpartition(".")[2] in _WEIGHTED]
    entry = {"node": (*names, site.layer.origin.name)[0], "int8": reason is None}
    return (
        entry | ({"why": reason} if reason else {}) | ({} if sensitivity is None else {"error": _rounded(sensitivity)})
    )


_WEIGHTED = ("Conv", "Gather", "Gemm", "MatMul")


def _rounded(number: float) -> float | None:
    """JSON has no infinity."""
    return float(f"{number:.3g}") if math.isfinite(number) else None
