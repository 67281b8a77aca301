"""Judging one random graph, and cutting a faulty one down."""

import traceback
from typing import NamedTuple

import onnx
from support.checks import evaluated
from support.runtimes import runtime_named

import pnnx_py
from pnnx_py._ncnn.manifest import counts_of
from pnnx_py._verify.compare import relative_error

from .draft import size_in_run
from .generator import Generator

FAULTS = ("wrong", "crashed")


class Verdict(NamedTuple):
    """`narrowed` is right, but assumes away some sizes at which the model runs."""

    kind: str  # right, narrowed, refused, wrong or crashed
    detail: str = ""


def judge(draft, model, runtime):
    inputs, outputs = (
        [draft.tensors[value.name] for value in side] for side in (model.graph.input, model.graph.output)
    )
    try:
        conversion = runtime.convert(model, input_shapes={x.name: x.shape for x in inputs})
        verdict = Verdict("right")
        for run in range(draft.runs):
            sizes = {size: size_in_run(size, run) for x in inputs for size in x.shape if isinstance(size, str)}
            if broken := [claim for claim in conversion.manifest["assumes"] if not evaluated(claim, sizes)]:
                verdict = Verdict("narrowed", ", ".join(broken))
                continue
            wanted = [y.values[run] for y in outputs]
            try:
                results = runtime.run(conversion, [x.values[run] for x in inputs], [y.shape for y in wanted])
            except pnnx_py.RunError as error:
                if not conversion.manifest.get("checks") or "cannot compute" not in str(error):
                    raise
                verdict = Verdict("narrowed", ", ".join(conversion.manifest["checks"]))
                continue
            promised = [_promised(port, y, sizes) for port, y in zip(conversion.manifest["outputs"], wanted)]
            if promised != [list(y.shape) for y in wanted]:
                return Verdict("wrong", f"the manifest promises the shapes {promised} in run {run}")
            for y, got, want in zip(outputs, results, wanted):
                if got.shape != want.shape:
                    return Verdict("wrong", f"{y.name} has the shape {got.shape}, not {want.shape}, in run {run}")
                if (error := relative_error(got, want)) > runtime.tolerance:
                    return Verdict("wrong", f"{y.name} is off by {error:.2g} in run {run}")
    except pnnx_py.UnsupportedError as error:
        return Verdict("refused", "; ".join(f"{r.type}: {' '.join(r.reasons)}" for r in error.refusals))
    except pnnx_py.RunError as error:
        return Verdict("wrong", str(error))
    except pnnx_py.PnnxError as error:
        return Verdict("crashed", str(error))
    except Exception:
        return Verdict("crashed", traceback.format_exc(-2))
    return verdict


def _promised(port, want, sizes):
    """Only a run tells the axes that have counts."""
    counted = {count["axis"] for count in counts_of(port)}
    return [want.shape[a] if a in counted else evaluated(str(n), sizes) for a, n in enumerate(port["shape"])]


def shrink(draft, kind, runtime):
    """A small part of the graph that still gets a verdict of this kind."""

    def persists(outputs, cuts=()):
        model = draft.model(outputs, cuts)
        return model.graph.input and judge(draft, model, runtime).kind == kind

    outputs = next(([x.name] for x in draft.pool[1:] if persists([x.name])), draft.outputs)
    cuts = []
    for x in reversed(draft.pool):
        if x.name not in outputs and all(value.size for value in x.values) and persists(outputs, [*cuts, x.name]):
            cuts.append(x.name)
    return draft.model(outputs, cuts)


def trial(seed, explained=FAULTS, on="host", from_data=False):
    """The verdict on the graph of this seed. For the kinds in `explained`, the detail shows the part at fault."""
    runtime = runtime_named(on)
    draft = Generator(seed, runtime.precision, from_data)
    verdict = judge(draft, draft.model(draft.outputs), runtime)
    if verdict.kind not in explained:
        return verdict
    model = shrink(draft, verdict.kind, runtime)
    detail = judge(draft, model, runtime).detail
    listed = ", ".join(f"{w.name}={_shown(onnx.numpy_helper.to_array(w))}" for w in model.graph.initializer)
    del model.graph.initializer[:]
    return Verdict(verdict.kind, f"{detail}\nopset {draft.opset}: {onnx.printer.to_text(model.graph)}\n{listed}")


def _shown(weight):
    return weight.tolist() if weight.size <= (4 if weight.dtype.kind == "f" else 12) else f"rand{weight.shape}"
