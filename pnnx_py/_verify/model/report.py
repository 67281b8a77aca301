"""The report: one HTML page with no scripts, which loads nothing."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from types import MappingProxyType
from typing import Any, NamedTuple

from ..._errors import RunError
from .network import Layer, Network
from .reference import Reference
from .summaries import nothing
from .trace import Trace
from .verdict import Verdict

_REPEATS = 3
_AS_SHIPPED = {"num_threads": 1}
_WIDTH, _HEIGHT, _LEFT, _TOP = 900, 200, 88, 10  # on the left, room for a label such as "0.00058 ms"
_DECADES = range(-8, 2)
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --mark: #2f7ed8; --bad: #d93a2b; --good: #23914b; --rule: #8884 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em }
h1, p, li { overflow-wrap: anywhere }
h2 { margin: 1.8em 0 .4em; font-size: 1.2em }
pre { white-space: pre-wrap; overflow-wrap: anywhere }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15em 1.4em .15em 0; border-bottom: 1px solid var(--rule); text-align: left; white-space: nowrap }
tr[id] td:nth-child(3) { white-space: normal; overflow-wrap: anywhere; min-width: 16em }
tr:target { background: var(--rule) }
.good { color: var(--good) } .bad { color: var(--bad) }
svg { width: 100%; font-size: 12px } text { fill: currentColor } line { stroke: var(--rule) }
circle, rect { fill: var(--mark) } circle.bad { fill: var(--bad) } line.bad { stroke: var(--bad); stroke-dasharray: 5 }
</style>
"""


class Step(NamedTuple):
    layer: Layer
    shape: tuple[int, ...]
    seconds: float
    error: float | None  # None where the ONNX model has no tensor to compare with


class History(NamedTuple):
    """What only the conversion itself can tell. Files alone have none."""

    facts: Sequence[str] = ()
    nodes: Mapping[str, str] = MappingProxyType({})  # by layer name
    fired: Sequence[tuple[str, int]] = ()


def page(title: str, history: History, verdict: Verdict, reference: Reference, network: Network) -> str:
    ports = [
        [side, *(entry.get(key) or "" for key in ("name", "shape", "blob", "dtype", "mat_axes"))]
        for side in ("input", "output")
        for entry in network.manifest[f"{side}s"]
    ]
    parts = [
        _HEAD + _element("title", f"{title} on ncnn"),
        _element("h1", title),
        _element("p", verdict.conclusion, "good" if verdict.matches and not verdict.overflows else "bad"),
        _element("pre", "\n".join(verdict.findings)) if verdict.findings else "",
        f"<ul>{''.join(_element('li', fact) for fact in history.facts)}</ul>",
        "<h2>Inputs and outputs</h2>",
        _table(["", "name", "ONNX shape", "blob", "type", "axes in the Mat"], ports),
        f"<h2>Against {reference.runtime}</h2>",
        _table(verdict.table[0], verdict.table[1:]) if verdict.rows else "<p>ncnn gave no outputs.</p>",
        *_int8_section(network.manifest.get("int8", {}).get("layers", [])),
        *_layer_sections(history, verdict, reference, network),
        "<h2>Rules that fired</h2>" + _table(["rule", "times"], history.fired) if history.fired else "",
    ]
    return "\n".join([*parts, "</html>", ""])


def _int8_section(layers: Sequence[Mapping[str, Any]]) -> list[str]:
    rows = [
        [layer["node"], "int8" if layer["int8"] else f"float: {layer['why']}", layer.get("error", "")]
        for layer in sorted(layers, key=lambda layer: -(layer.get("error") or 0))
    ]
    about = "A layer's sensitivity is the error of the results when it alone is in int8, over their standard deviation."
    return ["<h2>int8</h2>", _element("p", about), _table(["ONNX node", "precision", "sensitivity"], rows)] * bool(rows)


def _layer_sections(history: History, verdict: Verdict, reference: Reference, network: Network) -> list[str]:
    if not (sample := verdict._sample):
        return []
    try:
        errors = Trace(reference, network, sample).errors
        timed = dataclasses.replace(network, options=_AS_SHIPPED)
        runs = [{r.blob: r for r in timed.stream(sample.feeds, timed.makers, nothing)} for _ in range(_REPEATS)]
    except RunError as error:
        return [_element("p", f"The layers cannot be compared: {error}")]
    steps = [
        Step(
            layer,
            runs[0][layer.outputs[0]].shape,
            sum(min(run[blob].seconds for run in runs) for blob in layer.outputs),
            max((errors[blob] for blob in layer.outputs if blob in errors), default=None),
        )
        for layer in network.layers
        if layer.type != "Input"
    ]
    total, by_type = sum(step.seconds for step in steps) or 1.0, defaultdict[str, float](float)
    for step in steps:
        by_type[step.layer.type] += step.seconds
    shares = ", ".join(
        f"{type_} {seconds / total:.0%}" for type_, seconds in sorted(by_type.items(), key=lambda pair: -pair[1])[:5]
    )
    rows = [
        [
            step.layer.line,
            step.layer.type + " (fp32)" * step.layer.pinned + " (int8)" * step.layer.is_int8,
            history.nodes.get(step.layer.name, step.layer.name),
            list(step.shape),
            "" if step.error is None else f"{step.error:.1e}",
            f"{1e3 * step.seconds:.3f}",
        ]
        for step in steps
    ]
    return [
        "<h2>Error along the layers</h2>",
        _element("p", f"The relative error of each blob that holds an ONNX tensor, on the sample “{sample.label}”."),
        _error_plot(steps, verdict.precision.tolerance),
        "<h2>Time for each layer</h2>",
        _element("p", f"{1e3 * total:.3g} ms on one CPU thread, layer by layer: {shares}."),
        _time_plot(steps),
        "<h2>Layers</h2>",
        _table(["line", "layer", "ONNX node", "shape", "rel error", "ms"], rows, anchored=True),
    ]


def _error_plot(steps: Sequence[Step], tolerance: float) -> str:
    def height(error: float) -> float:
        return min(1.0, (math.log10(max(error, 10.0 ** _DECADES[0])) - _DECADES[0]) / (len(_DECADES) - 1))

    marks = [
        _mark(
            step,
            f'circle cx="{x:.1f}" cy="{_y(height(step.error))}" r="3"',
            f"{step.error:.1e}",
            step.error > tolerance,
        )
        for x, step in _spread(steps)
        if step.error is not None
    ]
    level = _y(height(tolerance))
    limit = f'<line class="bad" x1="{_LEFT}" x2="{_WIDTH}" y1="{level}" y2="{level}"/>'
    label = f'<text x="{_LEFT + 4}" y="{level - 3}">tolerance</text>'
    return _plot(steps, {f"1e{n}": height(10.0**n) for n in _DECADES[::2]}, [limit, label, *marks])


def _time_plot(steps: Sequence[Step]) -> str:
    longest = max((step.seconds for step in steps), default=0) or 1.0
    width, marks = min(16, max(1, 0.8 * (_WIDTH - _LEFT) / (len(steps) + 1))), []
    for x, step in _spread(steps):
        share = step.seconds / longest
        bar = f'rect x="{x - width / 2:.1f}" y="{_y(share)}" width="{width:.1f}" height="{_HEIGHT * share:.1f}"'
        marks.append(_mark(step, bar, f"{1e3 * step.seconds:.3f} ms"))
    return _plot(steps, {f"{1e3 * longest * share:.2g} ms": share for share in (0, 0.5, 1)}, marks)


def _spread(steps: Sequence[Step]) -> list[tuple[float, Step]]:
    return [(_LEFT + (n + 0.5) * (_WIDTH - _LEFT) / len(steps), step) for n, step in enumerate(steps)]


def _y(share: float) -> float:
    return round(_TOP + _HEIGHT * (1 - share), 1)


def _mark(step: Step, tag: str, value: str, bad: bool = False) -> str:
    """A shape that names its layer under the pointer, and leads to its row."""
    tip = _element("title", f"{step.layer}: {value}")
    return f'<a href="#line{step.layer.line}"><{tag} class="{"bad" * bad}">{tip}</{tag.split()[0]}></a>'


def _plot(steps: Sequence[Step], ticks: dict[str, float], marks: Iterable[str]) -> str:
    grid = [
        f'<line x1="{_LEFT}" x2="{_WIDTH}" y1="{_y(share)}" y2="{_y(share)}"/>'
        f'<text x="{_LEFT - 6}" y="{_y(share) + 4}" text-anchor="end">{label}</text>'
        for label, share in ticks.items()
    ]
    lines = [
        f'<text x="{x:.1f}" y="{_y(0) + 18}" text-anchor="middle">line {step.layer.line}</text>'
        for x, step in _spread(steps)[len(steps) // 16 :: len(steps) // 8 + 1]
    ]
    return "\n".join([f'<svg viewBox="0 0 {_WIDTH + 24} {_y(0) + 24}">', *grid, *lines, *marks, "</svg>"])


def _element(tag: str, text: Any, style: str = "") -> str:
    """All text from the model goes through here."""
    return f'<{tag} class="{style}">{escape(str(text))}</{tag}>' if style else f"<{tag}>{escape(str(text))}</{tag}>"


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]], anchored: bool = False) -> str:
    lines = ["<tr>" + "".join(_element("th", heading) for heading in headings)]
    for row in rows:
        lines.append((f'<tr id="line{row[0]}">' if anchored else "<tr>") + "".join(_element("td", x) for x in row))
    return "\n".join(['<div class="scroll"><table>', *lines, "</table></div>"])
