"""A conversion from end to end."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from ._errors import OptionError, listing, suggestion
from ._files import write_together
from ._ir.graph import Graph
from ._ncnn.legality import check_legal
from ._ncnn.manifest import manifest_of
from ._ncnn.script import usage_script
from ._ncnn.writer import param_text, write_weights
from ._pipeline import Pipeline
from ._readers import Model, read


class Conversion:
    """A graph of ncnn layers, checked and ready to be saved."""

    def __init__(self, graph: Graph, *, fp16: bool = False) -> None:
        check_legal(graph)
        self.graph, self._fp16 = graph, fp16
        self.manifest: dict[str, Any] = manifest_of(graph)

    def save(self, folder: str | PathLike[str], stem: str = "model") -> list[Path]:
        """Writes the `.param`, the `.bin`, the manifest and the usage script: all of them, or none."""
        param, weights, manifest, script = paths = output_paths(Path(folder), stem)
        write_together(
            {
                param: param_text(self.graph),
                weights: lambda file: write_weights(self.graph, file, self._fp16),
                manifest: json.dumps(self.manifest, indent=1, ensure_ascii=False) + "\n",
                script: usage_script(self.graph, self.manifest, param.name, weights.name),
            }
        )
        return paths


def output_paths(folder: Path, stem: str) -> list[Path]:
    return [folder / f"{stem}{ending}" for ending in (".ncnn.param", ".ncnn.bin", ".ncnn.json", "_ncnn.py")]


def load(
    model: Model, *, input_shapes: Mapping[str, Sequence[int | str]] | None = None, pipeline: Pipeline | None = None
) -> Graph:
    """The model as a graph of core operators, to walk, edit and then `convert`."""
    graph = read(model, input_shapes)
    (pipeline or Pipeline()).run(graph, through="raise")
    return graph


def convert(
    model: Model | Graph,
    *,
    input_shapes: Mapping[str, Sequence[int | str]] | None = None,
    channels_first: Iterable[str] = (),
    fp16: bool = False,
    pipeline: Pipeline | None = None,
    observe: Callable[[str, Graph], object] | None = None,
) -> Conversion:
    """Converts a path, an `onnx.ModelProto` or, in place, a graph. `observe` sees it as read and after each pass."""
    if isinstance(model, Graph) and input_shapes:
        raise OptionError("a graph has its shapes already; give `input_shapes` to `load`")
    graph = model if isinstance(model, Graph) else read(model, input_shapes)
    for name in channels_first:
        _set_port_option(graph, name, channels_first=True)
    if observe:
        observe("read", graph)
    (pipeline or Pipeline()).run(graph, observe=observe)
    return Conversion(graph, fp16=fp16)


def _set_port_option(graph: Graph, name: str, **options: Any) -> None:
    ports = graph.inputs + graph.outputs
    names = [port.params["name"] for port in ports]
    if name not in names:
        raise OptionError(f"the model has no input or output {name!r}, only {listing(names)}{suggestion(name, names)}")
    for port in ports:
        if port.params["name"] == name:
            port.params |= options
