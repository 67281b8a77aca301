"""A conversion from end to end."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from os.path import relpath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._errors import ModelError, OptionError, UnsupportedError
from .._ir.graph import Graph, Stage
from .._ncnn.legality import check_legal
from .._ncnn.manifest import manifest_of
from .._ncnn.script import usage_script
from .._ncnn.target import target_for
from .._ncnn.writer import param_text, write_weights
from .._quantise.wishes import Wishes, wishes_for
from .._readers import Model, read
from .._readers.torch.export import Export, TorchModel
from .._verify.model.sources import Source, Sources, files_of, sources_in
from .decoder import suggest_kv_cache, with_kv_cache, with_presents
from .decoder.merged import take_both_branches
from .input_files import called, model_file
from .input_values import InputValues, draws_for, fix_inputs
from .int8 import with_int8, with_own_scales
from .output_files import Contents, write_together
from .pipeline import Pipeline
from .pixels import PerInput, with_pixels
from .ports import name_blobs, put_channels_first
from .pytorch import opened

if TYPE_CHECKING:
    from .._verify.model.runner import Python


class Conversion:
    """A graph of ncnn layers, checked and ready to be saved."""

    def __init__(self, graph: Graph, *, fp16: bool = False, source_nodes: int = 0) -> None:
        check_legal(graph)
        self.graph, self.source_nodes, self._fp16 = graph, source_nodes, fp16 or graph.target.fp16
        self.manifest: dict[str, Any] = manifest_of(graph)
        if custom := self.manifest["custom_layers"]:
            graph.notes.append(f"stock ncnn cannot load this; register the custom layer(s) {', '.join(custom)} first")

    def save(self, folder: str | PathLike[str], stem: str = "model", *, cpp: bool = False) -> list[Path]:
        """Writes the `.param`, the `.bin`, the manifest, the usage script and, with `cpp`, a header: all, or none."""
        paths = output_paths(Path(folder), stem, cpp)
        write_together(ncnn_files(self, *paths))
        return paths


def ncnn_files(
    conversion: Conversion,
    param: Path,
    weights: Path,
    manifest: Path,
    script: Path,
    header: Path | None = None,
    *,
    functions: Sequence[str] = (),
) -> Contents:
    """`functions` go into the script."""
    graph, (param_name, weights_name) = conversion.graph, (relpath(path, script.parent) for path in (param, weights))
    files: Contents = {
        param: param_text(graph),
        weights: lambda file: write_weights(graph, file, conversion._fp16),
        manifest: json.dumps(conversion.manifest, indent=1, ensure_ascii=False) + "\n",
        script: usage_script(graph, conversion.manifest, param_name, weights_name, *functions),
    }
    if header:
        from .._ncnn.header import cpp_header

        files[header] = cpp_header(graph, conversion.manifest, header.stem, param_name, weights_name)
    return files


def save_ir(graph: Graph, folder: str | PathLike[str], stem: str = "model") -> list[Path]:
    """Writes a graph from `load` as a `.pnnx.param` and a `.pnnx.bin`, which `load` and `convert` read."""
    from .ir_files import ir_files

    write_together(ir_files(graph, *(paths := ir_paths(Path(folder), stem))))
    return paths


def ir_paths(folder: Path, stem: str) -> list[Path]:
    return [folder / f"{stem}.pnnx.param", folder / f"{stem}.pnnx.bin"]


def output_paths(folder: Path, stem: str, cpp: bool = False) -> list[Path]:
    endings = [".ncnn.param", ".ncnn.bin", ".ncnn.json", "_ncnn.py", *["_ncnn.hpp"] * cpp]
    return [folder / f"{stem}{ending}" for ending in endings]


def input_files(model: object, pipeline: Pipeline, sources: Sequence[Source] = ()) -> dict[Path, str]:
    return model_file(model) | called("a pattern file", pipeline._pattern_files) | called("a sample", files_of(sources))


def load(
    model: Model | TorchModel,
    *,
    example_inputs: Any = None,
    input_shapes: Mapping[str, Sequence[int | str]] | None = None,
    input_values: InputValues | None = None,
    start_at: Sequence[str] = (),
    end_at: Sequence[str] = (),
    seed: int | None = None,
    seed_input: bool = False,
    pipeline: Pipeline | None = None,
) -> Graph:
    """The model as a graph of core operators, to walk, edit and then `convert`."""
    pipeline = pipeline or Pipeline()
    model = opened(model, input_shapes or {}, example_inputs)
    graph = _graph_of(model, input_shapes or {}, input_values or {}, start_at, end_at, pipeline)
    graph.draws = draws_for(seed, seed_input)
    take_both_branches(graph)
    pipeline.run(graph, through="raise")
    return graph


def convert(
    model: Model | TorchModel | Graph,
    *,
    example_inputs: Any = None,
    input_shapes: Mapping[str, Sequence[int | str]] | None = None,
    input_values: InputValues | None = None,
    start_at: Sequence[str] = (),
    end_at: Sequence[str] = (),
    seed: int | None = None,
    seed_input: bool = False,
    channels_first: Iterable[str] = (),
    mean: PerInput = None,
    std: PerInput = None,
    swap_rb: bool = False,
    blob_names: Mapping[str, str] | None = None,
    keep_names: bool = False,
    fp16: bool = False,
    int8: bool | None = None,
    int8_budget: float | None = None,
    force_int8: Iterable[str] = (),
    keep_float: Iterable[str] = (),
    kv_cache: bool = False,
    all_logits: bool = False,
    precision: str = "auto",
    target: str | None = None,
    ncnn_version: int | None = None,
    samples: Sources | None = None,
    python: Python = None,
    pipeline: Pipeline | None = None,
    observe: Callable[[str, Graph], object] | None = None,
    progress: Callable[[str], object] | None = None,
) -> Conversion:
    """Converts a path, an ONNX or PyTorch model in memory or, in place, a graph.

    `observe` sees it as read and after each pass. `progress` is told what calibration is doing.
    """
    model = opened(model, input_shapes or {}, example_inputs)
    pipeline = with_kv_cache(with_pixels(pipeline or Pipeline(), mean, std, swap_rb), model, kv_cache, all_logits)
    if kv_cache and end_at and not isinstance(model, Graph):
        end_at = with_presents(model, _names(end_at))
    channels_first, sources = _names(channels_first), sources_in(samples)
    wishes = wishes_for(bool(int8), int8_budget, _names(force_int8), _names(keep_float), has_samples=bool(sources))

    def prepared(shapes: Mapping[str, Sequence[int | str]], more_values: InputValues) -> Graph:
        graph = _graph_of(model, shapes, {**(input_values or {}), **more_values}, start_at, end_at, pipeline)
        if seed is not None or seed_input:
            if graph.stage > Stage.READ:
                raise OptionError("a graph has drawn its random numbers already; give the seed to `load`")
            graph.draws = draws_for(seed, seed_input)
        put_channels_first(graph, channels_first)
        if blob_names or keep_names:
            name_blobs(graph, blob_names or {}, keep_names)
        graph.target = target_for(target, ncnn_version, fp16=fp16, precision=precision, int8=bool(int8), steps=kv_cache)
        return graph

    def finished(graph: Graph, pipeline: Pipeline, observe: Callable[[str, Graph], object] | None = None) -> Conversion:
        source_nodes = _node_count(graph)
        if observe:
            observe("read", graph)
        if not kv_cache:
            take_both_branches(graph)
        pipeline.run(graph, through="raise", observe=observe)
        if not kv_cache:
            suggest_kv_cache(graph)
        if int8 is None:
            pipeline = with_own_scales(pipeline, graph)
        pipeline.run(graph, after="raise", observe=observe)
        return Conversion(graph, fp16=fp16, source_nodes=source_nodes)

    graph = prepared(input_shapes or {}, {})
    declared = {port.params["name"]: port.outputs[0].shape for port in graph.inputs}
    try:
        with _with_samples(pipeline, sources, python, wishes, progress) as whole:
            conversion = finished(graph, whole, observe)
    except UnsupportedError as error:
        from .refusals import complete

        complete(error, model, graph, declared, pipeline, lambda *given: finished(prepared(*given), pipeline))
        raise
    except ModelError as error:
        from .refusals import explain_sizes

        explain_sizes(error, graph, declared)
        raise
    if (seed is not None or seed_input) and not graph.draws.streams:
        graph.notes.append("the model draws no random numbers, so it takes no seed")
    if sources:
        from .._verify.model.samples import Samples

        graph.notes += Samples(sources, conversion.manifest).notes
    return conversion


@contextlib.contextmanager
def _with_samples(
    pipeline: Pipeline,
    sources: Sequence[Source],
    python: Python,
    wishes: Wishes | None,
    progress: Callable[[str], object] | None,
) -> Iterator[Pipeline]:
    """The pipeline with the passes that quantise, and those that run the graph if there is anything to run it on."""
    if not sources:
        yield with_int8(pipeline, wishes)
        return
    from .._verify.model.runner import Runner
    from .bench import Bench

    with Runner(python) as runner:
        bench = Bench(sources, runner)
        pipeline = with_int8(pipeline, wishes, bench, progress)._copy()
        pipeline.insert(bench.pin_overflows, before="widen_blobs")
        yield pipeline


def _graph_of(
    model: Model | Graph,
    input_shapes: Mapping[str, Sequence[int | str]],
    input_values: InputValues,
    start_at: Sequence[str],
    end_at: Sequence[str],
    pipeline: Pipeline,
) -> Graph:
    if isinstance(model, Graph):
        if input_shapes or input_values or start_at or end_at:
            raise OptionError("a graph has its inputs and outputs already; give their shapes and values to `load`")
        if model.stage > Stage.RAISED:
            raise OptionError("the graph has been converted already, in place; load the model again")
        model.prune()  # its builder may have added operators that nothing reads
        return model
    if start_at or end_at:
        from .parts import Cutter

        graph = Cutter(model, input_shapes, pipeline, input_values).read(_names(start_at), _names(end_at))
    else:
        fix_inputs(graph := read(model, input_shapes), input_values)
    if isinstance(model, Export):
        model.annotate(graph)
    return graph


def _names(names: Iterable[str]) -> list[str]:
    """A string is one name, not one for each letter."""
    return [names] if isinstance(names, str) else list(names)


def _node_count(graph: Graph) -> int:
    """With those of branches and loops: a merged decoder is a single If."""
    inner = (value for node in graph for value in node.params.values() if isinstance(value, Graph))
    return len(graph) - len(graph.inputs) - len(graph.outputs) - len(graph.measures) + sum(map(_node_count, inner))
