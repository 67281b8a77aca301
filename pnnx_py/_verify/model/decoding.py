"""Decoders that keep their past. The model takes a whole text with an empty past, and ncnn takes it in steps."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..._ir.schema import Array

_SINGLE_STEPS = 2
_TEXT, _TEXT_LENGTH = "tokens", 6


def tokens_of(manifest: Mapping[str, Any]) -> Any:
    return next(entry for entry in manifest["inputs"] if entry["blob"] == manifest["decoder"]["tokens"])


def takes_single_tokens(manifest: Mapping[str, Any]) -> bool:
    """Whether the files need a step for each token of a text that the model, a merged decoder, takes at once."""
    decoder = manifest.get("decoder", {})
    return decoder.get("chunk") == 1 and any(made["as"] == "false" for made in decoder["made"].values())


def for_texts(manifest: Mapping[str, Any]) -> Mapping[str, Any]:
    """The manifest that samples follow. They hold a text, even if the files take one token at a time."""
    if not takes_single_tokens(manifest):
        return manifest
    tokens, length = tokens_of(manifest), min(_TEXT_LENGTH, manifest["decoder"]["max_length"] or _TEXT_LENGTH)
    text = {**tokens, "shape": [1, _TEXT, *tokens["shape"][2:]]}
    return {
        **manifest,
        "inputs": [text if entry is tokens else entry for entry in manifest["inputs"]],
        "sample_sizes": [{**sizes, _TEXT: length} for sizes in manifest["sample_sizes"]],
    }


def made_inputs(manifest: Mapping[str, Any], feeds: Mapping[str, Array]) -> Iterator[tuple[str, Array]]:
    """The model's inputs that the files make themselves, as they are at the first step."""
    entry = tokens_of(manifest)
    count = feeds[entry["name"]].shape[min(1, len(entry["shape"]) - 1)]
    values = {"empty": 0, "false": 0, "ones": 1, "positions": np.arange(count), "last": count - 1, "total": count}
    for name, made in manifest["decoder"]["made"].items():
        shape = [count if isinstance(dim, str) else dim for dim in made["shape"]]
        yield name, np.broadcast_to(values[made["as"]], shape)


def as_given(manifest: Mapping[str, Any], name: str, tensor: Array) -> Array:
    """What the files give of one of the model's tensors: of the logits, only the last. So too of all that a
    step with one token gives."""
    decoder = manifest["decoder"]
    entry = next((entry for entry in manifest["outputs"] if entry["name"] == name), None)
    if not entry or tensor.ndim != len(entry["shape"]):
        return tensor
    if not takes_single_tokens(manifest) and (entry["blob"] != decoder["logits"] or decoder["all_logits"]):
        return tensor
    return tensor[tuple(slice(-1, None) if dim == 1 else slice(None) for dim in entry["shape"])]


def steps_of(manifest: Mapping[str, Any], mats: Mapping[str, Array]) -> list[dict[str, Array]]:
    """The feeds of each step. The last tokens come one by one, as in generation, if the results are the same so."""
    decoder = manifest["decoder"]
    tokens, is_whole = mats[decoder["tokens"]], decoder["all_logits"] or len(manifest["outputs"]) > 1
    singles = len(tokens) if decoder["chunk"] == 1 else 0 if is_whole or not decoder["chunk"] else _SINGLE_STEPS
    starts = sorted({0, *range(max(len(tokens) - singles, 0), len(tokens))})
    return [
        {**mats, decoder["tokens"]: tokens[start:end], decoder["position"]: np.zeros(start + 1, np.float32)}
        for start, end in zip(starts, [*starts[1:], None])
    ]
