"""Seeded inputs that suit a model, for when the user gives none."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx

from ..._errors import OptionError
from ..._ir.schema import FLOAT
from .decoding import for_texts
from .open_sizes import broken
from .reference import Reference
from .samples import Entry, Sample, Samples, Types, normalised_feeds
from .sources import Source

_KEEP_VALUES = re.compile("Cast|Concat|Expand|Flatten|Identity|Reshape|Slice|Split|(S|Uns)queeze|Tile|Transpose|Where")


def samples_for(reference: Reference, manifest: Entry, sources: Sequence[Source], seed: int = 0) -> Sequence[Sample]:
    """The user's, if there are any. The reference is made to take them."""
    reference.follow(manifest)
    dtypes = {entry["name"]: reference.dtype(entry) for entry in manifest["inputs"]}
    if sources:
        return Samples(sources, manifest, dtypes)
    return list(_seeded_samples(reference, for_texts(manifest), dtypes, seed))


def _seeded_samples(reference: Reference, manifest: Entry, dtypes: Types, seed: int) -> Iterator[Sample]:
    """Floats in [0, 1), which nearly every model takes, at each sample size; then floats of both signs."""
    random, sizes = np.random.default_rng(seed), manifest.get("sample_sizes") or [{}]
    for signed, size in [*((False, size) for size in sizes), (True, sizes[0])]:
        if rules := broken(manifest.get("assumes", ()), size):
            raise OptionError(f"the files cannot be tried at these sizes; they need {' and '.join(rules)}")
        feeds = {}
        for entry in manifest["inputs"]:
            name, shape = entry["name"], [size.get(dim, dim) for dim in entry["shape"]]
            if "pixels" in entry:
                feeds[name] = random.integers(0, 256, shape).astype(FLOAT)
            elif entry["blob"] == (decoder := manifest.get("decoder", {})).get("tokens") and decoder["vocabulary"]:
                feeds[name] = random.integers(0, decoder["vocabulary"], shape).astype(dtypes[name])
            elif "data_sizes" in manifest and dtypes[name].kind == "f" and _is_divisor(reference, name):
                feeds[name] = np.asarray(1 + random.random(shape), dtypes[name])  # a speed near 0 makes speech endless
            else:
                feeds[name] = np.asarray(_draw(reference, name, dtypes[name], shape, random, signed), dtypes[name])
        label = " ".join(["normal" if signed else "uniform", *(f"{name}={value}" for name, value in size.items())])
        yield Sample(label, feeds, signed, normalised_feeds(feeds, manifest["inputs"], dtypes))


def _draw(
    reference: Reference, name: str, dtype: np.dtype[Any], shape: list[int], random: np.random.Generator, signed: bool
) -> Any:
    rows, length = _table_rows(reference, name), shape[-1] if shape else 1
    if re.search("mask", name, re.IGNORECASE):
        return np.broadcast_to(np.arange(length) < length - length // 4, shape or [1]).reshape(shape)
    if dtype.kind in "iu" and re.search("pos(ition)?s?(_|$)", name, re.IGNORECASE):
        return np.broadcast_to(np.arange(length) % (rows or length), shape or [1]).reshape(shape)
    if rows:
        return random.integers(0, min(rows, np.iinfo(dtype).max if dtype.kind in "iu" else rows), shape)
    if dtype.kind == "f":
        return random.standard_normal(shape) if signed else random.random(shape)
    # Bytes are pixels. Other integers are small and not 0, since they may be lengths or divisors.
    return random.integers(*{"bool": (0, 2), "uint8": (0, 256), "int8": (-128, 128)}.get(dtype.name, (1, 4)), shape)


def _table_rows(reference: Reference, name: str) -> int | None:
    """The length of the shortest table that the input indexes, taken as 2 for a computed table."""
    lengths = []
    for node, position in _uses(reference, name):
        if node.op_type.startswith(("Gather", "Scatter")) and position == 1:
            axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 0)
            shape = reference.stored_shapes.get(node.input[0])
            lengths.append(2 if not shape else min(shape) if node.op_type.endswith("ND") else shape[axis])
    return min(lengths, default=None)


def _is_divisor(reference: Reference, name: str) -> bool:
    return any((node.op_type, n) in (("Div", 1), ("Reciprocal", 0)) for node, n in _uses(reference, name))


def _uses(reference: Reference, name: str) -> Iterator[tuple[onnx.NodeProto, int]]:
    """The nodes that read the input's values, perhaps rearranged, and as which of their inputs."""
    readers = defaultdict(list)
    for node in reference.nodes:
        for position, read in enumerate(node.input):
            readers[read].append((node, position))
    carriers = [name]
    for carrier in carriers:
        for node, position in readers.pop(carrier, ()):
            if _KEEP_VALUES.fullmatch(node.op_type) and (position == 0 or node.op_type in ("Concat", "Where")):
                carriers += node.output
            else:
                yield node, position
