"""The user's choices for a model's inputs and outputs, kept among the ports' parameters."""

from collections import Counter
from collections.abc import Iterable, Mapping

from .._errors import OptionError, listing, suggestion
from .._ir.graph import Graph, Operator

_LONGEST_BLOB_NAME = 255  # bytes


def put_channels_first(graph: Graph, names: Iterable[str]) -> None:
    for port in (port for name in names for port in _ports_named(graph, name)):
        port.params["channels_first"] = True


def name_blobs(graph: Graph, names: Mapping[str, str], keep_names: bool) -> None:
    blobs = _kept_names(graph) if keep_names else _usual_blobs(graph)
    blobs |= {port: blob for name, blob in names.items() for port in _ports_named(graph, name)}
    counts = Counter(blobs.values())
    for (port, blob), usual in zip(blobs.items(), _usual_blobs(graph).values()):
        way_out = f"name it with --blob-name {usual}=NAME"
        if blob.split() != [blob] or not blob.isprintable() or len(blob.encode()) > _LONGEST_BLOB_NAME:
            raise OptionError(f"{listing([blob])} is not one word of {_LONGEST_BLOB_NAME} bytes or less; {way_out}")
        if counts[blob] > 1:
            raise OptionError(f"{listing([blob])} would name {counts[blob]} blobs; {way_out}")
        port.params["blob"] = blob


def input_named(graph: Graph, name: str) -> Operator:
    """By the model's name or, failing that, as `in0`."""
    names = [port.params["name"] for port in graph.inputs]
    known = {f"in{n}": port for n, port in enumerate(graph.inputs)} | dict(zip(names, graph.inputs))
    if name not in known:
        raise OptionError(f"the model has no input {name!r}, only {listing(names)}{suggestion(name, names)}")
    return known[name]


def _kept_names(graph: Graph) -> dict[Operator, str]:
    """A blob has one name, so an output that repeats an input or another output gets a suffix."""
    ports = [*graph.inputs, *graph.outputs]
    taken, seen, blobs = {port.params["name"] for port in ports}, set(), {}
    for port in ports:
        name = blob = port.params["name"]
        while name in seen and blob in taken:
            blob += "_out"
        seen.add(name)
        taken.add(blob)
        blobs[port] = blob
    return blobs


def _usual_blobs(graph: Graph) -> dict[Operator, str]:
    sides = {"in": graph.inputs, "out": graph.outputs}
    return {port: f"{side}{n}" for side, ports in sides.items() for n, port in enumerate(ports)}


def _ports_named(graph: Graph, name: str) -> list[Operator]:
    """By the model's name or, failing that, as `in0` or `out0`."""
    usual = _usual_blobs(graph)
    ports = [port for port in usual if port.params["name"] == name] or [port for port in usual if usual[port] == name]
    if not ports:
        names = [port.params["name"] for port in usual]
        raise OptionError(f"the model has no input or output {name!r}, only {listing(names)}{suggestion(name, names)}")
    return ports
