"""The manifest: how a model's tensors travel in Mats."""

import re
from collections.abc import Mapping
from typing import Any

from .. import _limits
from .._ir.graph import Graph, Operand, Operator
from .._sizes.dims import data_sizes_of, is_static, named_sizes, product, substitute
from .custom import custom_layers
from .decoding import decoder_entries, users_ports
from .releases import release_needed
from .writer import blob_names

FORMAT = 1
PIXEL_TYPES = {1: "GRAY", 3: "RGB", 4: "RGBA"}  # by the number of channels
_SAMPLE_ELEMENTS = 200_000


def manifest_of(graph: Graph) -> dict[str, Any]:
    blobs = blob_names(graph)

    def describe(port: Operator, blob: Operand, dtype: str) -> dict[str, Any]:
        shape = port.params.get("declared_shape") or map(graph.sizes.readable, port.params["tensor_shape"])
        return {
            "name": port.params["name"],
            "blob": blobs[blob],
            "dtype": dtype,
            "shape": named_sizes(shape),
            "mat_axes": [list(group) for group in port.params["mat_axes"]],
            "batch_axis": None,
            **_counts(port.params.get("counts", ())),
            **({"pixels": _pixels(**port.params)} if "mean" in port.params else {}),
        }

    return {
        "format": FORMAT,
        "inputs": [describe(port, port.outputs[0], mat_dtype(port.outputs[0])) for port in users_ports(graph.inputs)],
        "outputs": [describe(port, port.operands[0], "float32") for port in users_ports(graph.outputs)],
        **decoder_entries(graph, blobs),
        "ncnn_version": release_needed(graph),
        **({"int8": graph.int8} if graph.int8 else {}),
        "custom_layers": custom_layers(graph),
        "assumes": graph.sizes.conditions(),
        **_data_sizes(graph),
        "sample_sizes": sample_sizes(graph),
        "metadata": dict(graph.metadata),
        **({"fixed_inputs": _fixed_inputs(graph)} if graph.fixed_inputs else {}),
        **({"random": _random(graph)} if graph.draws.streams else {}),
        "tensors": {
            name: x.name
            for x, name in blobs.items()
            if x.name and isinstance(x.name, str) and x.producer and x.producer.inputs
        },
    }


def _fixed_inputs(graph: Graph) -> dict[str, Any]:
    fixed = graph.fixed_inputs.items()
    return {name: {"values": values.tolist(), "shape": named_sizes(shape)} for name, (values, shape) in fixed}


def _random(graph: Graph) -> dict[str, Any]:
    fed = [port.params["name"] for port in graph.inputs if port.params.get("is_seed")]
    return ({"input": fed[0]} if fed else {"seed": graph.draws.seed}) | {"streams": dict(graph.draws.streams)}


def random_text(random: dict[str, Any]) -> str:
    """What files with this `random` in the manifest draw from."""
    if "input" in random:
        return f"draws random numbers from the seed in the input {random['input']!r}: equal seeds give equal results"
    return f"draws the same random numbers at every run, from the seed {random['seed']}; see --seed and --seed-input"


def _counts(counts: tuple[tuple[str, int], ...]) -> dict[str, Any]:
    entries = [{"blob": blob, "axis": axis} for blob, axis in counts]
    return ({"count": entries[0]} if entries else {}) | ({"more_counts": entries[1:]} if entries[1:] else {})


def counts_of(entry: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One for each axis of an output whose length depends on data."""
    return [entry["count"], *entry.get("more_counts", ())] if entry.get("count") else []


def checks_text(manifest: Mapping[str, Any]) -> list[str]:
    """Each check, with the nodes that its sizes come from."""
    sizes = manifest.get("data_sizes", {})

    def explained(check: str) -> str:
        named = [name for name in dict.fromkeys(re.findall(r"\w+", check)) if name in sizes]
        return f"{check}, with " + " and ".join(f"{name} from {sizes[name]['from']}" for name in named)

    return list(map(explained, manifest.get("checks", ())))


def _data_sizes(graph: Graph) -> dict[str, Any]:
    """Those that an output's shape or a check mentions."""
    checks = [claim for claim in graph.sizes.assumptions if claim.is_about_data]
    dims = [dim for port in graph.outputs for dim in port.params.get("declared_shape", ())]
    named = data_sizes_of([*dims, *(side for claim in checks for side in (claim.left, claim.right))])
    described = {size.text: {"from": size.source, "most": size.natural[1]} for size in named}
    return {"data_sizes": described, "checks": list(map(str, checks))} if named else {}


def _pixels(*, mean: tuple[float, ...], std: tuple[float, ...], swap_rb: bool, **_: Any) -> dict[str, Any]:
    return {"mean": list(mean), "std": list(std), "swap_rb": swap_rb}


def pixels_text(pixels: dict[str, Any]) -> str:
    """What an input with these `pixels` in the manifest takes."""
    return f"pixels from 0 to 255, as from_pixels gives them for PIXEL_{PIXEL_TYPES[len(pixels['mean'])]}"


def mat_dtype(model_input: Operand) -> str:
    takes_pixels = model_input.producer and "mean" in model_input.producer.params
    return "int32" if model_input.dtype.kind in "iu" and not takes_pixels else "float32"


def sample_sizes(graph: Graph) -> list[dict[str, int]]:
    """Values of the open sizes that meet every assumption and are quick to run: two sets, if there are two."""
    shapes = [port.outputs[0].shape for port in graph.inputs]

    def sample(near: int) -> dict[str, int]:
        return {name: size for name, size in graph.sizes.sample(near).items() if name in graph.sizes.of_inputs}

    # A voice may stretch each of its tokens to many thousand samples.
    dims = [dim for port in graph.outputs for dim in port.params.get("declared_shape", ())]
    has_tokens = any(x.dtype.kind == "i" and not is_static(x.shape) for port in graph.inputs for x in port.outputs)
    stretches = has_tokens and any(size.natural[1] >= _limits.DATA_SIZE for size in data_sizes_of(dims))
    for near in (8, 4, 2) if stretches else (64, 32, 16, 8, 4, 2):
        small = sample(near)
        if sum(substitute(product(shape), small) for shape in shapes) <= _SAMPLE_ELEMENTS:
            break
    larger = (sample(near) for near in (near * 3 // 2 + 1, 2 * max(small.values(), default=1) + 1, 1))
    other = next((sizes for sizes in larger if sizes != small), None)
    return [small, other] if other else [small]


def ports_of(graph: Graph, manifest: dict[str, Any]) -> list[tuple[str, dict[str, Any], Operand]]:
    """Each input and output as its side, its entry in the manifest and its blob."""
    inputs = [("input", entry, port.outputs[0]) for entry, port in zip(manifest["inputs"], graph.inputs)]
    return inputs + [("output", entry, port.operands[0]) for entry, port in zip(manifest["outputs"], graph.outputs)]
