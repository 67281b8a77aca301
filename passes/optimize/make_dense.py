"""`y[m] = f(x[m])` becomes `where(m, f(x), y)`, if `f` treats each row alone. No size then depends on the mask."""

from collections.abc import Iterable
from typing import Any

from pnnx_py import Graph, Operand, Operator, Sym, exact_quotient, needs, product
from pnnx_py._ir.respell import respell
from pnnx_py._ir.schema import flattened
from pnnx_py._sizes.dims import symbols_of

_ALONG_DIM = ("torch.gather", "torch.scatter", "torch.index_select", "torch.argmax", "torch.topk")


def make_dense(graph: Graph) -> None:
    """Later masks go first: one that selects among selected rows must be dense before those can be."""
    listed = [operator for operator in graph if operator.type == "torch.nonzero_static"] if graph.measures else []
    counts = {str(operator.params["size"]): operator.params["size"] for operator in listed}
    for measure in graph.measures[::-1]:
        if (name := measure.params["defines"]) in counts and (rows := _Rows(graph, counts[name])).are_independent():
            graph.remove_port(measure)
            rows.select_all()


class _Rows:
    """The operators that the number of selected rows bears on."""

    def __init__(self, graph: Graph, count: Sym) -> None:
        self.graph, self.count = graph, count
        concerned = [operator for operator in graph if self._bears_on(operator)]
        self.lists = [operator for operator in concerned if operator.type == "torch.nonzero_static"]
        self.writes = [operator for operator in concerned if self._writes_back(operator)]
        self.others = [operator for operator in concerned if operator not in self.lists + self.writes]

    def are_independent(self) -> bool:
        """What is assumed of the count, as that it equals another mask's, would not hold of all rows."""
        return (
            bool(self.writes)
            and not any(self._counted(claim[::2]) for claim in self.graph.sizes.assumptions)
            and all(op.params["size"] == self.count and op.operands[0].rank == 1 for op in self.lists)
            and all(map(self._keeps_rows_apart, self.others))
        )

    def select_all(self) -> None:
        graph, mask = self.graph, self.lists[0].operands[0]
        (rows,), reads = mask.shape, [op for op in self.others if op.type == "torch.index_select"]
        reads = [op for op in reads if self._lists_axis(op.operands[1], op.operands[0].shape[op.params["dim"]])]
        graph.sizes.define(self.count, rows)
        respell(graph)
        with graph.deriving():
            for operator in (*self.writes, *reads, *self.lists):
                with graph.deriving(operator):
                    if operator in self.writes:
                        result = _chosen(graph, mask, operator)
                    else:
                        whole = operator.operands[0] if operator in reads else graph.add("torch.arange", end=rows)
                        result = graph.add("Tensor.reshape", whole, shape=operator.outputs[0].shape)
                    graph.replace(operator.outputs[0], result)

    def _counted(self, sizes: Iterable[Any]) -> bool:
        return self.count.symbols[0] in symbols_of(sizes)

    def _holds_count(self, x: Operand) -> bool:
        return x.value is not None and x.value.dtype == object and self._counted(x.value.flat)

    def _bears_on(self, operator: Operator) -> bool:
        sizes = [size for x in (*operator.operands, *operator.outputs) for size in x.shape]
        params = flattened(operator.params.values())
        return self._counted([*sizes, *params]) or any(map(self._holds_count, operator.operands))

    def _lists_axis(self, index: Operand, size: Any) -> bool:
        """Whether these are the mask's positions, on an axis of the mask's length."""
        while index.producer and index.producer.type == "Tensor.reshape":
            index = index.producer.operands[0]
        return index.producer in self.lists and self.lists[0].operands[0].shape == (size,)

    def _writes_back(self, operator: Operator) -> bool:
        if operator.type != "torch.scatter" or operator.params["reduce"]:
            return False
        (target, index, source), axis = operator.operands, operator.params["dim"]
        fits = source.shape == (*target.shape[:axis], self.count, *target.shape[axis + 1 :])
        is_whole = fits and index.shape[axis] == self.count and not self._counted(target.shape)
        return is_whole and self._lists_axis(index, target.shape[axis])

    def _axis(self, x: Operand) -> int | None:
        """The one axis that runs through the rows, each a block of it."""
        axes = [axis for axis, size in enumerate(x.shape) if self._counted([size])]
        block = exact_quotient(x.shape[axes[0]], self.count) if len(axes) == 1 else None
        return None if block is None or self._counted([block]) else axes[0]

    def _keeps_rows_apart(self, operator: Operator) -> bool:
        inputs, params = [x for x in operator.operands if self._counted(x.shape)], operator.params
        axes: Any = {x: self._axis(x) for x in (*inputs, *operator.outputs)}
        if not operator.outputs or None in axes.values() or any(map(self._holds_count, operator.operands)):
            return False
        if not operator.operands:
            return False
        first, result = operator.operands[0], operator.outputs[0]
        need = operator.schema and operator.schema.layout
        if operator.type == "Tensor.reshape":
            return len({product(x.shape[: axes[x]]) for x in axes}) == 1
        if operator.type == "Tensor.permute" or isinstance(need, needs.Elementwise):
            return True
        if operator.type == "Tensor.slice" and first.shape == result.shape:
            return True
        if operator.type in _ALONG_DIM:
            is_read_across = axes.get(first) == params["dim"]
            return bool(inputs) and not is_read_across and not self._counted([params.get("k")])
        if isinstance(need, needs.Along | needs.Reducing):
            used = need.axes(params, first.rank) if isinstance(need, needs.Along) else params["dim"]
            return (
                bool(inputs)
                and not self._counted(flattened(params.values()))
                and all(axes[x] not in used for x in inputs)
            )
        is_product = isinstance(need, needs.Rows) or operator.type == "torch.matmul"
        return is_product and inputs == [first] and axes[first] < first.rank - 1


def _chosen(graph: Graph, mask: Operand, scatter: Operator) -> Any:
    """Rows are copied, not blended: those that the model never computed may hold NaN, even behind a product."""
    (target, _, source), axis = scatter.operands, scatter.params["dim"]
    both = graph.add("torch.cat", target, source, dim=axis)
    offsets = graph.add("torch.mul", graph.add("Tensor.to", mask, dtype="int64"), mask.shape[0])
    positions = graph.add("torch.add", graph.add("torch.arange", end=mask.shape[0]), offsets)
    return graph.add("torch.index_select", both, positions, dim=axis)
