"""What the manifest says of a decoder that keeps its past."""

import enum
from collections.abc import Iterable
from typing import Any

from .._ir.graph import INPUT, Graph, Operand, Operator
from .layers.linear import OPAQUE

_CACHE_ALLOCATOR = 20261020  # the release from which a cache grows in place


class Role(enum.StrEnum):
    """What a port is for, under its parameter `role`."""

    TOKENS = enum.auto()
    LOGITS = enum.auto()
    POSITION = enum.auto()
    STATE = enum.auto()


def port_with(graph: Graph, role: Role) -> Operator:
    return _with_role([*graph.inputs, *graph.outputs], role)[0]


def users_ports(ports: Iterable[Operator]) -> list[Operator]:
    """Those that stand for one of the model's tensors. The others come behind them."""
    return [port for port in ports if port.params.get("role") not in (Role.POSITION, Role.STATE)]


def decoder_entries(graph: Graph, blobs: dict[Operand, str]) -> dict[str, Any]:
    if not _with_role(graph.inputs, Role.TOKENS):
        return {}
    pasts = [port.outputs[0] for port in _with_role(graph.inputs, Role.STATE)]
    presents = [port.operands[0] for port in _with_role(graph.outputs, Role.STATE)]
    tokens = port_with(graph, Role.TOKENS)
    return {
        "state": [
            {"input": blobs[x], "output": blobs[y], "zeros": None if x.shape == OPAQUE else [x.shape[0], 1, x.shape[2]]}
            for x, y in zip(pasts, presents, strict=True)
        ],
        "decoder": {
            "tokens": blobs[tokens.outputs[0]],
            "logits": blobs[port_with(graph, Role.LOGITS).operands[0]],
            "all_logits": port_with(graph, Role.LOGITS).params["all_logits"],
            "position": blobs[port_with(graph, Role.POSITION).outputs[0]],
            "once": [blobs[x] for x in _same_at_each_step(graph)],
            **{key: tokens.params[key] for key in ("vocabulary", "max_length", "chunk", "made")},
            "allocator": (graph.target.release or _CACHE_ALLOCATOR) >= _CACHE_ALLOCATOR,
        },
    }


def first_state(manifest: Any) -> dict[str, list[int]]:
    """The blobs that take zeros at the first step, and their shapes."""
    zeros = {pair["input"]: pair["zeros"] for pair in manifest.get("state", ()) if pair["zeros"]}
    return zeros | {manifest["decoder"]["position"]: [1]} if "decoder" in manifest else zeros


def _with_role(ports: Iterable[Operator], role: Role) -> list[Operator]:
    return [port for port in ports if port.params.get("role") == role]


def _same_at_each_step(graph: Graph) -> list[Operand]:
    """The last blobs that follow from the other inputs alone, such as the keys and values of an encoder's result."""
    varying, steady = set[Operand](), set[Operand]()
    last: list[Operand] = []
    for layer in graph:
        if layer.type == INPUT:
            (varying if "role" in layer.params else steady).update(layer.outputs)
        elif not varying.isdisjoint(layer.operands):
            varying.update(layer.outputs)
            last += [x for x in layer.operands if x in steady and x.producer and x.producer.inputs]
        elif not steady.isdisjoint(layer.operands):
            steady.update(layer.outputs)
    return last
