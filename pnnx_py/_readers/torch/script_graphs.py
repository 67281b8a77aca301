"""Making a TorchScript graph fit for its exporter.

A saved graph has lost the ranks and types that the exporter needs, and one run brings them back. Sizes are never taken
from that run: they may be open, or depend on the data.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ..._errors import ModelError
from .calls import Flat
from .complex_numbers import ON_COMPLEX, PARTWISE
from .decompositions import DECOMPOSITIONS
from .script_writes import remove_writes_to_views

_C = torch._C


class _Declined(Exception):
    """Ends the trace of a decomposition that leaves the call as it is."""


def prepared_function(flat: Flat) -> Any:
    """A function of the flat inputs, with the weights as constants."""
    traced = torch.jit.trace(flat, tuple(tensor.clone() for tensor in flat.example), check_trace=False)
    graph = _C._freeze_module(traced.eval()._c)._get_method("forward").graph.copy()
    _C._jit_pass_dce(graph)
    _check_inference(graph)
    graph.eraseInput(0)
    while True:
        _set_types(graph, flat.example)
        if not _settle_branches(graph):
            break
    _remove_empty_writes(graph)
    _cast_sizes(graph)
    remove_writes_to_views(graph)
    _set_types(graph, flat.example)
    while _decompose(graph, flat.example) | _split_complex(graph):
        _set_types(graph, flat.example)
    return _C._create_function_from_graph("forward", graph)


def _check_inference(graph: Any) -> None:
    for node in graph.nodes():
        if ("dropout" in node.kind() or node.kind() == "aten::batch_norm") and _is_training(node):
            raise ModelError(f"the model was traced in training mode, as {node.kind()} shows; trace model.eval()")
    if next(graph.inputs()).uses():
        raise ModelError("the model changes its own attributes as it runs; make that state an input and an output")


def _is_training(node: Any) -> bool:
    arguments = {a.name: value.toIValue() for a, value in zip(_C.parse_schema(node.schema()).arguments, node.inputs())}
    return bool(arguments.get("train") and arguments.get("p")) or bool(
        arguments.get("training") and arguments.get("running_mean") is not None
    )


def _run(graph: Any, values: Sequence[Any], example: Sequence[Any]) -> Sequence[Any]:
    """What the graph's `values` are, on the example."""
    for value in values:
        graph.registerOutput(value)
    probe = graph.copy()
    for _ in values:
        graph.eraseOutput(1)
    probe.eraseOutput(0)
    probe.makeMultiOutputIntoTuple()
    return _C._create_function_from_graph("probe", probe)(*(tensor.clone() for tensor in example)) if values else ()


def _set_types(graph: Any, example: Sequence[Any]) -> None:
    computed = (value for node in graph.nodes() if node.kind() != "prim::Constant" for value in node.outputs())
    tensors = [value for value in (*graph.inputs(), *computed) if _is_tensor(value) and value.uses()]
    # A stand-in of the same rank and type, so that the run need not keep every tensor.
    stand_in = _C.parse_ir("""
        graph(%x : Tensor):
            %none : NoneType = prim::Constant()
            %one : int = prim::Constant[value=1]()
            %ones : int[] = prim::ListConstruct(%one)
            %rank : int = aten::dim(%x)
            %shape : int[] = aten::mul(%ones, %rank)
            %type : int = prim::dtype(%x)
            %y : (int[], int) = prim::TupleConstruct(%shape, %type)
            return (%y)
    """)
    probes = []
    for value in tensors:
        value.setType(_C.TensorType.get())
        with _after(graph, value.node()):
            probes += graph.insertGraph(stand_in, [value])
    for value, (shape, code) in zip(tensors, _run(graph, probes, example)):
        value.setType(
            _C.TensorType.create_from_tensor(torch.empty(0)).with_dtype(_dtype(code)).with_sizes([None] * len(shape))
        )
    _C._jit_pass_dce(graph)


def _is_tensor(value: Any) -> bool:
    return isinstance(value.type(), _C.TensorType)


def _is_complex(value: Any) -> bool:
    return _is_tensor(value) and bool(getattr(value.type().dtype(), "is_complex", False))


def _dtype(code: int) -> Any:
    return torch.ops.aten.empty.memory_format([0], dtype=code).dtype if code not in _QUANTIZED else _QUANTIZED[code]


_QUANTIZED = {12: torch.qint8, 13: torch.quint8, 14: torch.qint32}


@contextlib.contextmanager
def _after(graph: Any, node: Any) -> Iterator[None]:
    marker = graph.create("prim::Constant", 0).insertAfter(node) if node.kind() != "prim::Param" else None
    with graph.insert_point_guard(marker or next(graph.nodes())):
        yield
    if marker:
        marker.destroy()


def _settle_branches(graph: Any) -> bool:
    """Takes the branches that ranks and types decide, as in the scripted code of torch.nn. Says if there were any."""

    if not (before := len(graph.findAllNodes("prim::If"))):
        return False
    _C._jit_pass_peephole(graph, False)
    _C._jit_pass_constant_propagation(graph)
    return len(graph.findAllNodes("prim::If")) < before


def _cast_sizes(graph: Any) -> None:
    """The exporter drops `int(x)`, which leaves a size that was computed from a scale a float."""
    for node in graph.findAllNodes("aten::Int", False):
        if _is_tensor(x := node.inputsAt(0)) and getattr(x.type().dtype(), "is_floating_point", False):
            with graph.insert_point_guard(node):
                node.replaceInput(0, graph.insert("aten::type_as", [x, graph.insertConstant(torch.tensor(0))]))


def _remove_empty_writes(graph: Any) -> None:
    """At an empty list of indices the exporter divides by zero, which ends the process."""
    for node in [node for node in graph.nodes() if node.kind() in ("aten::index_put", "aten::index_put_")]:
        indices = node.inputsAt(1).toIValue() or map(_constant, _leaves(node.inputsAt(1)))
        if any(isinstance(index, torch.Tensor) and not index.numel() for index in indices):
            with graph.insert_point_guard(node):
                x = node.inputsAt(0)
                node.output().replaceAllUsesWith(x if node.kind().endswith("_") else graph.insert("aten::clone", [x]))
            node.destroy()


def _constant(value: Any) -> Any:
    """What `torch.tensor` was given, in a trace. None for a value that is computed."""
    while value.node().kind() in ("aten::to", "aten::detach"):
        value = value.node().inputsAt(0)
    return value.toIValue()


def _split_complex(graph: Any) -> bool:
    """Has the readers of each `aten::complex` read its parts, where that takes no arithmetic."""
    changed = False
    for node in list(graph.nodes()):
        if not node.inputsSize() or (source := node.inputsAt(0).node()).kind() != "aten::complex":
            continue
        parts = list(source.inputs())
        if node.kind() == "aten::size":
            node.replaceInput(0, parts[0])
        elif node.kind() in ("aten::real", "aten::imag"):
            node.output().replaceAllUsesWith(parts[node.kind() == "aten::imag"])
        elif node.kind() in PARTWISE:
            with graph.insert_point_guard(node):
                results = [graph.insert(node.kind(), [part, *list(node.inputs())[1:]]) for part in parts]
                node.output().replaceAllUsesWith(graph.insert("aten::complex", results))
        else:
            continue
        changed = True
    return changed


def _decompose(graph: Any, example: Sequence[Any]) -> bool:
    nodes = [node for node in graph.nodes() if node.kind() in DECOMPOSITIONS]
    nodes += [node for node in graph.nodes() if node.kind() in ON_COMPLEX and any(map(_is_complex, node.inputs()))]
    operands = [leaf for node in nodes for value in node.inputs() for leaf in _leaves(value)]
    known = dict(zip((value.unique() for value in operands), _run(graph, operands, example)))
    results = [(node, _traced(graph, node, known)) for node in nodes]
    for node, new in results:
        for old, value in zip(node.outputs(), new):
            old.replaceAllUsesWith(value)
    for node in (node for node, new in results if new):
        node.destroy()
    return any(new for _, new in results)


def _leaves(value: Any) -> list[Any]:
    return list(value.node().inputs()) if value.node().kind() == "prim::ListConstruct" else [value]


def _traced(graph: Any, node: Any, known: dict[int, Any]) -> list[Any]:
    """Puts the node's decomposition before it. A number that is no constant reaches it as a tensor, as sizes do."""
    variables = {
        leaf.unique(): leaf
        for value in node.inputs()
        for leaf in _leaves(value)
        if isinstance(known[leaf.unique()], torch.Tensor) or leaf.node().kind() != "prim::Constant"
    }

    def call(*tensors: Any) -> Any:
        given = known | dict(zip(variables, tensors))
        arguments = [
            given[value.unique()] if (leaves := _leaves(value)) == [value] else [given[x.unique()] for x in leaves]
            for value in node.inputs()
        ]
        if (result := (DECOMPOSITIONS | ON_COMPLEX)[node.kind()](*arguments)) is NotImplemented:
            raise _Declined
        return result

    if not all(isinstance(known[n], torch.Tensor | int | float) for n in variables):
        return []
    try:
        body = torch.jit.trace(
            call, tuple(torch.as_tensor(known[n]).detach() for n in variables), check_trace=False
        ).graph
    except _Declined:
        return []
    with graph.insert_point_guard(node):
        operands = [
            x if isinstance(known[n], torch.Tensor) else graph.insert("prim::NumToTensor", [x])
            for n, x in variables.items()
        ]
        [result] = graph.insertGraph(body, operands)
    return list(result.node().inputs()) if result.node().kind() == "prim::TupleConstruct" else [result]
