"""What is read only through slices is computed only there: a class token alone, or each third of a fused QKV."""

from typing import Any, NamedTuple

from pnnx_py import Dim, Graph, Operand, Operator, exact_quotient, needs, product

_MOVES = ("Tensor.reshape", "Tensor.permute")
_MOST_PARTS, _FEWEST_FEATURES = 8, 16  # beyond these, the extra layers cost more than the copies that they save


class _Cut(NamedTuple):
    dim: int
    start: Any
    end: Any


_Plan = dict[int, _Cut]  # by the position of an input; the others are read whole


def slice_early(graph: Graph) -> None:
    """Goes backwards, so that a slice travels on, and both paths of a residual block meet with the same one."""
    pending = list(graph)
    while pending:
        operator = pending.pop()
        if operator not in graph or len(operator.outputs) != 1 or not (cuts := _cuts_of(operator.outputs[0])):
            continue
        plans = {cut: plan for cut in cuts if (plan := _plan(operator, cut))}
        if len(plans) == len(cuts) and _pays(operator, list(cuts)):
            with graph.deriving(operator):
                for cut, readers in cuts.items():
                    part = _part(graph, operator, plans[cut], readers[0].outputs[0].shape)
                    for reader in readers:
                        graph.replace(reader.outputs[0], part)
                    pending += [part.producer] if part.producer else []


def _cuts_of(y: Operand) -> dict[_Cut, list[Operator]]:
    """The slices that read `y`, if nothing else does."""
    cuts: dict[_Cut, list[Operator]] = {}
    for reader in y.readers:
        if reader.type != "Tensor.slice" or reader.params["step"] != 1:
            return {}
        cuts.setdefault(_Cut(*[reader.params[name] for name in _Cut._fields]), []).append(reader)
    return cuts


def _pays(operator: Operator, cuts: list[_Cut]) -> bool:
    """One small part always does. Otherwise the parts must end as whole projections, with no feature in two."""
    whole, kept = operator.outputs[0].shape[cuts[0].dim], sum(cut.end - cut.start for cut in cuts)
    if len(cuts) == 1 and (kept == 1 or (_static(whole, kept) and 4 * kept <= whole)):
        return True
    if len(cuts) > _MOST_PARTS or len({cut.dim for cut in cuts}) > 1 or not _static(whole, kept) or kept > whole:
        return False
    source, cut = operator, cuts[0]
    while source.type in _MOVES and (plan := _plan(source, cut)) and (before := source.operands[0].producer):
        source, cut = before, plan[0]
    return source.type == "F.linear" and 1 in _plan(source, cut) and cut.end - cut.start >= _FEWEST_FEATURES


def _static(*sizes: Dim) -> bool:
    return all(isinstance(size, int) for size in sizes)


def _plan(operator: Operator, cut: _Cut) -> _Plan:
    """The parts of the inputs that give this part of the result; empty if there are none."""
    y, need = operator.outputs[0], operator.schema and operator.schema.layout
    aligned = {
        position: cut._replace(dim=dim)
        for position, x in enumerate(operator.inputs)
        if x and (dim := cut.dim + x.rank - y.rank) >= 0 and x.shape[dim] != 1
    }
    match operator.type:
        case "Tensor.permute":
            return {0: cut._replace(dim=operator.params["dims"][cut.dim])}
        case "Tensor.reshape":
            return _before_reshape(operator.operands[0], y, cut)
        case "F.linear" if cut.dim == y.rank - 1 and _static(cut.start, cut.end):
            return dict.fromkeys(range(1, len(operator.inputs)), cut._replace(dim=0))
        case "F.scaled_dot_product_attention" if cut.dim == y.rank - 2:
            return {position: aligned[position] for position in (0, 3) if position in aligned}
    if isinstance(need, needs.Rows) and cut.dim != y.rank - 1:
        return {0: cut}
    return aligned if isinstance(need, needs.Elementwise) and "shape" not in operator.params else {}


def _before_reshape(x: Operand, y: Operand, cut: _Cut) -> _Plan:
    """An axis that begins where the cut one does can take the cut, if that falls between its elements."""
    for dim, size in enumerate(x.shape):
        if size != 1 and product(x.shape[:dim]) == product(y.shape[: cut.dim]):
            step, old_step = product(y.shape[cut.dim + 1 :]), product(x.shape[dim + 1 :])
            bounds = [exact_quotient(bound * step, old_step) if bound != 0 else 0 for bound in cut[1:]]
            return {} if None in bounds else {0: _Cut(dim, *bounds)}
    return {}


def _part(graph: Graph, operator: Operator, plan: _Plan, shape: tuple[Dim, ...]) -> Any:
    inputs = [
        graph.add("Tensor.slice", x, **plan[position]._asdict()) if position in plan else x
        for position, x in enumerate(operator.inputs)
    ]
    params = {"shape": shape} if operator.type == "Tensor.reshape" else operator.params
    return graph.add(operator.type, *inputs, **params)
