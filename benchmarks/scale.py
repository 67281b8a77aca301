"""How conversion scales: time against the number of nodes, and memory against the size of the weights.

python benchmarks/scale.py growth [NODES...]
python benchmarks/scale.py weights [GIGABYTES]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from measure import run_measured
from onnx import TensorProto, helper, numpy_helper

CHANNELS, FEATURES = 8, 4096


def model_of(nodes: list[onnx.NodeProto], weights: list[TensorProto], shape: list[int | str]) -> onnx.ModelProto:
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ("x0", nodes[-1].output[0])]
    graph = helper.make_graph(nodes, "benchmark", ends[:1], ends[1:], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def residual_blocks(count: int) -> onnx.ModelProto:
    """Blocks of five nodes, which give work to raising, folding, fusion and blob splitting."""
    random, nodes, weights = np.random.default_rng(0), [], []
    for n in range(count):
        shapes = {f"w{n}": (CHANNELS, CHANNELS, 3, 3), f"s{n}": (CHANNELS, 1, 1)}
        weights += [numpy_helper.from_array(random.random(s, np.float32), name) for name, s in shapes.items()]
        nodes += [
            helper.make_node("Conv", [f"x{n}", f"w{n}"], [f"a{n}"], pads=[1] * 4),
            helper.make_node("Mul", [f"a{n}", f"s{n}"], [f"b{n}"]),
            helper.make_node("Relu", [f"b{n}"], [f"c{n}"]),
            helper.make_node("Add", [f"c{n}", f"x{n}"], [f"d{n}"]),
            helper.make_node("Transpose", [f"d{n}"], [f"x{n + 1}"], perm=[0, 1, 3, 2]),
        ]
    return model_of(nodes, weights, [1, CHANNELS, 8, 8])


def unpadded_convolutions(count: int) -> onnx.ModelProto:
    """Each one needs a little more of the open sizes."""
    weight = numpy_helper.from_array(np.ones((CHANNELS, CHANNELS, 3, 3), np.float32), "w")
    nodes = [helper.make_node("Conv", [f"x{n}", "w"], [f"x{n + 1}"]) for n in range(count)]
    return model_of(nodes, [weight], [1, CHANNELS, "h", "w"])


def split_into_concat(parts: int) -> onnx.ModelProto:
    names = [f"part{n}" for n in range(parts)]
    split = helper.make_node("Split", ["x0", "sizes"], names, axis=1)
    sizes = numpy_helper.from_array(np.full(parts, 2), "sizes")
    return model_of([split, helper.make_node("Concat", names, ["y"], axis=1)], [sizes], [1, 2 * parts, 4])


def wide_layers(gigabytes: float, data: Path) -> onnx.ModelProto:
    """Matrix products with their weights in `data`. Every other one has a scale, which changes all its weights."""
    matrix = np.random.default_rng(0).random((FEATURES, FEATURES), np.float32)
    nodes, weights = [], [numpy_helper.from_array(matrix[0], "scale")]
    with data.open("wb") as file:
        for n in range(round(gigabytes * 2**30 / matrix.nbytes)):
            weight = TensorProto(name=f"w{n}", data_type=TensorProto.FLOAT, dims=matrix.shape, data_location="EXTERNAL")
            for key, value in {"location": data.name, "offset": file.tell(), "length": matrix.nbytes}.items():
                weight.external_data.add(key=key, value=str(value))
            file.write(matrix.data)
            weights.append(weight)
            nodes += [
                helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"a{n}"]),
                helper.make_node(*[("Mul", [f"a{n}", "scale"]), ("Identity", [f"a{n}"])][n % 2], [f"b{n}"]),
                helper.make_node("Tanh", [f"b{n}"], [f"x{n + 1}"]),
            ]
    return model_of(nodes, weights, [1, 16, FEATURES])


def report(label: str, model: onnx.ModelProto, folder: Path, *flags: str) -> None:
    onnx.save(model, folder / "model.onnx")
    cost = run_measured(["pnnx-py", "convert", "model.onnx", *flags], folder)
    print(f"{label}: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB" if cost else f"{label}: failed")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        match sys.argv[1:]:
            case ["growth", *sizes]:
                for size in map(int, sizes or [5_000, 50_000]):
                    report(f"{size:,} nodes", residual_blocks(size // 5), Path(scratch))
                    report(f"{size // 10:,} unpadded convolutions", unpadded_convolutions(size // 10), Path(scratch))
                    report(f"{size:,} parts, split and joined", split_into_concat(size), Path(scratch))
            case ["weights", *size]:
                gigabytes = float(size[0]) if size else 3
                large = wide_layers(gigabytes, Path(scratch, "weights"))
                report(f"{gigabytes} GB of weights", large, Path(scratch))
                report(f"{gigabytes} GB of weights, --fp16", large, Path(scratch), "--fp16")
            case _:
                sys.exit(__doc__)
