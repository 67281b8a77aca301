"""Opening a PyTorch model: it is exported to ONNX, and the export is held to PyTorch's own results."""

from __future__ import annotations

import importlib.util
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._errors import ModelError, OptionError, RunError, listing
from .._ir.graph import Graph
from .._readers import check_is_model
from .._readers.torch.export import NO_HINTS, Export, Hints
from .._readers.torch.formats import extra_files, format_of, is_torch_model

if TYPE_CHECKING:
    from .._readers.input_shapes import InputShapes

_PACKAGES = ("torch", "onnxscript", "onnxruntime")


def opened(model: Any, shapes: InputShapes, example_inputs: Any = None, hints: Hints = NO_HINTS) -> Any:
    """Gives an `Export`. Any other model stays as it is."""
    path = Path(model) if isinstance(model, str | PathLike) else None
    format_ = format_of(path) if path else None
    if not format_ and not is_torch_model(model):
        if example_inputs is not None:
            if not path and not isinstance(model, Graph):
                check_is_model(model)
            raise OptionError("example_inputs are for a torch.nn.Module, TorchScript or an exported program")
        return model
    if missing := [package for package in _PACKAGES if not importlib.util.find_spec(package)]:
        what = f"{path} is {format_.value}, which" if format_ else "a PyTorch model"
        raise ModelError(f"{what} needs the extra `torch`: pip install {' '.join(missing)}")
    from .._readers.torch.reader import attempts, load
    from .._readers.torch.traced_inputs import traced_inputs

    if path and format_:
        model, hints = load(path, format_), hints._replace(traced=traced_inputs(path))
    failures = []
    for attempt in attempts(model, shapes, example_inputs, hints):
        try:
            _check(export := attempt())
        except ModelError as failure:
            failures.append(failure)
        else:
            for key, text in (extra_files(path) if path else {}).items():
                export.proto.metadata_props.add(key=key, value=text)
            return export._replace(name=path.name) if path else export
    raise failures[0]


def opened_as(model: Any, manifest: Mapping[str, Any], shapes: InputShapes, example_inputs: Any) -> Any:
    """For the inputs of a conversion. Without its manifest, `shapes` must tell them."""
    if not manifest:
        return opened(model, shapes, example_inputs)
    inputs = manifest["inputs"]
    hints = Hints(sizes=manifest.get("sample_sizes", ()))
    return opened(model, dict(enumerate(entry["shape"] for entry in inputs)), example_inputs, hints)


def _check(export: Export) -> None:
    """Exporters have faults that they do not report, and a conversion would carry them faithfully into ncnn."""
    from .._verify.compare import relative_error
    from .._verify.model.pytorch import TorchReference
    from .._verify.model.reference import Reference
    from .._verify.model.samples import Sample
    from .._verify.model.verdict import FP32, answered, judge

    reference = TorchReference(export)
    if any(node.op_type.startswith(("Random", "Bernoulli", "Multinomial")) for node in reference.nodes):
        export.notes.append("the model draws random numbers, so its export was not compared with PyTorch")
        return
    samples = [Sample("", dict(zip(reference.inputs, arrays)), n > 0) for n, arrays in enumerate(export.examples)]
    for sample, want in answered(reference, samples, reference.outputs):
        try:
            got = Reference.run(reference, sample.feeds, reference.outputs)
        except RunError as error:
            raise ModelError(f"the model's export to ONNX cannot be compared with PyTorch, since {error}") from error
        verdicts = judge(reference, sample, got, want, FP32)
        if wrong := [name for name, verdict in verdicts.items() if verdict == "MISMATCH"]:
            worst = max(relative_error(got[name], want[name]) for name in wrong)
            raise ModelError(
                f"the model's export to ONNX differs from PyTorch in {listing(wrong)}, by a relative error of "
                f"{worst:.2g} on inputs of {[list(array.shape) for array in sample.feeds.values()]}\n"
                "Check that the model is in fp32 and in eval mode, and keeps no state between calls. Otherwise the "
                "exporter gets an operator wrong: convert the submodules to find it, and spell it another way."
            )
