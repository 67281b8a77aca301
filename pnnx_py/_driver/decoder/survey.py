"""What each input of a decoder is for, as far as its raised graph tells."""

from collections.abc import Collection, Iterator
from typing import Any

from ..._errors import OptionError, listing
from ..._ir.graph import Graph, Operand, Operator
from ..._sizes.dims import Dim, Sym, product, symbols_of
from .caches import WAY_OUT, appends_in
from .values import inputs_behind

_NO_POSITIONS = ("type", "segment", "lang", "mask")  # in the names of other inputs with a number for each token


class Survey:
    """`known` names the inputs whose purpose is clear already."""

    def __init__(self, graph: Graph, known: Collection[str]) -> None:
        self.graph, self.behind = graph, inputs_behind(graph)
        if not (appends := list(appends_in(graph))):
            raise OptionError(
                "--kv-cache finds no input of an open length to which the model appends; export the model with its "
                "past, as optimum's tasks that end in -with-past do, and leave that length open"
            )
        self.pasts = list(dict.fromkeys(append.port for append in appends))
        if len(counts := {append.new for append in appends}) > 1:
            raise OptionError(f"the caches grow at different rates, by {listing(sorted(map(str, counts)))}; {WAY_OUT}")
        count = counts.pop()
        others = [port for port in graph.inputs if port not in self.pasts and port.params["name"] not in known]
        lengths = {append.past + count for append in appends}
        sources = self.behind[appends[0].cat.operands[1]]
        by_token = [port for port in others if _is_row(port.outputs[0], count) and port.outputs[0].dtype.kind in "iu"]
        embedded = [port for port in others if port.outputs[0].shape[:-1] == (1, count)]
        width = graph.outputs[0].operands[0].shape[-1:]
        ids = [port for port in by_token if "pos" not in port.params["name"].lower() and self._table_rows(port)]
        ids.sort(key=lambda port: (self._table_rows(port),) != width)
        if not (candidates := [port for port in (*ids, *embedded) if port in sources]):
            raise OptionError(f"--kv-cache needs an input of the shape [1, {count}], with the tokens of one text")
        self.tokens = candidates[0]
        self.token_axis = min(1, self.tokens.outputs[0].rank - 1)
        self.vocabulary = self._table_rows(self.tokens) if self.tokens in ids else None
        self.positions = self._positions([port for port in by_token if port is not self.tokens])
        self.masks = [port for port in others if self._is_mask(port, lengths)]
        growing = set(symbols_of(append.past for append in appends))
        for port in others:
            if port not in self.masks and growing.intersection(symbols_of(port.outputs[0].shape)):
                name = listing([port.params["name"]])
                raise OptionError(f"{name} grows with the past, but is no mask of the shape [1, length]; {WAY_OUT}")

    def _steps_on(self, port: Operator) -> Iterator[Operator]:
        """The operators that depend on this input alone."""
        return (step for step in self.graph if step.outputs and self.behind[step.outputs[0]] == {port})

    def _table_rows(self, port: Operator) -> Any:
        tables = (step.operands[0] for step in self._steps_on(port) if step.type == "torch.index_select")
        return next((table.shape[0] for table in tables if table.value is not None and table.rank == 2), None)

    def _positions(self, ports: list[Operator]) -> list[Operator]:
        """Those that are called so, or else the only one that chooses rows or angles."""
        names = {port: port.params["name"].lower() for port in ports}
        likely = [
            port
            for port in ports
            if not any(word in names[port] for word in _NO_POSITIONS)
            and (self._table_rows(port) or any(step.type == "torch.cos" for step in self._steps_on(port)))
        ]
        return [port for port in ports if "pos" in names[port]] or likely * (len(likely) == 1)

    def _is_mask(self, port: Operator, lengths: set[Dim]) -> bool:
        """It has an entry for each token so far. A model that only indexes it leaves its length unrelated."""
        x = port.outputs[0]
        if port is self.tokens or x.rank != 2 or x.shape[0] != 1 or not isinstance(length := x.shape[1], Sym):
            return False
        elsewhere = symbols_of(dim for other in self.graph.inputs if other != port for dim in other.outputs[0].shape)
        is_alone = x.dtype.kind != "f" and set(length.symbols).isdisjoint(elsewhere)
        return length in lengths or (is_alone and "encoder" not in port.params["name"].lower())


def _is_row(x: Operand, count: Dim) -> bool:
    return x.rank in (1, 2) and x.shape[-1] == count == product(x.shape)
