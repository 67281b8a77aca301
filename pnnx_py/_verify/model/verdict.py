"""Comparing converted files with their ONNX model."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..._errors import RunError, listing
from ..._ir.schema import Array
from ..compare import Difference, difference, outliers, relative_error
from .mats import from_mat
from .network import Network
from .overflow import overflowing
from .reference import Reference
from .runner import Fault
from .samples import Sample
from .trace import Trace


class Precision(NamedTuple):
    name: str
    tolerance: float
    noise: float  # a few times the rounding error, for finding the results that rounding alone can change


FP32 = Precision("fp32", 2e-3, 1e-5)
FP16_WEIGHTS = Precision("fp32 with fp16 weights", 2e-2, 1e-3)
FP16 = Precision("fp16", 5e-2, 2e-3)
BF16 = Precision("bf16", 2e-1, 1e-2)
_NOISY_RUNS = 8
_APPROXIMATION = 1e-6  # of Sigmoid and its kin in both runtimes, which is all that is left of a result near 0
_HEADINGS = ["sample", "output", "abs error", "rel error", "cosine", "verdict"]


class Row(NamedTuple):
    sample: Sample
    output: Mapping[str, Any]
    difference: Difference
    verdict: str  # "ok", "unstable" or "MISMATCH"

    def cells(self) -> list[str]:
        absolute, relative, cosine = self.difference
        name = listing([self.output["name"]])
        return [self.sample.label, name, f"{absolute:.2e}", f"{relative:.2e}", f"{cosine:.6f}", self.verdict]


@dataclass
class Verdict:
    runtime: str
    precision: Precision
    rows: list[Row] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)

    @property
    def matches(self) -> bool:
        return bool(self.rows) and all(row.verdict != "MISMATCH" for row in self.rows)

    @property
    def conclusion(self) -> str:
        setting = f"{self.runtime}, {self.precision.name}, tolerance {self.precision.tolerance:g}"
        return f"{'verified: matches' if self.matches else 'mismatch: differs from'} onnxruntime ({setting})"

    @property
    def table(self) -> list[list[str]]:
        return [_HEADINGS, *(row.cells() for row in self.rows)] if self.rows else []


def precision_of(network: Network) -> Precision:
    if network.options.get("use_bf16_storage"):
        return BF16
    return FP16 if network.options.get("use_fp16_storage") else FP16_WEIGHTS if network.has_fp16_weights else FP32


def compare(reference: Reference, network: Network, samples: Iterable[Sample], precision: Precision) -> Verdict:
    """Raises `RunError` only if onnxruntime cannot give the right answers."""
    outputs, verdict = network.manifest["outputs"], Verdict("ncnn", precision)
    answers = list(answered(reference, samples, [entry["name"] for entry in outputs]))
    try:
        runs = [network.outputs(sample.feeds) for sample, _ in answers]
    except Fault as fault:
        verdict.findings.append(str(fault))
        return verdict
    verdict.runtime = f"ncnn {network.runner.version}{' on Vulkan' * network.options.get('use_vulkan_compute', False)}"
    for (sample, want), mats in zip(answers, runs):
        got = {}
        for entry in outputs:
            try:
                got[entry["name"]] = from_mat(entry, mats[entry["blob"]], want[entry["name"]].shape)
            except RunError as error:
                verdict.findings.append(f"{sample.label}: {error}")
        verdicts = judge(reference, sample, got, want, precision)
        if any(verdicts[name] == "MISMATCH" and np.isnan(want[name]).any() for name in verdicts):
            verdict.findings.append(f"{sample.label}: onnxruntime gives NaN; try a --sample that the model is made for")
        for entry, name in ((entry, entry["name"]) for entry in outputs):
            gap = difference(got[name], want[name]) if name in got else Difference(math.inf, math.inf, math.nan)
            verdict.rows.append(Row(sample, entry, gap, verdicts.get(name, "MISMATCH")))
    if any(row.verdict == "unstable" for row in verdict.rows):
        verdict.findings.append(
            f"unstable: onnxruntime's own result moves as far when inputs and weights move by {precision.noise:g}"
        )
    verdict.findings += _diagnose(reference, network, verdict)
    if precision.name in (FP16.name, FP16_WEIGHTS.name):
        verdict.findings += _overflow_warning(network, [sample for sample, _ in answers if not sample.optional])
    return verdict


def answered(
    reference: Reference, samples: Iterable[Sample], names: list[str]
) -> Iterator[tuple[Sample, dict[str, Array]]]:
    for sample in samples:
        try:
            want = reference.run(sample.feeds, names)
        except RunError as error:
            if not sample.optional:
                hint = f"\nIf the sample ({sample.label}) is at fault, give another with --sample."
                raise RunError(f"{error}{hint * ('while running' in str(error))}") from None
        else:
            if not sample.optional or all(np.isfinite(array).all() for array in want.values()):
                yield sample, want


def judge(
    reference: Reference, sample: Sample, got: dict[str, Array], want: dict[str, Array], precision: Precision
) -> dict[str, str]:
    """Rounding alone can change a result a lot: near-ties in a top-k list, say. Noise shows where and how far.

    An element may be off by twice as much as noise moves it on onnxruntime. If the last fresh draw of noise still
    takes some elements further than that, as many may be further off on ncnn.
    """
    errors = {name: relative_error(array, want[name]) for name, array in got.items()}
    verdicts = {name: "ok" if error <= precision.tolerance else "MISMATCH" for name, error in errors.items()}
    doubtful = [name for name, error in errors.items() if precision.tolerance < error < math.inf]
    slack = {name: np.full(got[name].shape, _APPROXIMATION) for name in doubtful}
    allowed = dict.fromkeys(doubtful, 0)
    for n in range(_NOISY_RUNS):  # in pairs of opposite sign
        noisy = reference.run(sample.feeds, list(slack), precision.noise * (-1) ** n, n // 2) if slack else {}
        for name, array in noisy.items():
            if array.shape == want[name].shape:
                if n == _NOISY_RUNS - 2:
                    allowed[name] = outliers(array, want[name], slack[name], precision.tolerance)
                with np.errstate(invalid="ignore"):
                    slack[name] = np.fmax(slack[name], 2 * np.abs(np.subtract(array, want[name], dtype=float)))
            if outliers(got[name], want[name], slack[name], precision.tolerance) <= allowed[name]:
                verdicts[name] = "unstable"
                del slack[name]
    return verdicts


def _diagnose(reference: Reference, network: Network, verdict: Verdict) -> list[str]:
    failed = [row for row in verdict.rows if row.verdict == "MISMATCH"]
    if not failed:
        return []
    if "tensors" not in network.manifest:
        return ["to find the layer at fault, verify files that pnnx-py made, with their manifest"]
    sample, assumes = failed[0].sample, network.manifest.get("assumes")
    try:
        trace = Trace(reference, network, sample.feeds)
    except RunError as error:
        return [f"the layers cannot be compared: {error}"]
    lines = trace.explain([row.output["blob"] for row in failed if row.sample is sample], verdict.precision.tolerance)
    return lines + ([f"check that the sizes meet what the files assume: {', '.join(assumes)}"] if assumes else [])


def _overflow_warning(network: Network, samples: list[Sample]) -> list[str]:
    """x86 CPUs never store fp16, so files can pass here and overflow on a phone."""
    found = overflowing(network, samples)
    return [
        f"warning: {len(found)} layer(s) overflow in fp16, first {layer} at {size:.3g}; "
        "convert with --fp16 --sample FILE to keep them in fp32"
        for layer, size in list(found.items())[:1]
    ]
