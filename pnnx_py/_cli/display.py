"""What the commands show: progress, tables and the summary of a conversion."""

import contextlib
import itertools
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from .._driver.convert import Conversion
from .._ncnn.manifest import checks_text, counts_of, pixels_text, ports_of, random_text
from .._quantise.outcome import outcome_lines

_WIDEST_ALIGNED = 50
_LONGEST_SIZE = 20
_MOST_ALIKE = 3
_UNCHECKED = "activations were not checked for fp16, which phones compute in; give real inputs with --sample to check"


@contextlib.contextmanager
def progress(steps: Sequence[str], *, quiet: bool = False) -> Iterator[Callable[[str], None]]:
    """Yields a function to call with each step that is done, or other news. A terminal shows what is under way."""

    def show(text: str) -> None:
        if not quiet and sys.stderr.isatty():
            click.echo(f"\r{text:{_WIDEST_ALIGNED}}\r", nl=False, err=True)

    def start(position: int) -> None:
        show(f"[{position + 1}/{len(steps)}] {steps[position]}")

    start(0)
    try:
        yield lambda done: start(steps.index(done) + 1) if done in steps else show(done)
    finally:
        show("")


def table(rows: Sequence[Sequence[Any]], right: Sequence[int] = ()) -> list[str]:
    """Aligned lines. The columns in `right` hold numbers."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(len(cell) if len(cell) <= _WIDEST_ALIGNED else 0 for cell in column) for column in zip(*cells)]
    aligned = [[(c.rjust if n in right else c.ljust)(widths[n]) for n, c in enumerate(row)] for row in cells]
    return ["  ".join(row).rstrip() for row in aligned]


def shape_text(shape: Sequence[Any] | None) -> str:
    """A long formula is left to the JSON. A name is kept, since assumptions refer to it."""
    dims = (text if len(text) <= _LONGEST_SIZE or text.isidentifier() else "..." for text in map(str, shape or ()))
    return "?" if shape is None else f"[{', '.join(dims)}]"


def _folded(rows: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    """Many neighbouring ports of one type and shape share a line."""
    folded: list[Sequence[str]] = []
    for (side, dtype, shape), group in itertools.groupby(rows, lambda row: (row[0], *row[2:4])):
        if len(alike := list(group)) > _MOST_ALIKE:
            (_, blob, *_, name), (_, last_blob, *_, last_name) = alike[0], alike[-1]
            alike = [(side, f"{blob}..{last_blob}", dtype, shape, f"{name}..{last_name} ({len(alike)})")]
        folded += alike
    return folded


def _state_text(manifest: dict[str, Any]) -> str:
    state, most = manifest["state"], manifest["decoder"]["max_length"]
    limit = f", for up to {most:,} tokens" if most else ""
    return f"keeps {len(state)} cache(s) from step to step{limit}; call generate(prompt_ids) in the script"


def _data_size_lines(manifest: dict[str, Any]) -> list[str]:
    outputs: dict[str, list[str]] = {}
    for entry in manifest["outputs"]:
        for count in counts_of(entry):
            outputs.setdefault(count["blob"], []).append(f"axis {count['axis']} of {entry['name']!r}")
    lines = [
        f"{blob} tells the length of {', '.join(axes)}; at 0 the Mat holds filler" for blob, axes in outputs.items()
    ]
    shown = set(re.findall(r"\w+", str([entry["shape"] for entry in manifest["outputs"]])))
    return [
        f"{name} comes from {size['from']}" for name, size in manifest.get("data_sizes", {}).items() if name in shown
    ] + lines


def summary(conversion: Conversion, paths: Sequence[Path]) -> str:
    graph, manifest = conversion.graph, conversion.manifest
    ports, layers = ports_of(graph, manifest), len(graph) - len(graph.outputs) - len(graph.counts)
    rows = _folded([(side, e["blob"], e["dtype"], shape_text(x.shape), repr(e["name"])) for side, e, x in ports])
    return "\n".join(
        [
            *(f"wrote {path} ({path.stat().st_size:,} bytes)" for path in paths),
            *table(rows),
            *_data_size_lines(manifest),
            *([_state_text(manifest)] if "decoder" in manifest else []),
            *(f"{e['blob']} takes {pixels_text(e['pixels'])}" for e in manifest["inputs"] if "pixels" in e),
            *([random_text(manifest["random"])] if "random" in manifest else []),
            f"{conversion.source_nodes:,} node(s) in, {layers:,} layer(s) out",
            *(outcome_lines(manifest["int8"]) if "int8" in manifest else []),
            f"needs ncnn {manifest['ncnn_version']} or newer",
            *[f"assumes {', '.join(manifest['assumes'])}"] * bool(manifest["assumes"]),
            *(f"a run fails unless {check}" for check in checks_text(manifest)),
            *(f"note: {note}" for note in graph.notes),
            *[_UNCHECKED] * (not graph.is_measured and not graph.target.fp32),
        ]
    )
