"""The blobs that carry a decoder's caches from one step to the next."""

from typing import Any

from ..._ir.graph import Graph, Operand, Operator
from ..._ncnn.decoding import Role, port_with
from ..._ncnn.layers.linear import OPAQUE

_ADVICE = "ncnn's own cache is faster, but"


def add_state(graph: Graph) -> None:
    """Each cache becomes a pair of ports. A Mat cannot be empty, so it starts with a row of filler."""
    position = port_with(graph, Role.POSITION)
    position.params["blob"] = _free(graph, "position")
    for n, cached in enumerate([step for step in graph if step.type == "Tensor.cached"]):
        (new,), (whole,) = cached.operands, cached.outputs
        heads, length, features = whole.shape
        with graph.deriving(cached):
            old = graph.add_input(**_port(graph, f"past{n}"), shape=(heads, position.outputs[0].shape[0], features))
            state = graph.add("torch.cat", old, new, dim=1)
            graph.add_output(**_port(graph, f"present{n}"), operand=state)
            graph.replace(whole, graph.add("Tensor.slice", state, dim=1, start=1, end=length + 1))


def use_layer_cache(graph: Graph) -> None:
    """Where an SDPA alone reads the keys and values, it keeps them itself: it appends in place, and starts empty."""
    for layer in [layer for layer in graph if layer.type == "ncnn.SDPA"]:
        keys, values = map(_append_behind, layer.operands[1:3])
        if keys and values and keys is not values:
            _fuse(graph, layer, keys, values)
    if left := [
        port for port in graph.inputs if port.params.get("role") == Role.STATE and port.outputs[0].shape != OPAQUE
    ]:
        release = graph.target.release
        why = (
            f"ncnn {release} has none"
            if release and "ncnn.SDPA" not in {x.type for x in graph}
            else "no SDPA alone reads them"
        )
        graph.notes.append(f"{len(left)} cache(s) are copied at each step; {_ADVICE} {why}")


def _append_behind(x: Operand) -> Operator | None:
    """The Concat of a cache that only this blob and its port read."""
    if not (crop := x.producer) or crop.type != "ncnn.Crop" or len(x.readers) > 1:
        return None
    if (crop.params["axes"], crop.params["starts"], crop.params["ends"]) != ((1,), (1,), (0,)):
        return None  # it cuts off more than the filler
    state = crop.operands[0]
    is_state = len(state.readers) == 2 and any(port.params.get("role") == Role.STATE for port in state.readers)
    return state.producer if is_state else None


def _fuse(graph: Graph, layer: Operator, *appends: Operator) -> None:
    query, _, _, *mask = layer.operands
    pasts, news = zip(*(append.operands for append in appends))
    with graph.deriving(layer):
        y, *presents = graph.add("ncnn.SDPA", query, *news, *mask, *pasts, **layer.params | {"kv_cache": 1})
        if graph.target.lacks(y.producer):
            return
        for append, past, present in zip(appends, pasts, presents):
            past.descriptor = present.descriptor
            graph.set_inputs(next(port for port in append.outputs[0].readers if not port.outputs), [present])
        graph.replace(layer.outputs[0], y)


def _port(graph: Graph, name: str) -> dict[str, Any]:
    return {"name": name, "blob": _free(graph, name), "role": Role.STATE}


def _free(graph: Graph, blob: str) -> str:
    """The user may have given this name to another blob."""
    taken = {port.params.get("blob") for port in (*graph.inputs, *graph.outputs)}
    while blob in taken:
        blob += "_"
    return blob
