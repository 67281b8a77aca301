"""What ONNX cannot say in one node, and the core can. It becomes a call to a function that the export defines.

A rule raises such a call whole, so the function's body runs only on onnxruntime. Each takes a tensor and the new sizes
of its last axes.
"""

from collections.abc import Callable
from typing import Any

import onnx
import torch

_DOMAIN = "pnnx_py"

_AXIS = """
    axis_{a} = Constant<value_int=-{a}>()
    n_{a} = Gather(shape, axis_{a})
    m_{a} = Gather(size, axis_{a})
    i_{a} = Range(zero, m_{a}, one)
"""
# Resize divides by m/n, where PyTorch multiplies by n/m. In float32, that picks other pixels.
_NEAREST = """
    old_{a} = Cast<to=1>(n_{a})
    new_{a} = Cast<to=1>(m_{a})
    ratio_{a} = Div(old_{a}, new_{a})
    place_{a} = Cast<to=1>(i_{a})
    source_{a} = Mul(place_{a}, ratio_{a})
    whole_{a} = Cast<to=7>(source_{a})
    last_{a} = Sub(n_{a}, one)
    index_{a} = Min(whole_{a}, last_{a})
    x_{b} = Gather<axis=-{a}>(x_{a}, index_{a})
"""
# Along one axis, window i of m covers floor(i*n/m) to ceil((i+1)*n/m). Shorter ones repeat their last element.
_WINDOWS = """
    column_{a} = Unsqueeze(i_{a}, second)
    low_{a} = Mul(column_{a}, n_{a})
    first_{a} = Div(low_{a}, m_{a})
    high_{a} = Add(low_{a}, n_{a})
    below_{a} = Sub(high_{a}, one)
    last_{a} = Div(below_{a}, m_{a})
    span_{a} = Sub(last_{a}, first_{a})
    widest_{a} = ReduceMax<keepdims=0>(span_{a})
    width_{a} = Add(widest_{a}, one)
    steps_{a} = Range(zero, width_{a}, one)
    reach_{a} = Add(first_{a}, steps_{a})
    index_{a} = Min(reach_{a}, last_{a})
    windows_{a} = Gather<axis=-{a}>(x_{a}, index_{a})
    axes_{a} = Unsqueeze(axis_{a}, front)
"""
_REDUCTIONS = {
    "max": "x_{b} = ReduceMax<keepdims=0>(windows_{a}, axes_{a})",
    "avg": """
        form_{a} = Constant<value_ints=[0,0{ones}]>()
        own_{a} = LessOrEqual(reach_{a}, last_{a})
        mask_{a} = CastLike(own_{a}, x_1)
        weights_{a} = Reshape(mask_{a}, form_{a})
        terms_{a} = Mul(windows_{a}, weights_{a})
        total_{a} = ReduceSum<keepdims=0>(terms_{a}, axes_{a})
        count_{a} = ReduceSum<keepdims=0>(weights_{a}, axes_{a})
        x_{b} = Div(total_{a}, count_{a})
    """,
}
# Each element's position travels beside it, and the first of the largest wins.
_POSITIONS = """
    plane = Shape<start=-{n}>(x_1)
    area = ReduceProd<keepdims=0>(plane)
    numbers = Range(zero, area, one)
    grid = Reshape(numbers, plane)
    position_1 = Expand(grid, shape)
"""
_FIRST_LARGEST = """
    places_{a} = Gather<axis=-{a}>(position_{a}, index_{a})
    largest_{a} = ReduceMax(windows_{a}, axes_{a})
    beaten_{a} = Less(windows_{a}, largest_{a})
    rivals_{a} = Where(beaten_{a}, area, places_{a})
    position_{b} = ReduceMin<keepdims=0>(rivals_{a}, axes_{a})
"""
_INDICES = "_indices"
# For each `aten` operator, the steps for one axis and the number of axes.
_FUNCTIONS = {"upsample_nearest2d": (_NEAREST, 2)} | {
    f"adaptive_{kind}_pool{n}d": (_WINDOWS + reduction, n) for kind, reduction in _REDUCTIONS.items() for n in (1, 2, 3)
}
_OF_INDICES = {
    f"adaptive_max_pool{n}d{_INDICES}": (_WINDOWS + _REDUCTIONS["max"] + _FIRST_LARGEST, n) for n in (1, 2, 3)
}


def _function(name: str, opset: int) -> onnx.FunctionProto:
    step, n = (_FUNCTIONS | _OF_INDICES)[name]
    start, result = (_POSITIONS.format(n=n), "position") if name in _OF_INDICES else ("", "x")
    steps = "\n".join((_AXIS + step).format(a=a, b=a + 1, ones=",1" * (a - 1)) for a in range(1, n + 1))
    return onnx.parser.parse_function(f"""
        <domain: "{_DOMAIN}", opset_import: ["": {opset}]>
        {name} (x_1, size) => ({result}_{n + 1}) {{
            zero = Constant<value_int=0>()
            one = Constant<value_int=1>()
            front = Constant<value_ints=[0]>()
            second = Constant<value_ints=[1]>()
            shape = Shape(x_1)
            {start}
            {steps}
        }}
    """)


def add_functions(model: onnx.ModelProto) -> None:
    opset = next(entry.version for entry in model.opset_import if not entry.domain)
    model.functions.extend(_function(name, opset) for name in _FUNCTIONS | _OF_INDICES)
    model.ir_version = max(model.ir_version, 10)
    if all(entry.domain != _DOMAIN for entry in model.opset_import):
        model.opset_import.add(domain=_DOMAIN, version=1)


def symbolics() -> dict[str, Callable[..., Any]]:
    """For the TorchScript exporter."""

    def symbolic(name: str) -> Callable[..., Any]:
        def call(g: Any, x: Any, size: Any, *scales: Any) -> Any:
            _, *indices = g.original_node.outputs()
            if not all(scale.node().mustBeNone() for scale in scales):
                raise ValueError(f"aten::{name} is not supported with scales here")
            n, known = _FUNCTIONS[name][1], torch.onnx.symbolic_helper._maybe_get_const(size, "is")
            if size.node().kind() == "prim::ListConstruct":
                one = g.op("Constant", value_t=torch.tensor([1]))
                size = g.op("Concat", *(g.op("Reshape", item, one) for item in size.node().inputs()), axis_i=0)
            size = g.op("Cast", size, to_i=onnx.TensorProto.INT64)
            y = g.op(f"{_DOMAIN}::{name}", x, size)
            if (sizes := x.type().varyingSizes()) is not None:
                y.setType(x.type().with_sizes([*sizes[:-n], *(known if isinstance(known, list) else [None] * n)]))
            if not any(value.uses() for value in indices):
                return (y, None) if indices else y
            return y, g.op(f"{_DOMAIN}::{name}{_INDICES}", x, size).setType(y.type().with_dtype(torch.int64))

        return call

    return {f"aten::{name}": symbolic(name) for name in _FUNCTIONS}


def call(name: str, x: Any, size: list[Any]) -> Any:
    """For torch.export."""
    sizes, shape = torch.cat([torch.full([1], n) for n in size]), [*x.shape[: -len(size)], *size]
    dtype = torch.int64 if name in _OF_INDICES else x.dtype
    return torch.onnx.ops.symbolic(f"{_DOMAIN}::{name}", (x, sizes), dtype=dtype, shape=shape, version=1)


def pools(graph: Any) -> dict[Any, Callable[..., Any]]:
    """Decompositions for a graph of torch.export's."""

    def pool(name: str) -> Callable[..., Any]:
        if "avg" in name:
            return lambda x, size: call(name, x, size)
        return lambda x, size: (call(name, x, size), call(name + _INDICES, x, size))

    targets = {name: getattr(torch.ops.aten, name).default for name in _FUNCTIONS if "pool" in name}
    return {to: pool(name) for name, to in targets.items() if graph.find_nodes(op="call_function", target=to)}
