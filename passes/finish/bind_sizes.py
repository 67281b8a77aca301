"""Open sizes become shape expressions. A layer whose input does not tell them also reads a shape donor.

A donor is one line cut from an earlier blob. ncnn repacks and casts every input of a layer, even one that is only
measured, and keeps it until then: a whole blob would cost time and memory.
"""

import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pnnx_py import Declined, Graph, Operand, Operator, Shape, SizeExpression, Sym

_MOST_DONORS = 3  # in the search for the fewest; beyond that a layer gets all that bear on its sizes


class _Axis(NamedTuple):
    blob: Operand
    position: int

    @property
    def is_given(self) -> bool:
        """Whether its blob comes straight from the caller, or defines a size from data."""
        defines = any("defines" in reader.params for reader in self.blob.readers)
        return defines or not (self.blob.producer and self.blob.producer.operands)

    @property
    def donor_shape(self) -> Shape:
        return tuple(size if n == self.position else 1 for n, size in enumerate(self.blob.shape))


def bind_sizes(graph: Graph) -> None:
    earliest: dict[Sym, _Axis] = {}
    donors: dict[_Axis, Operand] = {}
    for layer in graph:
        if any(isinstance(size, Sym) for sizes in _lists(layer).values() for size in sizes):
            # The check before writing reports what stays unbound.
            for axes, expressions in itertools.islice(_bindings(layer, earliest), 1):
                with graph.deriving(layer):
                    donors |= {axis: _donor(graph, axis) for axis in axes if axis not in donors}
                    graph.set_inputs(layer, [*layer.inputs, *map(donors.__getitem__, axes)])
                layer.params |= expressions
        for blob in layer.outputs:
            unseen = [(a, size) for a, size in enumerate(blob.shape) if isinstance(size, Sym) and size not in earliest]
            earliest |= {size: _Axis(blob, a) for a, size in unseen}
        if "defines" in layer.params:
            ruler: Any = layer.operands[0]
            earliest[ruler.shape[0]] = _Axis(ruler, 0)
    for port in list(graph.measures):
        graph.remove_port(port)


def _lists(layer: Operator) -> dict[str, Any]:
    lists = {name: value for name, value in layer.params.items() if name.endswith("_expr") and value}
    return {name: value for name, value in lists.items() if not isinstance(value, SizeExpression)}


def _spellings(layer: Operator) -> list[dict[str, Any]]:
    """Reshape can work out any one size itself; the longest to write is tried first."""
    lists = _lists(layer)
    sizes = lists.get("shape_expr", ())
    free = sorted((n for n, size in enumerate(sizes) if isinstance(size, Sym)), key=lambda n: -len(str(sizes[n])))
    return [{"shape_expr": (*sizes[:n], -1, *sizes[n + 1 :])} for n in free if -1 not in sizes] or [lists]


def _bindings(layer: Operator, earliest: dict[Sym, _Axis]) -> Iterator[tuple[tuple[_Axis, ...], dict[str, Any]]]:
    """The ways to write the layer's sizes, with the fewest donors first. ncnn needs the last to be mentioned."""
    wanted = [size for sizes in _lists(layer).values() for size in sizes if isinstance(size, Sym)]
    symbols = {symbol for size in wanted for symbol in size.symbols}
    given = [a for size, a in earliest.items() if a.is_given and symbols & set(size.symbols)]
    usable = list(dict.fromkeys([*given, *(earliest[size] for size in wanted if size in earliest)]))
    fewest = (axes for count in range(_MOST_DONORS + 1) for axes in itertools.combinations(usable, count))
    for axes, lists in itertools.product([*fewest, tuple(given)], _spellings(layer)):
        shapes = [x.shape for x in layer.operands] + [axis.donor_shape for axis in axes]
        with contextlib.suppress(Declined):
            written = {name: SizeExpression(sizes, shapes) for name, sizes in lists.items()}
            text = ",".join(expression.text for expression in written.values())
            last = max(map(int, re.findall(r"(\d)[whdc]", text)), default=0)
            read = axes[: max(last + 1 - len(layer.operands), 0)]
            yield read, (not read and _plain_reshape(layer, text)) or written


def _plain_reshape(layer: Operator, text: str) -> dict[str, Any] | None:
    """Without an expression, 0 keeps the size of the axis of the same name."""
    words = text.split(",")
    if layer.type != "ncnn.Reshape" or "(" in text:
        return None
    named = dict(zip(("w", "wh", "whc", "whdc")[len(words) - 1], words))
    # From four axes to three, ncnn's `c=0` counts packed channels.
    kept = "wh" if layer.operands[0].rank > len(words) else "whdc"
    if any(word[-1].isalpha() and (word != f"0{name}" or name not in kept) for name, word in named.items()):
        return None
    return {"shape_expr": None} | {name: int(word.rstrip("whdc")) for name, word in named.items()}


def _donor(graph: Graph, axis: _Axis) -> Any:
    others = [n for n, size in enumerate(axis.blob.shape) if size != axis.donor_shape[n]]
    cut = {"starts": [0] * len(others), "ends": [1] * len(others), "axes": others}
    return graph.add("ncnn.Crop", axis.blob, **cut) if others else axis.blob
