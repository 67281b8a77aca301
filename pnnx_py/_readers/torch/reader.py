"""From a PyTorch model, or its file, to ONNX."""

import contextlib
import copy
import functools
import io
import itertools
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from ..._errors import ModelError, OptionError
from ..input_shapes import InputShapes, Sizes
from .calls import Flat, arguments_in, as_arrays, failing_as, parameter_names
from .examples import example_for, opened_shapes, other_examples
from .export import NO_HINTS, Export, Hints
from .formats import Format
from .own_functions import add_functions
from .programs import captured, declared_shapes, example_of, guards_of, program_to_onnx, replayed
from .scripts import script_to_onnx

Attempt = Callable[[], Export]


def load(path: Path, format_: Format) -> Any:
    what = f"torch {torch.__version__} cannot load {path} as {format_.value}"
    with quiet(), failing_as(ModelError, what), path.open("rb") as file:
        if format_ is Format.PROGRAM:
            return torch.export.load(file)
        try:
            return torch.jit.load(file, map_location="cpu")
        except RuntimeError as error:
            if "torchvision::" not in str(error):
                raise
        import torchvision  # noqa: F401 (it registers its operators)

        return torch.jit.load(str(path), map_location="cpu")


def attempts(model: Any, shapes: InputShapes, example_inputs: Any, hints: Hints) -> list[Attempt]:
    """The ways to export the model, the best first."""
    notes: list[str] = []
    if isinstance(model, torch.export.ExportedProgram):
        with quiet():
            return [_for_program(model, example_inputs, notes)]
    model = _in_fp32(model, notes)
    is_script = isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction)
    if isinstance(model, torch.jit.ScriptModule) and not hasattr(model, "forward"):
        raise ModelError("the TorchScript module has no method `forward`; trace the method that you need as a module")
    if example_inputs is None and not is_script:
        raise OptionError("a module needs example inputs, as in example_inputs=torch.rand(1, 3, 224, 224)")
    if not is_script and any(module.training for module in model.modules()):
        notes.append("the module is in training mode, but was converted as after .eval()")
    mode = functools.partial(_inference, model)
    with mode():
        example = example_for(model, shapes, hints) if example_inputs is None else example_inputs
        flat = Flat(model, *arguments_in(example), parameter_names(model))
        flat.example = [x.float() if x.is_floating_point() else x for x in flat.example]
        opened, outputs = opened_shapes(flat.input_names, flat.example, shapes), flat.output_names(notes)

    def attempt(to_onnx: Callable[[], tuple[Any, list[str]]]) -> Export:
        with mode():
            proto, guards = to_onnx()
        return _export(proto, flat, mode, opened, guards, notes, hints)

    def as_script() -> tuple[Any, list[str]]:
        return script_to_onnx(flat, opened, outputs), []

    def as_program() -> tuple[Any, list[str]]:
        program = captured(replayed(flat) if is_script else flat, flat, opened)
        return program_to_onnx(program, flat.input_names, outputs), guards_of(program)

    # Only the older exporter can follow TorchScript's sizes, but the newer one knows more operators.
    is_fixed = all(isinstance(dim, int) for shape in opened for dim in shape)
    ways = [as_script] * is_script + [as_program] * (is_fixed or not is_script)
    return [functools.partial(attempt, way) for way in ways]


def _for_program(program: Any, example_inputs: Any, notes: list[str]) -> Attempt:
    with failing_as(ModelError, "PyTorch cannot run the program"):
        program = torch.export.passes.move_to_device_pass(program, "cpu") if _is_elsewhere(program) else program
        module = program.module()
    args, kwargs = example_of(program) if example_inputs is None else arguments_in(example_inputs)
    flat = Flat(module, args, kwargs, program.module_call_graph[0].signature.forward_arg_names or ())
    with torch.no_grad():
        outputs = flat.output_names(notes)

    def attempt() -> Export:
        with quiet():
            proto = program_to_onnx(program, flat.input_names, outputs)
        return _export(
            proto, flat, torch.no_grad, declared_shapes(program, flat.input_names), guards_of(program), notes
        )

    return attempt


def _export(
    proto: Any,
    flat: Flat,
    mode: Callable[[], Any],
    shapes: Sequence[Sizes],
    guards: list[str],
    notes: list[str],
    hints: Hints = NO_HINTS,
) -> Export:
    import onnx

    add_functions(proto)
    # An exporter may drop an input that nothing reads, and has its own names for open sizes.
    others = [value for value in proto.graph.input if value.name not in flat.input_names]
    if any(value.name in node.input for value in others for node in proto.graph.node):
        raise ModelError("the program has inputs that are no tensors; export it with tensors in their place")
    example, run = as_arrays(flat.example), flat.runner(mode)
    del proto.graph.input[:], proto.graph.value_info[:]
    declared = {value.name: value for value in proto.graph.output}
    for value in declared.values():
        value.type.tensor_type.ClearField("shape")
    for name, array, shape in zip(flat.input_names, example, shapes):
        type_ = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        proto.graph.input.append(onnx.helper.make_tensor_value_info(name, type_, shape))
    examples = [example, *other_examples(example, shapes, guards, run, hints)]
    return Export(proto, run, examples, guards, notes, complex=flat.complex)


def _is_elsewhere(program: Any) -> bool:
    return any(getattr(node.meta.get("val"), "is_cpu", True) is False for node in program.graph.nodes)


def _in_fp32(model: Any, notes: list[str]) -> Any:
    """On the CPU. The user's module is left as it is."""
    tensors = itertools.chain(model.parameters(), model.buffers()) if isinstance(model, torch.nn.Module) else ()
    if all(x.is_cpu and (x.dtype == torch.float32 or not x.is_floating_point()) for x in tensors):
        return model
    with failing_as(ModelError, "the model cannot be moved to the CPU in fp32"):
        return copy.deepcopy(model).cpu().float()


@contextlib.contextmanager
def _inference(model: Any) -> Iterator[None]:
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    training = [module for module in modules if getattr(module, "training", False)]
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    try:
        # torch.export never takes it, and it gives other numbers for padding tokens.
        torch.backends.mha.set_fastpath_enabled(False)
        for module in training:
            module.training = False
        with quiet(), torch.no_grad():
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)
        for module in training:
            module.training = True


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """The exporters print, log and warn about their own workings."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
