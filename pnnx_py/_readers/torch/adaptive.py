"""Adaptive pooling, which ONNX lacks. It becomes a call to a function in the model, which a rule raises whole."""

from collections.abc import Callable
from typing import Any

import onnx
import torch

DOMAIN = "pnnx_py"
POOLS = {f"adaptive_{kind}_pool{n}d": (kind, n) for kind in ("avg", "max") for n in (1, 2, 3)}

# Along one axis, window i of m covers floor(i*n/m) to ceil((i+1)*n/m). Shorter ones repeat their last element.
_WINDOWS = """
    n_{a} = Gather(shape, axis_{a})
    m_{a} = Gather(size, axis_{a})
    i_{a} = Range(zero, m_{a}, one)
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


def _function(name: str, opset: int) -> onnx.FunctionProto:
    kind, n = POOLS[name]
    step = "axis_{a} = Constant<value_int=-{a}>()" + _WINDOWS + _REDUCTIONS[kind]
    steps = "\n".join(step.format(a=a, b=a + 1, ones=",1" * (a - 1)) for a in range(1, n + 1))
    return onnx.parser.parse_function(f"""
        <domain: "{DOMAIN}", opset_import: ["": {opset}]>
        {name} (x_1, size) => (x_{n + 1}) {{
            zero = Constant<value_int=0>()
            one = Constant<value_int=1>()
            front = Constant<value_ints=[0]>()
            second = Constant<value_ints=[1]>()
            shape = Shape(x_1)
            {steps}
        }}
    """)


def add_functions(model: onnx.ModelProto) -> None:
    opset = next(entry.version for entry in model.opset_import if not entry.domain)
    model.functions.extend(_function(name, opset) for name in POOLS)
    model.ir_version = max(model.ir_version, 10)
    if all(entry.domain != DOMAIN for entry in model.opset_import):
        model.opset_import.add(domain=DOMAIN, version=1)


def symbolics() -> dict[str, Callable[..., Any]]:
    """For the TorchScript exporter."""

    def symbolic(name: str) -> Callable[..., Any]:
        def pool(g: Any, x: Any, size: Any) -> Any:
            from torch.onnx import symbolic_helper

            if size.node().kind() == "prim::ListConstruct":
                items = [g.op("Unsqueeze", item, _constant(g, [0])) for item in size.node().inputs()]
                size = g.op("Concat", *items, axis_i=0)
            y, n = g.op(f"{DOMAIN}::{name}", x, size), POOLS[name][1]
            if (sizes := x.type().varyingSizes()) is not None:
                known = symbolic_helper._maybe_get_const(size, "is")
                y.setType(x.type().with_sizes([*sizes[:-n], *(known if isinstance(known, list) else [None] * n)]))
            if POOLS[name][0] == "avg":
                return y
            if list(g.original_node.outputs())[1].uses():
                raise ValueError(f"the indices of {name} are not supported")
            return y, None

        return pool

    return {f"aten::{name}": symbolic(name) for name in POOLS}


def _constant(g: Any, values: list[int]) -> Any:
    return g.op("Constant", value_t=torch.tensor(values))


def decompositions(graph: Any) -> dict[Any, Callable[..., Any]]:
    """For a graph of torch.export's. Maxima whose indices are read are left to the exporter."""

    def decomposition(name: str) -> Callable[..., Any]:
        def pool(x: Any, size: list[Any]) -> Any:
            sizes, shape = torch.cat([torch.full([1], n) for n in size]), [*x.shape[: -len(size)], *size]
            y = torch.onnx.ops.symbolic(f"{DOMAIN}::{name}", (x, sizes), dtype=x.dtype, shape=shape, version=1)
            return y if POOLS[name][0] == "avg" else (y, torch.zeros_like(y, dtype=torch.int64))

        return pool

    table = {}
    for name, (kind, _) in POOLS.items():
        nodes = graph.find_nodes(op="call_function", target=(target := getattr(torch.ops.aten, name).default))
        if nodes and (kind == "avg" or not any(part.users and part.args[1] for n in nodes for part in n.users)):
            table[target] = decomposition(name)
    return table
