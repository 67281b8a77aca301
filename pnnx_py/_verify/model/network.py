"""Converted files, run on an ncnn that may crash without taking this process along."""

import contextlib
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._errors import ModelError, RunError, listing
from ..._ir.schema import Array
from ..._ir.text.lines import MAGIC
from ..._ncnn.writer import FP16_TAG
from ..runtimes import require
from .mats import to_mat


class Fault(RunError):
    """The files are damaged, or ncnn fails on them."""


class Layer(NamedTuple):
    line: int
    type: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    pinned: bool  # to fp32, by its feature mask

    def __str__(self) -> str:
        return f"{self.type} {listing([self.name])} (line {self.line})"


class Run(NamedTuple):
    version: str
    mats: list[dict[str, Array]]  # for each sample
    seconds: dict[str, float]  # for each blob, the least over the samples


@dataclass
class Network:
    param: Path
    weights: Path
    manifest: Mapping[str, Any]
    options: Mapping[str, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require("ncnn")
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
            if entry["blob"] not in made:
                raise Fault(f"{self.param} has no blob {listing([entry['blob']])} for {listing([entry['name']])}")
        return layers

    def _layer(self, line: int, words: list[str]) -> Layer:
        if len(words) < 4 or not all(map(str.isdecimal, words[2:4])) or len(words) < 4 + sum(map(int, words[2:4])):
            raise Fault(f"line {line} of {self.param} is not a layer with its blobs")
        middle, end = 4 + int(words[2]), 4 + int(words[2]) + int(words[3])
        pinned = any(word[:3] == "31=" and word[3:].isdecimal() and int(word[3:]) & 2 for word in words[end:])
        return Layer(line, words[0], words[1], tuple(words[4:middle]), tuple(words[middle:end]), pinned)

    def run(self, samples: Sequence[Mapping[str, Array]], *, every_blob: bool = False) -> Run:
        """Takes the ONNX model's inputs by name, and gives the output Mats, or all Mats. Raises `Fault`."""
        makers = {blob: layer for layer in self.layers if layer.type != "Input" for blob in layer.outputs}
        blobs = list(makers) if every_blob else [entry["blob"] for entry in self.manifest["outputs"]]
        entries = self.manifest["inputs"]
        feeds = [{entry["blob"]: to_mat(entry, sample[entry["name"]]) for entry in entries} for sample in samples]
        batched = [entry["blob"] for entry in entries if entry.get("batch_axis") is not None]
        options = {**self.options, "lightmode": not every_blob}
        results, failure = _in_worker(self.param, self.weights, options, feeds, batched, blobs)
        if not results:
            raise Fault(f"while loading the files, {failure}")
        if failure:
            sample, position = divmod(len(results) - 1, len(blobs))
            if every_blob:
                raise Fault(f"at {makers[blobs[position]]}, {failure}")
            self.run(samples[sample : sample + 1], every_blob=True)  # names the layer, if it fails again
            raise Fault(failure)
        by_sample = [dict(zip(blobs, results[1 + n * len(blobs) :])) for n in range(len(samples))]
        mats = [{blob: mat for blob, (mat, _) in found.items()} for found in by_sample]
        return Run(results[0], mats, {blob: min(found[blob][1] for found in by_sample) for blob in blobs})


def _in_worker(*job: Any) -> tuple[list[Any], str]:
    """What the worker got done, and why it stopped early if it did."""
    results = []
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "results")).touch()
        command = [sys.executable, "-P", "-m", f"{__package__}.worker", str(path)]
        process = subprocess.run(command, input=pickle.dumps(job), capture_output=True)
        with path.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                results.append(pickle.load(file))
    status = process.returncode
    said = [line.strip() for line in process.stderr.decode(errors="replace").splitlines() if not line.startswith("[")]
    crash = f"ncnn crashed ({signal.strsignal(-status) if status < 0 else f'status {status:#x}'})"
    headline = said.pop() if status == 1 and said else crash
    return results, "\n  ".join([headline, *said[-4:]]) if status else ""
