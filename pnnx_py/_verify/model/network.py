"""Converted files: their layers, and running them on samples."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._errors import ModelError, listing
from ..._ir.schema import Array
from ..._ir.text.lines import MAGIC
from ..._ncnn.decoding import first_state
from ..._ncnn.feature_mask import FEATURE_MASK, Without
from ..._ncnn.writer import FP16_TAG
from ..runtimes import EXACT
from .decoding import steps_of, takes_single_tokens
from .mats import blobs_of, to_mat
from .runner import Fault, Options, Result, Runner, Summary
from .summaries import nothing

# The parameter that says that a layer is quantised, in files from any tool.
_INT8_TERMS = dict.fromkeys(("Convolution", "ConvolutionDepthWise", "GRU", "InnerProduct", "LSTM", "RNN"), "8")
_INT8_TERMS |= dict.fromkeys(("Embed", "Gemm", "MultiHeadAttention", "SDPA"), "18")


class Layer(NamedTuple):
    line: int
    type: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    words: tuple[str, ...]  # its parameters, as written

    @property
    def params(self) -> dict[str, str]:
        return dict(word.partition("=")[::2] for word in self.words)

    @property
    def without(self) -> Without:
        mask = self.params.get(str(FEATURE_MASK), "")
        return Without(int(mask) if mask.isdecimal() else 0)

    @property
    def pinned(self) -> bool:
        """To fp32."""
        return Without.FP16_STORAGE in self.without

    @property
    def is_int8(self) -> bool:
        return self.params.get(_INT8_TERMS.get(self.type, ""), "0") != "0"

    def __str__(self) -> str:
        return f"{self.type} {listing([self.name])} (line {self.line})"


@dataclass(frozen=True, eq=False)
class Network:
    """`dataclasses.replace` makes a variant, with other files or options, that runs in the same process."""

    param: Path
    weights: Path
    manifest: Mapping[str, Any]
    runner: Runner
    options: Options = field(default_factory=lambda: EXACT)

    def __post_init__(self) -> None:
        for path in (self.param, self.weights):
            if not path.is_file():
                raise ModelError(f"there is no file {path}; convert the model first, or give --param and --bin")

    @cached_property
    def has_fp16_weights(self) -> bool:
        words = self.weights.stat().st_size // 4
        return bool(words) and int.from_bytes(FP16_TAG, "little") in np.memmap(self.weights, "<u4", "r", shape=words)

    @cached_property
    def layers(self) -> list[Layer]:
        """Also checks the wiring, which ncnn takes on trust."""
        rows = [(n, line.split()) for n, line in enumerate(self.param.read_text(errors="replace").splitlines(), 1)]
        rows = [(n, words) for n, words in rows if words]
        if len(rows) < 2 or rows[0][1] != [MAGIC]:
            raise Fault(f"{self.param} does not start as a .param file does, with {MAGIC} and two counts")
        layers, made, read = [self._layer(*row) for row in rows[2:]], set[str](), set[str]()
        for layer in layers:
            for blob in layer.inputs:
                if blob not in made or blob in read:
                    why = "which has another reader" if blob in read else "which no layer before it makes"
                    raise Fault(f"{layer} reads the blob {listing([blob])}, {why}")
                read.add(blob)
            made.update(layer.outputs)
        if rows[1][1] != (counts := [str(len(layers)), str(len(made))]):
            raise Fault(f"{self.param} has {counts[0]} layers and {counts[1]} blobs, not {' and '.join(rows[1][1])}")
        for entry in (*self.manifest["inputs"], *self.manifest["outputs"]):
            if missing := [blob for blob in blobs_of(entry) if blob not in made]:
                raise Fault(f"{self.param} has no blob {listing(missing)} for {listing([entry['name']])}")
        return layers

    def _layer(self, line: int, words: list[str]) -> Layer:
        if len(words) < 4 or not all(map(str.isdecimal, words[2:4])) or len(words) < 4 + sum(map(int, words[2:4])):
            raise Fault(f"line {line} of {self.param} is not a layer with its blobs")
        middle, end = 4 + int(words[2]), 4 + int(words[2]) + int(words[3])
        return Layer(line, words[0], words[1], tuple(words[4:middle]), tuple(words[middle:end]), tuple(words[end:]))

    @cached_property
    def makers(self) -> dict[str, Layer]:
        """The layer that computes each blob, in order. Inputs are not computed, and caches cannot be read."""
        caches = {pair["output"] for pair in self.manifest.get("state", ()) if not pair["zeros"]}
        return {x: layer for layer in self.layers if layer.type != "Input" for x in layer.outputs if x not in caches}

    def outputs(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """Takes the model's inputs by name, and gives the output Mats by blob. Raises `Fault`."""
        blobs = [blob for entry in self.manifest["outputs"] for blob in blobs_of(entry)]
        return {result.blob: result.value for result in self.stream(feeds, blobs, in_steps=True)}

    def stream(
        self,
        feeds: Mapping[str, Array],
        blobs: Iterable[str],
        summary: Summary | Mapping[str, Summary] | None = None,
        *,
        in_steps: bool = False,
        replaced: Mapping[str, Array] | None = None,
    ) -> Iterator[Result]:
        """The blobs, one at a time and in the order of the layers. A `Fault` names the layer.

        `summary` comes in place of each blob, or of those for which it has an entry. `in_steps` makes a decoder take
        its tokens in several steps, and gives the blobs of the last. The `replaced` blobs are fed, not computed.
        """
        wanted = {blob: summary.get(blob) if isinstance(summary, Mapping) else summary for blob in blobs}
        pending = sorted(wanted, key=lambda blob: self.makers[blob].line if blob in self.makers else 0)
        results, done = self._start(feeds, {blob: wanted[blob] for blob in pending}, in_steps, replaced or {}), 0
        try:
            for result in results:
                done += 1
                yield result
        except Fault as fault:
            if wanted.keys() >= self.makers.keys() and pending[done] in self.makers:
                raise Fault(f"at {self.makers[pending[done]]}, {fault}") from None
            if not wanted.keys() >= self.makers.keys():  # layer by layer, to see which one fails
                list(self.stream(feeds, self.makers, nothing))
            raise

    def _start(
        self,
        feeds: Mapping[str, Array],
        blobs: Mapping[str, Summary | None],
        in_steps: bool,
        replaced: Mapping[str, Array],
    ) -> Iterator[Result]:
        if self.layers and self.runner.loaded is not self:
            try:
                self.runner.load(self.param, self.weights, self.options, owner=self)
            except Fault as fault:
                raise Fault(f"while loading the files, {fault}") from None
        entries = self.manifest["inputs"]
        mats = {entry["blob"]: to_mat(entry, feeds[entry["name"]]) for entry in entries}
        mats |= {blob: np.zeros(shape, np.float32) for blob, shape in first_state(self.manifest).items()}
        if (in_steps and "decoder" in self.manifest) or takes_single_tokens(self.manifest):
            *earlier, mats = steps_of(self.manifest, mats)
            for step in earlier:
                list(self.runner.run(step, {}, carried={p["input"]: p["output"] for p in self.manifest["state"]}))
        batched = [entry["blob"] for entry in entries if entry.get("batch_axis") is not None]
        return self.runner.run({**mats, **replaced}, blobs, batched)
