"""Writing a graph as pnnx's pair of files: the text, and a zip archive with one stored entry for each weight."""

import functools
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np

from ._errors import OptionError
from ._files import Contents
from ._ir.graph import Graph
from ._ir.schema import Array
from ._ir.storage import store
from ._ir.text import to_text


def ir_files(graph: Graph, param: Path, archive: Path) -> Contents:
    """The graph may change before these are written: weights are immutable."""
    if any("mat_axes" in port.params for port in graph.outputs):
        raise OptionError("the graph has been converted already, in place; save it before that")
    if not all(x.descriptor for operator in graph for x in operator.outputs):
        raise OptionError("the graph has not been raised; save one from `load`")
    weights: dict[str, Array] = {}
    return {param: to_text(graph, weights), archive: functools.partial(_write_archive, weights)}


def _write_archive(weights: Mapping[str, Array], file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in weights.items():
            store.note_read(array.nbytes)
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as entry:  # dated 1980, so reproducible
                entry.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
