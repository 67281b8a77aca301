"""Comparing converted files with their ONNX model."""

import contextlib
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..._errors import RunError, listing
from ..._ir.schema import Array
from ..compare import Difference, difference, outliers, relative_error
from .int8 import Pool, tolerance_for
from .mats import from_mats
from .network import Network
from .overflow import overflowing
from .reference import Reference
from .runner import Fault
from .samples import Sample, Samples
from .trace import Trace


class Precision(NamedTuple):
    name: str
    tolerance: float
    noise: float  # a few times the rounding error, for finding the results that rounding alone can change


FP32 = Precision("fp32", 2e-3, 1e-5)
FP16_WEIGHTS = Precision("fp32 with fp16 weights", 2e-2, 1e-3)
FP16 = Precision("fp16", 5e-2, 2e-3)
DEFAULTS = FP16._replace(name="default options")
BF16 = Precision("bf16", 2e-1, 1e-2)
INT8 = Precision("int8", 0, 0)  # the files set the tolerance
_NOISY_RUNS = 8
_APPROXIMATION = 1e-6  # of Sigmoid and its kin in both runtimes, which is all that is left of a result near 0
_APART = Difference(math.inf, math.inf, math.nan)
_ROUNDS = re.compile("^(Dynamic)?Quantize|^QLinear")
_HEADINGS = ["sample", "output", "abs error", "rel error", "cosine", "verdict"]


class Row(NamedTuple):
    """One output on one sample."""

    sample: str
    output: str
    absolute: float
    relative: float
    cosine: float
    verdict: str  # "ok", "unstable" or "MISMATCH"

    def cells(self) -> list[str]:
        numbers = [f"{self.absolute:.2e}", f"{self.relative:.2e}", f"{self.cosine:.6f}"]
        return [self.sample, listing([self.output]), *numbers, self.verdict]


@dataclass
class Verdict:
    """How converted files compare with their model. It is true if they match and nothing overflows in fp16."""

    runtime: str
    precision: Precision
    rows: list[Row] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    overflows: list[str] = field(default_factory=list)  # the layers that meet numbers which fp16 cannot hold
    reference: str = "onnxruntime"  # or "PyTorch"
    _sample: Sample | None = field(default=None, repr=False)  # the first that fails, or else the first

    @property
    def matches(self) -> bool:
        return bool(self.rows) and all(row.verdict != "MISMATCH" for row in self.rows)

    @property
    def conclusion(self) -> str:
        compared = f"{self.reference} ({self.runtime}, {self.precision.name}, tolerance {self.precision.tolerance:g})"
        if not self.matches:
            return f"mismatch: differs from {compared}"
        if self.overflows:
            return f"unsafe on a phone: these inputs overflow in fp16, though here it matches {compared}"
        return f"verified: matches {compared}"

    @property
    def table(self) -> list[list[str]]:
        return [_HEADINGS, *(row.cells() for row in self.rows)] if self.rows else []

    def __bool__(self) -> bool:
        return self.matches and not self.overflows

    def __str__(self) -> str:
        return "\n".join([*self.findings, self.conclusion])


def precision_of(network: Network) -> Precision:
    with contextlib.suppress(Fault):  # damaged files are reported when they run
        if any(layer.is_int8 for layer in network.layers):
            return INT8._replace(tolerance=tolerance_for(network.manifest))
    if network.options.get("use_bf16_storage"):
        return BF16
    if "use_fp16_storage" not in network.options:
        return DEFAULTS
    return FP16 if network.options["use_fp16_storage"] else FP16_WEIGHTS if network.has_fp16_weights else FP32


def compare(reference: Reference, network: Network, samples: Sequence[Sample], precision: Precision) -> Verdict:
    """Holds one sample at a time. Raises `RunError` only if onnxruntime cannot give the right answers."""
    names, verdict = [entry["name"] for entry in network.manifest["outputs"]], Verdict("ncnn", precision)
    tried, empty, pool = set[str](), set(names), Pool() if precision.name == INT8.name else None
    verdict.reference = reference.runtime
    for sample, want in answered(reference, samples, names):
        try:
            rows = _rows(reference, network, sample, want, verdict, pool)
        except Fault as fault:
            return Verdict("ncnn", precision, findings=[str(fault)], reference=reference.runtime)
        if not verdict.rows or (verdict.matches and any(row.verdict == "MISMATCH" for row in rows)):
            verdict._sample = sample
        verdict.rows += rows
        tried.add(sample.label)
        empty -= {name for name in names if want[name].size}
    verdict.runtime = _runtime_of(network)
    if pool:
        _judge_pooled(pool, verdict, are_real=isinstance(samples, Samples))
    if empty:
        verdict.findings.append(f"no sample gives {listing(sorted(empty))} an entry; try a --sample that does")
    if any(row.verdict == "unstable" for row in verdict.rows):
        verdict.findings.append(
            f"unstable: the model's own result moves as far when inputs and weights move by {precision.noise:g}"
        )
    if precision.name == DEFAULTS.name and not _has_fp16(network):
        verdict.findings.append("this CPU does not compute in fp16; to run as a phone does, give --python for ARM")
    verdict.findings += _diagnose(reference, network, verdict)
    if not verdict.matches and any(_ROUNDS.search(node.op_type) for node in reference.nodes):
        verdict.findings.append(
            "the model rounds its activations and converted files mostly do not, so this may be the model's own error; "
            "to tell, verify them against the float model, with --param, --sample and the --tolerance that you accept"
        )
    _check_overflow(network, (sample for sample in samples if sample.label in tried), verdict)
    return verdict


def _rows(
    reference: Reference, network: Network, sample: Sample, want: dict[str, Array], verdict: Verdict, pool: Pool | None
) -> list[Row]:
    mats, got = network.outputs(sample.feeds), {}
    for entry, name in ((entry, entry["name"]) for entry in network.manifest["outputs"]):
        try:
            got[name] = from_mats(entry, mats, want[name].shape)
        except RunError as error:
            verdict.findings.append(f"{sample.label}: {error}")
    for name in (name for name in got if got[name].shape != want[name].shape):
        shapes = f"{list(got[name].shape)}, not {list(want[name].shape)}"
        verdict.findings.append(f"{sample.label}: by its count, {listing([name])} has the shape {shapes}")
    verdicts = dict.fromkeys(got, "ok") if pool else judge(reference, sample, got, want, verdict.precision)
    if any(verdicts[name] == "MISMATCH" and np.isnan(want[name]).any() for name in verdicts):
        verdict.findings.append(f"{sample.label}: {reference.runtime} gives NaN; try a --sample that suits the model")
    gaps = {name: difference(got[name], want[name]) if name in got else _APART for name in want}
    if pool:
        gaps |= {name: gaps[name]._replace(relative=pool.add(name, got[name], want[name])) for name in got}
    return [Row(sample.label, name, *gap, verdicts.get(name, "MISMATCH")) for name, gap in gaps.items()]


def _judge_pooled(pool: Pool, verdict: Verdict, *, are_real: bool) -> None:
    """Where an output fails as a whole, the samples that are past the tolerance are blamed."""
    for name, error in pool.errors.items():
        verdict.findings.append(f"in int8, {listing([name])} is off by {error:.1%} over all samples")
        if error > (tolerance := verdict.precision.tolerance):
            verdict.rows = [
                row._replace(verdict="MISMATCH") if row.output == name and row.relative > tolerance else row
                for row in verdict.rows
            ]
    if not are_real:
        verdict.findings.append("random inputs say little about int8 files; give real ones with --sample")


def _runtime_of(network: Network) -> str:
    runner = network.runner
    device = "Vulkan" if network.options.get("use_vulkan_compute") else runner.machine
    return f"ncnn {runner.version} on {device}" + f" with {runner.threads} threads" * (runner.threads > 1)


def _has_fp16(network: Network) -> bool:
    return bool(network.options.get("use_vulkan_compute")) or not re.search("86|amd64", network.runner.machine.lower())


def answered(
    reference: Reference, samples: Iterable[Sample], names: list[str]
) -> Iterator[tuple[Sample, dict[str, Array]]]:
    for sample in samples:
        try:
            want = reference.run(sample.model_feeds, names)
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
    takes some elements further than that, as many may be further off on ncnn. A length that depends on data
    may be off by twice as much as noise moves it, too.
    """
    errors = {name: relative_error(array, want[name]) for name, array in got.items()}
    verdicts = {name: "ok" if error <= precision.tolerance else "MISMATCH" for name, error in errors.items()}
    doubtful = [name for name, error in errors.items() if precision.tolerance < error < math.inf]
    slack = {name: np.full(got[name].shape, _APPROXIMATION) for name in doubtful}
    allowed = dict.fromkeys(doubtful, 0)
    miscounted = {name: abs(got[name].size - want[name].size) for name in got if got[name].size != want[name].size}
    for n in range(_NOISY_RUNS):  # in pairs of opposite sign
        names = [*slack, *miscounted]
        noisy = reference.run(sample.model_feeds, names, precision.noise * (-1) ** n, n // 2) if names else {}
        for name, array in noisy.items():
            if name in miscounted:
                if miscounted[name] <= 2 * abs(array.size - want[name].size):
                    verdicts[name] = "unstable"
                    del miscounted[name]
                continue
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
    if verdict.matches or not (sample := verdict._sample):
        return []
    if "tensors" not in network.manifest:
        return ["to find the layer at fault, verify files that pnnx-py made, with their manifest"]
    try:
        trace = Trace(reference, network, sample)
    except RunError as error:
        return [f"the layers cannot be compared: {error}"]
    failed = {row.output for row in verdict.rows if row.verdict == "MISMATCH" and row.sample == sample.label}
    blobs = [entry["blob"] for entry in network.manifest["outputs"] if entry["name"] in failed]
    return trace.explain(blobs, verdict.precision.tolerance)


def _check_overflow(network: Network, samples: Iterable[Sample], verdict: Verdict) -> None:
    """Phones compute in fp16 whatever the files hold, and x86 CPUs never do, so files can match here and fail there."""
    found = overflowing(network, samples)
    verdict.overflows = list(map(str, found))
    verdict.findings += [
        f"warning: {len(found)} layer(s) overflow in fp16, first {layer} at {size:.3g}; to keep them in fp32, "
        "convert with --sample and inputs like these, or with --precision fp32"
        for layer, (size, _) in list(found.items())[:1]
    ]
