"""The `onnx.*` vocabulary: each operator in its newest form, with the attributes and defaults that ONNX declares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from ..._errors import ShapeError
from ..._ir.graph import INPUT, OUTPUT, Operand, Operator
from ..._ir.schema import Params, Schema, find_schema
from ..._sizes.constraints import unify
from ..._sizes.dims import is_static, maximum
from .attributes import TYPE_ATTRIBUTES
from .declarations import declaration_of, from_registry
from .einsum import level_einsum

OWN_DOMAINS = ("", "ai.onnx")
ML_DOMAIN = "ai.onnx.ml"
# A node of a domain with one of these names must not pass for one of our operators.
_VOCABULARIES = {"F", "Tensor", "ncnn", "onnx", "pnnx", "prim", "pt", "torch"}
# Attributes that levelling turns into pads, so that no rule sees them.
RESOLVED_ATTRIBUTES = {"auto_pad", "output_shape"}
_FILL = {"shape": None, "input_as_shape": 0, "extra_shape": None}
# The attributes and defaults of operators that ONNX has retired or never had.
RETIRED: dict[str, Params] = {
    "Affine": {"alpha": 1.0, "beta": 0.0},
    "ConstantFill": _FILL | {"value": 0.0, "dtype": "float32"},
    "Crop": {"border": None, "scale": None},
    "DynamicSlice": {},
    "GivenTensorFill": _FILL | {"values": None},
    "ImageScaler": {"scale": 1.0, "bias": None},
    "Inverse": {},
    "ParametricSoftplus": {"alpha": None, "beta": None},
    "Scale": {"scale": 1.0},
    "ScaledTanh": {"alpha": None, "beta": None},
}
_UNDECLARED: dict[str, Params] = RETIRED | {  # and of the old forms to which `opsets` gives names of their own
    **{f"Flat{name}": {"axis": 1} for name in ("Softmax", "LogSoftmax", "Hardmax")},
    "Aligned": {"op": None, "axis": 0},
    "OldNormalization": {"across_channels": 0, "normalize_variance": 1},
}


def type_of(domain: str, name: str, overload: str = "") -> str:
    """The operator type of a node, or of the calls to a function."""
    type_ = f"{'onnx' if domain in OWN_DOMAINS else domain}.{name}" + (f":{overload}" if overload else "")
    collides = domain in _VOCABULARIES and (type_ in (INPUT, OUTPUT) or find_schema(type_))
    return f"custom.{type_}" if collides else type_


def with_type_codes(params: Params) -> Params:
    """The parameters with element types as ONNX numbers them."""
    named = {name: value for name, value in params.items() if name in TYPE_ATTRIBUTES and isinstance(value, str)}
    return params | {name: onnx.helper.np_dtype_to_tensor_dtype(np.dtype(value)) for name, value in named.items()}


def attribute_proto(name: str, value: Any, type_: Any = None) -> onnx.AttributeProto:
    value = onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
    return onnx.helper.make_attribute(name, value, attr_type=type_)


def node_of(operator: Operator, params: Params) -> onnx.NodeProto:
    """An unraised operator as a node again, with inputs `in0...` and outputs `out0...`."""
    inputs = [f"in{n}" if x else "" for n, x in enumerate(operator.inputs)]
    outputs = [f"out{n}" if x.readers else "" for n, x in enumerate(operator.outputs)]
    domain, _, name = operator.type.removeprefix("onnx.").rpartition(".")
    node = onnx.helper.make_node(name, inputs, outputs, domain=domain)
    given = {name: value for name, value in with_type_codes(params).items() if value is not None}
    node.attribute.extend(attribute_proto(name, value) for name, value in given.items())
    return node


def onnx_schema(name: str) -> Schema | None:
    declared = declaration_of("Scan", 8) if name == "BatchedScan" else declaration_of(name)
    if declared is None:
        return Schema(type=f"onnx.{name}", defaults=_UNDECLARED[name], variadic=True) if name in _UNDECLARED else None
    schema = Schema(
        type=f"onnx.{name}",
        defaults=dict(declared.defaults),
        inputs=declared.inputs,
        variadic=True,
        has_body=declared.has_body,
        commutative=name in ("Add", "Mul"),
    )
    if {"kernel_shape", "strides", "pads"} <= schema.defaults.keys() and name != "QLinearConv":  # it becomes a Conv
        is_pool = "ceil_mode" in schema.defaults
        schema.level = _level_transposed if name == "ConvTranspose" else _level_pool if is_pool else _level_window
    if name == "Einsum":
        schema.level = level_einsum
    if onnx.AttributeProto.GRAPH in declared.attribute_types.values():
        schema.defaults["captured"] = 0
    return schema


def ml_schema(type_: str) -> Schema | None:
    domain, _, name = type_.rpartition(".")
    if domain != ML_DOMAIN or not onnx.defs.has(name, domain):
        return None
    declared = from_registry(onnx.defs.get_schema(name, domain))
    return Schema(type=type_, defaults=declared.defaults, inputs=declared.inputs, variadic=True)


def _filled_window(params: Params, inputs: Sequence[Operand]) -> tuple[Params, list[Any]]:
    """Explicit kernel, strides and pads, and each axis's size, stride and dilated kernel. Dilations of 1 are None."""
    kernel = params["kernel_shape"] or (inputs[1].shape[2:] if len(inputs) > 1 else ())
    n = len(kernel)
    strides, pads = params["strides"] or (1,) * n, params["pads"] or (0,) * 2 * n
    dilations = params.get("dilations") or (1,) * n
    if not n or (inputs[0].rank - 2, len(strides), len(dilations), len(pads)) != (n, n, n, 2 * n) or min(strides) < 1:
        raise ShapeError(f"the kernel {list(kernel)}, its strides or its pads do not fit {list(inputs[0].shape)}")
    if params.get("auto_pad") not in (None, "", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise ShapeError(f"there is no auto_pad {params['auto_pad']!r}")
    if "group" in params:
        for stated, actual in zip(kernel, inputs[1].shape[2:]):
            unify(stated, actual, "kernel_shape and the weight")
    filled = {"kernel_shape": kernel, "strides": strides, "pads": pads, "auto_pad": "NOTSET"}
    filled |= {"dilations": dilations if set(dilations) != {1} else None}
    if params.get("auto_pad") == "VALID":
        filled["pads"] = (0,) * 2 * n
    spans = [d * (k - 1) + 1 for k, d in zip(kernel, dilations)]
    axes = list(zip(inputs[0].shape[2:], strides, spans))
    return {name: filled.get(name, value) for name, value in params.items()}, axes


def _shared_out(totals: list[Any], more_at_end: bool) -> tuple[Any, ...]:
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return (*less, *more) if more_at_end else (*more, *less)


def _same_pads(axes: list[Any], upper: bool) -> tuple[Any, ...]:
    totals = [maximum(span - 1 - (size - 1) % stride, 0) for size, stride, span in axes]
    least = _shared_out([maximum(span - stride, 0) for _, stride, span in axes], upper)
    most = _shared_out([span - 1 for _, _, span in axes], upper)
    # Where the first window starts at one place whatever the size, the largest padding serves every size.
    return most if not is_static(totals) and least[: len(axes)] == most[: len(axes)] else _shared_out(totals, upper)


def _level_window(params: Params, inputs: Sequence[Operand]) -> Params:
    mode = params.get("auto_pad", "")
    params, axes = _filled_window(params, inputs)
    return params | {"pads": _same_pads(axes, mode == "SAME_UPPER")} if mode.startswith("SAME") else params


def _level_pool(params: Params, inputs: Sequence[Operand]) -> Params:
    """Unlike a convolution, a SAME pool with gaps between its windows centres them, by a negative padding."""
    mode = params["auto_pad"]
    params, axes = _filled_window(params, inputs)
    if not mode.startswith("SAME"):
        return params
    upper = mode == "SAME_UPPER"
    pads = list(_same_pads(axes, upper))
    for axis, (size, stride, span) in enumerate(axes):
        if stride - span > (1 if upper else 2):
            pads[axis] -= maximum((size - 1) % stride - span + upper, 0) // 2
    return params | {"pads": tuple(pads), "ceil_mode": 0}


def _level_transposed(params: Params, inputs: Sequence[Operand]) -> Params:
    mode, wanted = params["auto_pad"], params["output_shape"]
    params, axes = _filled_window(params, inputs)
    extra = params["output_padding"] = params["output_padding"] or (0,) * len(axes)
    if wanted or mode.startswith("SAME"):
        sizes = wanted[-len(axes) :] if wanted else [size * stride for size, stride, _ in axes]
        totals = [(size - 1) * stride + span + e - out for (size, stride, span), e, out in zip(axes, extra, sizes)]
        params["pads"] = _shared_out([maximum(total, 0) for total in totals], mode == "SAME_UPPER")
        if wanted:  # an output longer than the windows reach is filled up at its end
            params["output_padding"] = tuple(e + maximum(-total, 0) for e, total in zip(extra, totals))
    return params | {"output_shape": None}
