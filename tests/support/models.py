"""Building small ONNX models, and inputs for them."""

import numpy as np
import onnx
import onnx.parser


def rand(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def model_of(text, opset=21, **weights):
    """From ONNX's text syntax, such as `(float[1,16] x) => (y) { y = Relu(x) }`. Keywords become initializers."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> test {text}')
    for name, value in weights.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def saved(model, folder, name="model.onnx", **options):
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / name, **options)
    return folder / name


def random_feeds(model, **sizes):
    """Normal floats, or zeros and ones. `sizes` gives the open axes."""
    feeds, weights = {}, {tensor.name for tensor in model.graph.initializer}
    for seed, value in enumerate(value for value in model.graph.input if value.name not in weights):
        tensor = value.type.tensor_type
        array = rand(*[dim.dim_value or sizes[dim.dim_param] for dim in tensor.shape.dim], seed=seed + 1)
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feeds[value.name] = np.asarray(array if dtype.kind == "f" else array > 0).astype(dtype)
    return feeds


def node_model(op_type, shape, weights=(), **attributes):
    """One node, which reads the float input `x` and then the weights. A name in `shape` is an open size."""
    weights = dict(weights)
    model = model_of(f"(float[{','.join(map(str, shape))}] x) => (y) {{ y = Identity(x) }}", 22, **weights)
    model.graph.node[0].CopyFrom(onnx.helper.make_node(op_type, ["x", *weights], ["y"], **attributes))
    return model
