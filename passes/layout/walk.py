"""The forward walk: each operator gets the order that it needs, and only the difference becomes a move."""

from collections.abc import Callable, Sequence
from functools import singledispatchmethod
from typing import Any

from pnnx_py import Graph, Operand, Operator, Shape, needs, product
from pnnx_py._ir.graph import Stage

from .ahead import suits_next_reader
from .broadcasts import broadcast_kind, limit_broadcasts
from .frame import Frame, arranged, frame_for, grouped, pieces_for, stored_shape, view_of
from .ports import mat_axes
from .settle import MAT_AXES, Settler
from .view import Piece, View


def infer_layout(graph: Graph) -> None:
    """Every operand gets a shape that a Mat can hold, with as few moves as it takes."""
    limit_broadcasts(graph)
    walk, inputs = _Walk(graph), list(graph.inputs)
    with graph.deriving():
        for operator in graph:
            # The moves that an output needs come from the node that made it.
            with graph.deriving(operator if operator.outputs else operator.operands[0].producer or operator):
                walk.visit(operator)
    for port in inputs:
        graph.remove_port(port)
    graph.stage = Stage.LAID_OUT


def _port_frame(port: Operator, shape: Shape) -> tuple[Frame, dict[str, Any]]:
    groups = mat_axes(port, shape)
    frame = [[Piece(shape[axis], (), (axis,)) for axis in group] for group in groups] or [[]]
    return frame, port.params | {"tensor_shape": shape, "mat_axes": tuple(map(tuple, groups))}


class _Walk:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.settler = graph, Settler(graph)
        self.views: dict[Operand, View] = {}
        self.ages: dict[Operand, int] = {}

    def visit(self, operator: Operator) -> None:
        for result, view in zip(operator.outputs, self._placed(operator)):
            self.views[result], self.ages[result] = view, len(self.ages)
            view.source.stand_for(result)

    def _placed(self, operator: Operator) -> list[View]:
        """Ports set the order, reshapes and permutes only change a view, and the rest state what they need."""
        match operator.type:
            case "pnnx.Input":
                return [self._input(operator)]
            case "pnnx.Output":
                self._output(operator)
                return []
            case "Tensor.reshape":
                return [self.settler.reshape(self._view(operator.operands[0]), operator.outputs[0].shape)]
            case "Tensor.permute":
                return [self._view(operator.operands[0]).permuted(operator.params["dims"])]
        return self._place(operator.schema and operator.schema.layout, operator)

    def _view(self, x: Operand, rank: int = 0) -> View:
        view = self.views.get(x) or View.plain(x, x.shape)
        return self.settler.reshape(view, (1,) * (rank - x.rank) + x.shape)

    def _settled(self, x: Operand, shape: Shape | None = None) -> Operand:
        return self.settler.settle(self.settler.reshape(self._view(x), x.shape if shape is None else shape))

    def _framed(self, view: View, frame: Frame) -> Operand:
        return self.settler.settle(arranged(self.settler, view, frame))

    def _add(self, operator: Operator, data: Sequence[Operand], **changes: Any) -> tuple[Operand, ...]:
        """The operator again, on `data` and then on the rest of its inputs in their logical order."""
        rest = [x and self._settled(x) for x in operator.inputs[len(data) :]]
        results = self.graph.add(operator.type, *data, *rest, **operator.params | changes)
        return results if isinstance(results, tuple) else (results,)

    def _views_of(self, operator: Operator, results: Sequence[Operand], frame: Frame) -> list[View]:
        return [view_of(result, frame, y.shape) for result, y in zip(results, operator.outputs)]

    def _cheapest(
        self, operands: Sequence[Operand], rank: int, frame_of: Callable[[View], Frame]
    ) -> tuple[Frame, list[View]]:
        """Follows the input that leaves the fewest others to move. On a tie the oldest wins: the residual stream."""
        views = [self._view(x, rank) for x in operands]
        live = [(x, view) for x, view in zip(operands, views) if x.value is None] or list(zip(operands, views))
        live.sort(key=lambda pair: (pair[1].shape.count(1), self.ages.get(pair[0], 0)))
        frames = [frame_of(view) for _, view in live[:2] if view.shape.count(1) == live[0][1].shape.count(1)]

        def moves(frame: Frame) -> int:
            return sum(not self.settler.is_free(arranged(self.settler, view, frame)) for _, view in live)

        return min(frames, key=moves) if len(frames) > 1 else frames[0], views

    def _input(self, port: Operator) -> View:
        x = port.outputs[0]
        frame, params = _port_frame(port, x.shape)
        mat = self.graph.add_input(shape=stored_shape(frame, x.shape), dtype=x.dtype, **params)
        return view_of(mat, frame, x.shape)

    def _output(self, port: Operator) -> None:
        frame, params = _port_frame(port, port.operands[0].shape)
        port.params = params | {"kind": port.operands[0].dtype.kind}  # the Mat will hold floats in any case
        self.graph.set_inputs(port, [self._framed(self._view(port.operands[0]), frame)])

    @singledispatchmethod
    def _place(self, _: object, operator: Operator) -> list[View]:
        """An operator that states no need gets the logical order back."""
        return [View.plain(result, y.shape) for result, y in zip(self._add(operator, []), operator.outputs)]

    @_place.register
    def _elementwise(self, _: needs.Elementwise, operator: Operator) -> list[View]:
        shape, operands = operator.outputs[0].shape, operator.operands
        scalars = [x for x in operands if x.value is not None and x.value.size == 1]
        views = [self._view(x) for x in operands if x not in scalars]
        # The common case needs no frame: all inputs but scalars lie alike.
        arrangements = {(view.shape, view.pieces, view.source.shape) for view in views}
        if len(arrangements) == 1 and views[0].shape == shape:
            if "shape" not in operator.params and views[0].source.rank <= MAT_AXES:
                ones = (1,) * views[0].source.rank
                data = [self._settled(x, ones) if x in scalars else self._view(x).source for x in operands]
                return [views[0]._replace(source=self._add(operator, data)[0])]
        kind = broadcast_kind(operands, len(shape))
        frame, views = self._cheapest(operands, len(shape), lambda view: frame_for(view, shape, kind))
        changes = {"shape": stored_shape(frame, shape)} if "shape" in operator.params else {}
        data = [self._framed(view, frame) for view in views]
        return self._views_of(operator, self._add(operator, data, **changes), frame)

    @_place.register
    def _along(self, need: needs.Along, operator: Operator) -> list[View]:
        operands = operator.operands
        shape, whole = operands[0].shape, need.axes(operator.params, operands[0].rank)

        def kind(axis: int) -> int | None:
            return axis if axis in whole else None

        frame, views = self._cheapest(operands, 0, lambda view: frame_for(view, shape, kind, whole))
        moved = {group[0].axis: n for n, group in enumerate(frame) if group and group[0].axis in whole}
        data = [self._framed(view, frame) for view in views]
        changes = need.remap(operator.params, moved, len(frame))
        return self._views_of(operator, self._add(operator, data, **changes), frame)

    @_place.register
    def _reducing(self, _: needs.Reducing, operator: Operator) -> list[View]:
        view, reduced = self._view(operator.operands[0]), operator.params["dim"]
        frame = frame_for(view, view.shape, reduced.__contains__)
        dims = [n for n, group in enumerate(frame) if group and group[0].axis in reduced]
        data = self._framed(view, frame)
        result = self._add(operator, [data], dim=dims, keepdim=True)[0] if dims else data
        kept = tuple(1 if axis in reduced else size for axis, size in enumerate(view.shape))
        return [self.settler.reshape(view_of(result, frame, kept), operator.outputs[0].shape)]

    @_place.register
    def _rows(self, need: needs.Rows, operator: Operator) -> list[View]:
        view, y = self._view(operator.operands[0]), operator.outputs[0]
        features = [Piece(view.shape[-1], (), (y.rank - 1,))]
        logical = tuple(piece for piece in view.pieces if piece.axis != y.rank - 1)
        rows = [piece for piece in view.in_memory_order() if piece in logical]
        if len(view._replace(pieces=logical).runs()) > 2:
            rows = list(logical)  # windows are gathered once, not after each projection
        frame, turned = [rows] * bool(rows) + [features], [features, [], rows]
        wants_turned = rows and y.shape[-1] != 1 and suits_next_reader(view_of(y, turned, y.shape), y)
        if wants_turned and not need.transposable and len(rows) == 2 and not _last_is_innermost(view):
            frame = [rows[:1], rows[1:], features]  # a feature map turns there and back with no reshape
        results = self._add(operator, [self._framed(view, frame)])
        if wants_turned and need.transposable:
            columns = self.graph.add("Tensor.permute", results[0], dims=(1, 0))
            return [view_of(self._settled(columns, stored_shape(turned, y.shape)), turned, y.shape)]
        return self._views_of(operator, results, frame)

    @_place.register
    def _matrices(self, need: needs.Matrices, operator: Operator) -> list[View]:
        shape, operands = operator.outputs[0].shape, operator.operands
        rank = len(shape)
        kind = broadcast_kind(operands, rank)
        rows, columns = ([Piece(1, (), (axis,))] for axis in (rank - 2, rank - 1))

        def frame_of(view: View) -> Frame:
            batch = [piece for piece in pieces_for(view, shape) if piece.axis < rank - 2]
            return [*grouped(batch, kind, need.batch_axes), rows, columns]

        frame, views = self._cheapest(operands, rank, frame_of)
        turned, (left, right) = [*frame[:-2], columns, rows], views

        def lies_in(view: View, frame: Frame) -> bool:
            return view.source.value is None and _last_is_innermost(arranged(self.settler, view, frame))

        # The transposed product takes the left side as it lies, and moves the right one at most.
        if lies_in(left, turned) and (lies_in(right, turned) or _is_smaller(right.shape, left.shape)):
            left, right, frame, turned = right, left, turned, frame
        if lies_in(right, turned):
            other = self.graph.add("Tensor.permute", self._framed(right, turned), dims=[*range(len(frame) - 2), -1, -2])
        else:
            other = self._framed(right, frame)
        return self._views_of(operator, self._add(operator, [self._framed(left, frame), other]), frame)

    @_place.register
    def _sample(self, need: needs.Sample, operator: Operator) -> list[View]:
        operands = operator.operands[: need.data]
        batched = operands[0].rank - 2 == need.spatial if need.spatial else operator.params.get("batched", True)
        if not batched or not (need.channelwise or operands[0].shape[0] == 1):
            return self._place(None, operator)
        unbatched = {"batched": False} if "batched" in operator.params else {}
        if operands[0].shape[0] == 1:
            results = self._add(operator, [self._settled(x, x.shape[1:]) for x in operands], **unbatched)
            return [View.plain(result, y.shape) for result, y in zip(results, operator.outputs)]
        planes = [piece for piece in self._view(operands[0]).in_memory_order() if piece.axis < 2]
        frame = [planes, *([Piece(1, (), (axis,))] for axis in range(2, operands[0].rank))]
        data = [self._framed(self._view(x), frame) for x in operands]
        return self._views_of(operator, self._add(operator, data, **unbatched), frame)


def _last_is_innermost(view: View) -> bool:
    return bool(view.pieces) and view.in_memory_order()[-1].axis == len(view.shape) - 1


def _is_smaller(a: Shape, b: Shape) -> bool:
    """An open size counts as large."""
    first, second = (product(size if isinstance(size, int) else 1024 for size in shape) for shape in (a, b))
    return bool(first < second)
