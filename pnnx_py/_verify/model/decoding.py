"""Decoders that keep their past. The model takes a whole text with an empty past, and ncnn takes it in steps."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..._ir.schema import Array

_SINGLE_STEPS = 2


def tokens_of(manifest: Mapping[str, Any]) -> Any:
    return next(entry for entry in manifest["inputs"] if entry["blob"] == manifest["decoder"]["tokens"])


def made_inputs(manifest: Mapping[str, Any], feeds: Mapping[str, Array]) -> Iterator[tuple[str, Array]]:
    """The model's inputs that the files make themselves, as they are at the first step."""
    entry = tokens_of(manifest)
    count = feeds[entry["name"]].shape[min(1, len(entry["shape"]) - 1)]
    values = {"empty": 0, "false": 0, "ones": 1, "positions": np.arange(count), "last": count - 1, "total": count}
    for name, made in manifest["decoder"]["made"].items():
        shape = [count if isinstance(dim, str) else dim for dim in made["shape"]]
        yield name, np.broadcast_to(values[made["as"]], shape)


def as_given(manifest: Mapping[str, Any], name: str, tensor: Array) -> Array:
    """What the files give of one of the model's tensors: of the logits, only the last."""
    decoder = manifest["decoder"]
    entry = next(entry for entry in manifest["outputs"] if entry["blob"] == decoder["logits"])
    if name != entry["name"] or decoder["all_logits"] or tensor.ndim != len(entry["shape"]):
        return tensor
    return tensor[tuple(slice(-1, None) if dim == 1 else slice(None) for dim in entry["shape"])]


def steps_of(manifest: Mapping[str, Any], mats: Mapping[str, Array]) -> list[dict[str, Array]]:
    """The feeds of each step. The last tokens come one by one, as in generation, if the results are the same so."""
    decoder = manifest["decoder"]
    tokens, is_whole = mats[decoder["tokens"]], decoder["all_logits"] or len(manifest["outputs"]) > 1
    singles = 0 if is_whole or not decoder["chunk"] else len(tokens) if decoder["chunk"] == 1 else _SINGLE_STEPS
    starts = sorted({0, *range(max(len(tokens) - singles, 0), len(tokens))})
    return [
        {**mats, decoder["tokens"]: tokens[start:end], decoder["position"]: np.zeros(start + 1, np.float32)}
        for start, end in zip(starts, [*starts[1:], None])
    ]
