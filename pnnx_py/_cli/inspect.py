"""`pnnx-py inspect`."""

import json
from typing import Any

import click

from .._driver.inspection import describe_model
from .._errors import UnsupportedError
from .._ir.graph import Graph
from .display import progress, shape_text, table
from .options import Job, takes_job


@click.command(short_help="Describe a model, and say whether it converts.")
@takes_job
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def inspect(job: Job, as_json: bool) -> None:
    """Lists MODEL's inputs, outputs and nodes with shapes, parameters and FLOPs, and what blocks its conversion.

    \b
    Example: pnnx-py inspect model.onnx --input-shape images=1,3,640,640
    """
    report: dict[str, Any] = {}
    refused, graphs = None, []
    with progress(["read", *job.pipeline.names, "check"]) as done:

        def observe(step: str, graph: Graph) -> None:
            graphs.append(graph)
            if step == "raise":
                report.update(describe_model(graph))
            done(step)

        try:
            job.opened().convert(observe)
        except UnsupportedError as error:
            if not graphs:  # it could not even be read
                raise
            refused = error
    report = (report or describe_model(graphs[0])) | {"notes": graphs[0].notes, "converts": refused is None}
    report["blockers"] = [refusal._asdict() for refusal in (refused.refusals if refused else ())]
    click.echo(json.dumps(report, indent=1) if as_json else "\n".join([*_lines(report), str(refused or "it converts")]))


def _lines(report: dict[str, Any]) -> list[str]:
    def tensors(entries: list[dict[str, Any]]) -> tuple[str, str]:
        names = (entry["name"] if entry["name"].isprintable() else repr(entry["name"]) for entry in entries)
        return " ".join(shape_text(entry["shape"]) for entry in entries), ", ".join(names)

    ports = [(side, e["dtype"] or "?", *tensors([e])) for side in ("input", "output") for e in report[f"{side}s"]]
    rows = [("type", "parameters", "FLOPs", "shape", "tensor")]
    rows += [(n["type"], f"{n['parameters']:,}", f"{n['flops']:,}", *tensors(n["outputs"])) for n in report["nodes"]]
    rows.append(("total", f"{report['parameters']:,}", f"{report['flops']:,}", "", ""))
    sizes = ", ".join(f"{name}={size}" for name, size in report["flops_at"].items())
    notes = [*report["notes"], *[f"FLOPs are counted at {sizes}"] * bool(sizes)]
    if any(entry["shape"] is None for entry in report["outputs"]):
        notes.append("the totals leave out the FLOPs of nodes whose shape is unknown")
    return [*table(ports), "", *table(rows, right=(1, 2)), "", *(f"note: {note}" for note in notes)]
