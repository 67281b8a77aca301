"""Calibrating, measuring what each layer does to the results, and taking the best bargains within the budget."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._ir.graph import Graph
from .._ir.schema import Array, Params
from .._verify.model.samples import Sample, Samples
from .._verify.noise import Noise
from .calibration import calibrator_for
from .costs import Cost
from .sites import Convolution, Site
from .trials import Build, Requests, Variant, variant
from .wishes import Wishes, is_named

_HELD_APART_EVERY, _MOST_HELD_APART = 4, 16
_PROBING_NANOSECONDS, _PROBES = 5e9, (2, 8)  # how many samples measure each layer's sensitivity
_MOST_LATE_PROBES = 2


class Lab(NamedTuple):
    """What calibration needs from the conversion."""

    samples: Callable[[Mapping[str, Any]], Samples]  # for a manifest
    build: Build
    progress: Callable[[str], object]


class Findings(NamedTuple):
    requests: Requests
    sensitivities: Mapping[Site, float]
    error: float  # on the samples that were held apart
    size: float  # over that in float
    timing: str


class Search:
    def __init__(self, graph: Graph, lab: Lab, samples: Samples, costs: Mapping[Site, Cost], wishes: Wishes) -> None:
        self._graph, self._lab, self._samples, self._costs, self._budget = graph, lab, samples, costs, wishes.budget
        self._forced = [site for site in costs if is_named(site.layer, wishes.force_int8)]
        every = max(_HELD_APART_EVERY, len(samples) // _MOST_HELD_APART)
        self.held_apart = range(len(samples) - 1, 0, -every)
        self._fitted = [n for n in range(len(samples)) if n not in self.held_apart]
        self._checked = self.held_apart or self._fitted

    def run(self, nanoseconds: float) -> Findings:
        """`nanoseconds` is about what a run takes."""
        with variant(self._graph, self._lab.build) as plain:
            requests = self._calibrate(plain)
            right = [plain.run(sample) for sample in self._each("running in float", self._checked)]
            in_float, size = plain.seconds(self._samples[0]), plain.size
        count = int(np.clip(_PROBING_NANOSECONDS / nanoseconds / len(self._costs), *_PROBES))
        probes = self._fitted[:: max(len(self._fitted) // count, 1)][:count]
        noises, allowance, late = {site: Noise() for site in requests}, self._budget**2, set[int]()
        with variant(self._graph, self._lab.build, twinned=requests) as twinned:
            while True:
                for sample in self._each("measuring each layer", probes):
                    twinned.add_sensitivities(sample, noises)
                errors = {site: noise.error for site, noise in noises.items()}
                chosen = {site: requests[site] for site in self._bargains(errors, allowance)}
                with variant(self._graph, self._lab.build, in_int8=chosen) as trial:
                    error, worst = self._check(trial, right)
                    if error <= self._budget or chosen.keys() <= set(self._forced):
                        timing = _timing(trial.seconds(self._samples[0]), in_float, trial.network.runner.machine)
                        return Findings(chosen, errors, error, trial.size / max(size, 1), timing)
                # Either the worst sample shows a layer to be more sensitive than it seemed, or all of them are.
                probes = [worst] if worst not in late and len(late) < _MOST_LATE_PROBES else []
                late.update(probes)
                if not probes:
                    spent = sum(errors[site] ** 2 for site in chosen)
                    allowance = spent * float(np.clip((self._budget / error) ** 2, 0.25, 0.85))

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

    def _bargains(self, errors: Mapping[Site, float], allowance: float) -> list[Site]:
        """The layers' errors are nearly independent, so their squares add up."""
        prices, chosen = {site: error**2 for site, error in errors.items()}, [s for s in self._forced if s in errors]
        left = allowance - sum(prices.pop(site) for site in chosen)
        for site in sorted(prices, key=lambda site: prices[site] / self._costs[site].gain):
            if prices[site] < left:
                chosen.append(site)
                left -= prices[site]
        return chosen

    def _check(self, trial: Variant, right: Sequence[list[Array]]) -> tuple[float, int]:
        """The error on the samples that were held apart, and the worst of them."""
        pooled, worst = Noise(), (-math.inf, 0)
        for position, sample, want in zip(self._checked, self._each("checking", self._checked), right):
            got = trial.run(sample)
            for noise in (pooled, alone := Noise()):
                noise.add(got, want)
            worst = max(worst, (alone.error, position))
        return pooled.error, worst[1]

    def _each(self, doing: str, positions: Sequence[int]) -> Iterator[Sample]:
        for n, position in enumerate(positions, 1):
            self._lab.progress(f"{doing}: sample {n} of {len(positions)}")
            yield self._samples[position]


def _timing(seconds: float, in_float: float, machine: str) -> str:
    return f"a run took {1000 * seconds:.3g} ms in int8 and {1000 * in_float:.3g} ms in float, on one {machine} thread"
