"""Modules and `.pt2` files, through torch.export and the ONNX exporter that builds on it."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnxscript import ir
from torch.export import _patches
from torch.utils import _pytree as pytree

from ..._errors import ModelError
from ..._ir.schema import FLOAT
from ..input_shapes import Sizes
from . import complex_numbers, own_functions  # noqa: F401 (the first registers decompositions)
from .calls import Flat, failing_as
from .decompositions import FOR_PROGRAMS
from .examples import drawn

_OPSET = 20
_LEAST_OPEN_SIZE = 2  # what torch takes of any open size, though the program is right for 1 too


def captured(module: Any, flat: Flat, shapes: Sequence[Sizes]) -> Any:
    axes = [{n: torch.export.Dim.DYNAMIC for n, dim in enumerate(shape) if isinstance(dim, str)} for shape in shapes]
    way_out = (
        "If the model's path through its code is the same for all inputs, convert torch.jit.trace(model, example)."
    )
    with (
        failing_as(ModelError, "torch.export cannot capture the model", way_out),
        torch.fx.experimental._config.patch(backed_size_oblivious=any(axes)),  # or an example's 1 would stay fixed
        _open_sequences(),
    ):
        example = tuple(tensor.clone() for tensor in flat.example)
        return torch.export.export(module, example, dynamic_shapes=(tuple(axes),) if any(axes) else None)


@contextlib.contextmanager
def _open_sequences() -> Iterator[None]:
    """By default torch finds the shapes of a recurrent layer by unrolling it, which fixes the sequence's length."""
    register, aten = _patches._register_rnn_while_loop_decomposition, torch.ops.aten
    with register(aten.lstm.input, _recurrent_shapes), register(aten.gru.input, _recurrent_shapes):
        yield


def _recurrent_shapes(x: Any, state: Any, *options: Any) -> tuple[Any, ...]:
    """The exporter translates these layers whole, so their values are never asked for."""
    states, (*_, bidirectional, _batch_first) = pytree.tree_leaves(state), options
    y = x.new_empty(*x.shape[:2], states[0].size(-1) * (1 + bidirectional))
    return y, *(x.new_empty(part.shape) for part in states)


def replayed(flat: Flat) -> Any:
    """The operators that TorchScript runs at the example's sizes. It fails if their choice depends on values."""
    from torch.fx.experimental.proxy_tensor import make_fx

    with failing_as(ModelError, "the model's operators cannot be recorded"):
        return make_fx(flat, tracing_mode="fake", _allow_non_fake_inputs=True)(
            *(tensor.clone() for tensor in flat.example)
        )


def program_to_onnx(program: Any, inputs: Sequence[str], outputs: Sequence[str]) -> onnx.ModelProto:
    with failing_as(ModelError, "PyTorch's exporter cannot translate the model"), _open_sequences():
        _forget_derived_ranges(program)
        if ours := own_functions.pools(program.graph) | _decompositions(program.graph):
            program = program.run_decompositions(ours)
        exported = torch.onnx.export(program, opset_version=_OPSET, optimize=False, verbose=False)
        _name_ports(exported.model.graph, inputs, outputs)
        proto: onnx.ModelProto = exported.model_proto
    return proto


def _forget_derived_ranges(program: Any) -> None:
    """Loading a file notes a range for a size such as `32*n`, and torch's later passes expect only symbols there."""
    for x in _inputs(program):
        for size in (size for size in getattr(x, "shape", ()) if isinstance(size, torch.SymInt)):
            ranges = size.node.shape_env.var_to_range
            for derived in [key for key in ranges if not key.is_symbol]:
                del ranges[derived]


def _name_ports(graph: Any, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """The exporter's own naming fails where an output is an input too, or where a name is in use."""
    results = (value for node in graph.all_nodes() for value in node.outputs)
    values = [*graph.inputs, *graph.initializers.values(), *results]
    wanted, taken = {*inputs, *outputs}, {*inputs, *outputs, *(value.name for value in values)}
    for value in (value for value in values if value.name in wanted):
        value.name = next(name for n in itertools.count() if (name := f"{value.name}_{n}") not in taken)
        taken.add(value.name)
    for value, name in zip(graph.inputs, inputs):
        value.name = name
    for n, (value, name) in enumerate(zip(list(graph.outputs), outputs)):
        graph.outputs[n] = copy = ir.Value(name=name, type=value.type, shape=value.shape)
        graph.append(ir.node("Identity", [value], outputs=[copy]))


def _decompositions(graph: Any) -> dict[Any, Any]:
    operators = (node.target for node in graph.nodes if isinstance(node.target, torch._ops.OpOverload))
    return {operator: FOR_PROGRAMS[name] for operator in operators if (name := operator._schema.name) in FOR_PROGRAMS}


def _inputs(program: Any) -> list[Any]:
    """Stand-ins for the program's arguments, whose sizes may be symbols."""
    kinds = (spec.kind for spec in program.graph_signature.input_specs)
    nodes = zip(program.graph.find_nodes(op="placeholder"), kinds)
    return [node.meta.get("val") for node, kind in nodes if kind == kind.USER_INPUT]


def _sizes(program: Any) -> Iterator[tuple[int, int, Any]]:
    tensors = (x for x in _inputs(program) if isinstance(x, torch.Tensor))
    for n, tensor in enumerate(tensors):
        for axis, size in enumerate(tensor.shape):
            if isinstance(size, torch.SymInt) and not size.node.expr.is_number:
                yield n, axis, size.node.expr


def example_of(program: Any) -> Any:
    if program.example_inputs:
        return program.example_inputs

    def like(x: Any) -> Any:
        dtype = FLOAT if x.is_floating_point() else torch.empty(0, dtype=x.dtype).numpy().dtype
        shape = [size.node.hint if isinstance(size, torch.SymInt) else size for size in x.shape]
        return torch.tensor(drawn(shape, dtype, np.random.default_rng(0)), dtype=x.dtype)

    return pytree.tree_unflatten(pytree.tree_map_only(torch.Tensor, like, _inputs(program)), program.call_spec.in_spec)


def declared_shapes(program: Any, names: Sequence[str]) -> list[Sizes]:
    """The file does not keep the names of open sizes, so each is named for the first axis that has it."""
    shapes = [[*x.shape, *[2] * x.is_complex()] for x in _inputs(program) if isinstance(x, torch.Tensor)]
    called: dict[Any, str] = {}
    for n, axis, size in _sizes(program):
        shapes[n][axis] = called.setdefault(size, re.sub(r"\W", "_", f"{names[n]}_{axis}"))
    return [[size if isinstance(size, str) else int(size) for size in shape] for shape in shapes]


def guards_of(program: Any) -> list[str]:
    """What the program's code asked of the sizes, and the ranges and multiples that were declared for them."""
    guards, known = [_with_places(guard, program) for guard in program._guards_code], dict[str, str]()
    for n, axis, size in sorted(_sizes(program), key=lambda place: not place[2].is_symbol):
        here = f"sizes[{n}][{axis}]"
        if (limits := program.range_constraints.get(size)) is not None:
            guards += [f"{here} >= {limits.lower}"] * bool(limits.lower > _LEAST_OPEN_SIZE)
            guards += [f"{here} <= {limits.upper}"] * bool(limits.upper.is_Integer)
        if size.is_symbol:
            known.setdefault(str(size), here)
        elif all(str(symbol) in known for symbol in size.free_symbols):
            guards.append(f"{here} == " + re.sub(r"\w+", lambda word: known.get(word[0], word[0]), str(size)))
        else:
            rest, term = size.as_coeff_Add()
            guards.append(f"({here} - {rest}) % {term.as_coeff_Mul()[0]} == 0")
    return guards


def _with_places(guard: str, program: Any) -> str:
    """From `L['x'].size()[2]` to `sizes[0][2]`."""
    args, kwargs = pytree.tree_unflatten(_inputs(program), program.call_spec.in_spec)
    named = dict(zip(program.module_call_graph[0].signature.forward_arg_names or (), args)) | kwargs
    for arguments in (named, {"tensors": args}, {"args": args}):
        paths = (path for path, x in pytree.tree_leaves_with_path(arguments) if isinstance(x, torch.Tensor))
        for n, path in enumerate(paths):
            guard = guard.replace(f"L{pytree.keystr(path)}.size()", f"sizes[{n}]")
    return guard
