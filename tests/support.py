"""Building small ONNX models, and comparing the real ncnn with onnxruntime on them."""

import functools
import tempfile

import numpy as np
import onnx
import onnx.parser

import pnnx_py
from pnnx_py._ir import reals
from pnnx_py._verify.compare import relative_error
from pnnx_py._verify.mats import from_mat, to_mat
from pnnx_py._verify.runtimes import run_ncnn, run_onnx

TOLERANCE = 5e-4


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


def run_files(param, weights, manifest, inputs, **ncnn_options):
    """Takes the ONNX model's input tensors, and gives the output Mats."""
    feeds = {entry["blob"]: to_mat(entry, tensor) for entry, tensor in zip(manifest["inputs"], inputs, strict=True)}
    return run_ncnn(param, weights, feeds, [entry["blob"] for entry in manifest["outputs"]], **ncnn_options)


def run_conversion(conversion, inputs, shapes, **ncnn_options):
    with tempfile.TemporaryDirectory() as folder:
        param, weights, *_ = conversion.save(folder)
        mats = run_files(param, weights, conversion.manifest, list(inputs), **ncnn_options)
    return [from_mat(*output) for output in zip(conversion.manifest["outputs"], mats, shapes, strict=True)]


def assert_close(got, want):
    for n, (a, b) in enumerate(zip(got, want, strict=True)):
        assert relative_error(a, b) <= TOLERANCE, f"output {n} is\n{a}\nbut should be\n{b}"


def assert_computes(conversion, inputs, want):
    want = list(map(np.asarray, want))
    assert_close(run_conversion(conversion, inputs, [array.shape for array in want]), want)


def assert_equal(got, want):
    for a, b in zip(got, want, strict=True):
        np.testing.assert_array_equal(a, b)


def check(model, *feeds, ncnn_options=None, compare=assert_close, **options):
    """Converts once and compares ncnn with onnxruntime on each dict of feeds, or on random ones."""
    conversion = pnnx_py.convert(model, **options)
    for feed in feeds or [random_feeds(model)]:
        want = run_onnx(model.SerializeToString(), feed)
        compare(run_conversion(conversion, feed.values(), [x.shape for x in want], **ncnn_options or {}), want)
    return conversion


check_exactly = functools.partial(check, compare=assert_equal)


def evaluated(text, sizes):
    """A size or an assumption from a manifest."""
    rounded = {name: functools.partial(reals.float32, name) for name in reals.FUNCTIONS}
    return eval(text, rounded | sizes)


def layers(conversion):
    """The layer types in order, without the plumbing."""
    types = [operator.type.removeprefix("ncnn.") for operator in conversion.graph]
    return [type_ for type_ in types if type_ not in ("pnnx.Input", "pnnx.Output", "Split")]


def node_model(op_type, shape, weights=(), **attributes):
    """One node, which reads the float input `x` and then the weights. A name in `shape` is an open size."""
    weights = dict(weights)
    model = model_of(f"(float[{','.join(map(str, shape))}] x) => (y) {{ y = Identity(x) }}", 22, **weights)
    model.graph.node[0].CopyFrom(onnx.helper.make_node(op_type, ["x", *weights], ["y"], **attributes))
    return model
