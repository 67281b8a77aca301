"""Models as users really save them give the same numbers as clean ones."""

import json
import os
import resource

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.checks import assert_close, assert_computes, check
from support.models import model_of, rand

import pnnx_py

X, W, B = rand(1, 16, 6, 6), rand(16, 16, 1, 1), rand(16)
ODD_NAMES = ["with space", "\"quoted\" 'twice'", "卷积层", "n" * 5000, "a=b,c\n{d}\\", '"""\nraise SystemExit(9)#']


def small_model():
    return model_of("(float[1,16,6,6] x) => (float[1,16,6,6] y) { t = Conv(x, w, b)\n y = Relu(t) }", w=W, b=B)


def assert_computes_small_model(model, x=X, w=W, b=B, **options):
    conversion = pnnx_py.convert(model, **options)
    want = np.maximum(np.einsum("nchw,oc->nohw", x, w[:, :, 0, 0]) + b[:, None, None], 0)
    assert_computes(conversion, [x], [want])
    return conversion


def save_external(model, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, **options)
    return path


@pytest.mark.parametrize("location", ["model.onnx.data", "权重 1.bin", "weights/all", None])
def test_external_data_under_any_name(tmp_path, location):
    (tmp_path / "weights").mkdir()
    options = {"location": location} if location else {"all_tensors_to_one_file": False}
    assert_computes_small_model(save_external(small_model(), tmp_path / "model.onnx", **options))


@pytest.mark.parametrize("blobs", [("repo/blobs/1", "repo/blobs/2"), ("blobs/aa/1", "blobs/bb/2")])
def test_external_data_linked_as_in_a_hub_cache(tmp_path, blobs):
    model = save_external(small_model(), tmp_path / "repo/snapshots/main/onnx/model.onnx", location="data")
    for link, blob in zip([model, model.with_name("data")], map(tmp_path.joinpath, blobs)):
        blob.parent.mkdir(parents=True, exist_ok=True)
        link.rename(blob)
        link.symlink_to(os.path.relpath(blob, link.parent))
    assert_computes_small_model(model)


def test_more_external_tensors_than_files_may_be_open(tmp_path):
    nodes = "".join(f"t{n + 1} = Add(t{n}, w{n})\n" for n in range(300))
    model = model_of(f"(float[16] t0) => (t300) {{ {nodes} }}", **{f"w{n}": np.ones(16) for n in range(300)})
    path = save_external(model, tmp_path / "model.onnx", location="data")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        graph = pnnx_py.load(path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert_close(pnnx_py.evaluate(graph, [np.zeros(16, np.float32)]), [np.full(16, 300)])


@pytest.mark.parametrize("weight", [rand(1 << 19), np.arange(-8, 7).astype(ml_dtypes.int4)], ids=["large", "packed"])
def test_external_tensors_that_are_large_or_packed(tmp_path, weight):
    model = model_of("(float[1] x) => (y) { f = Cast<to=1>(w)\n y = Add(x, f) }", first=rand(3), w=weight)
    graph = pnnx_py.load(save_external(model, tmp_path / "model.onnx", location="data"))
    assert_close(pnnx_py.evaluate(graph, [np.zeros(1, np.float32)]), [weight.astype(np.float32)])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
@pytest.mark.parametrize("external", [False, True])
def test_other_floating_point_types(tmp_path, dtype, external):
    model, (w, b) = small_model(), (W.astype(dtype), B.astype(dtype))
    for tensor, array in zip(model.graph.initializer, (w, b)):
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    model = save_external(model, tmp_path / "model.onnx") if external else model
    assert_computes_small_model(model, w=w.astype(np.float32), b=b.astype(np.float32))


def weights_as_constant_nodes(model):
    model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=model.graph.initializer[0]))
    model.graph.node.insert(0, helper.make_node("Constant", [], ["b"], value_floats=B.tolist()))
    del model.graph.initializer[:]


def weights_among_inputs(model):
    model.graph.input.insert(0, helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, W.shape))


def weights_as_lists_of_numbers(model):
    model.graph.initializer[0].CopyFrom(helper.make_tensor("w", onnx.TensorProto.FLOAT, W.shape, W.ravel().tolist()))


def unsorted_nodes(model):
    model.graph.node.reverse()


def stale_value_info(model):
    model.graph.value_info.append(helper.make_tensor_value_info("t", onnx.TensorProto.INT64, [7, 7]))
    model.graph.value_info.append(helper.make_tensor_value_info("gone", onnx.TensorProto.FLOAT, [1]))
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1000


def domain_spelled_out(model):
    for item in (*model.opset_import, *model.graph.node):
        item.domain = "ai.onnx"


def unused_domains_and_dead_nodes(model):
    model.opset_import.extend([helper.make_opsetid("ai.onnx.ml", 3), helper.make_opsetid("com.example", 1)])
    model.graph.node.append(helper.make_node("Debug", ["t"], ["unread"], domain="com.example"))


def local_functions(model):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    inner = helper.make_node("Inner", ["a"], ["b"], domain="local")
    model.functions.append(helper.make_function("local", "Outer", ["a"], ["b"], [inner], opsets))
    model.functions.append(helper.make_function("local", "Inner", ["t"], ["y"], [model.graph.node[1]], opsets))
    model.graph.node[1].CopyFrom(helper.make_node("Outer", ["t"], ["y"], domain="local"))
    model.opset_import.append(opsets[1])


def repeated_node_names(model):
    for node in model.graph.node:
        node.name = "same"


@pytest.mark.parametrize(
    "change",
    [
        weights_as_constant_nodes,
        weights_among_inputs,
        weights_as_lists_of_numbers,
        unsorted_nodes,
        stale_value_info,
        domain_spelled_out,
        unused_domains_and_dead_nodes,
        local_functions,
        repeated_node_names,
    ],
)
def test_other_ways_to_write_the_same_model(change):
    change(model := small_model())
    assert len(assert_computes_small_model(model).manifest["inputs"]) == 1


@pytest.mark.parametrize("coordinates", [False, True])
@pytest.mark.parametrize("as_node", [False, True])
def test_sparse_weights(coordinates, as_node):
    model, w = small_model(), np.where(W > 0, W, 0)
    indices = np.argwhere(w) if coordinates else np.flatnonzero(w)
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(w[w > 0], "w"), numpy_helper.from_array(indices), w.shape
    )
    del model.graph.initializer[0]
    if as_node:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse))
    else:
        model.graph.sparse_initializer.append(sparse)
    assert_computes_small_model(model, w=w)


@pytest.mark.parametrize("batch", [{"dim_param": "batch_size"}, {"dim_param": "N"}, {"dim_value": -1}, {}], ids=str)
def test_an_open_batch_is_taken_as_one(batch):
    model = small_model()
    model.graph.input[0].type.tensor_type.shape.dim[0].CopyFrom(onnx.TensorShapeProto.Dimension(**batch))
    assert "taken as 1" in assert_computes_small_model(model).graph.notes[0]
    assert_computes_small_model(model, x=rand(3, 16, 6, 6), input_shapes={"x": [3, 16, 6, 6]})


@pytest.mark.parametrize("name", ODD_NAMES, ids=range(len(ODD_NAMES)))
def test_odd_names(name):
    model = small_model()
    first, second = model.graph.node
    first.name = second.name = model.graph.input[0].name = first.input[0] = name
    model.graph.output[0].name = second.output[0] = f"{name}!"
    assert assert_computes_small_model(model).manifest["inputs"][0]["name"] == name


def test_names_in_a_legacy_code_page(tmp_path):
    model = small_model()
    model.graph.node[0].name = model.graph.input[0].name = model.graph.node[0].input[0] = "NAME"
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString().replace(b"NAME", "输入".encode("gbk")))
    manifest = assert_computes_small_model(path).save(tmp_path)[2]
    assert json.loads(manifest.read_text("utf-8"))["inputs"][0]["name"] == r"\xca\xe4\xc8\xeb"


@pytest.mark.parametrize("opset", [1, 3, 6])
@pytest.mark.parametrize("external", [False, True])
def test_opsets_before_7(tmp_path, opset, external):
    # `axis` aligns the bias with the channels.
    text = "(float[1,16,6,6] x, float[16,16,1,1] w, float[16] b) => (float[1,16,6,6] y)"
    text += "{ t = Conv(x, w)\n u = Add<broadcast=1, axis=1>(t, b)\n y = Relu(u) }"
    model = model_of(text, opset, w=W, b=B)
    assert_computes_small_model(save_external(model, tmp_path / "model.onnx") if external else model)


@pytest.mark.parametrize(
    "text",
    [
        "(float[1,16,4] x) => (x) {}",
        "(int64[16] x) => (x) {}",
        "(float[1,16,4] x) => (y) { y = Identity(x) }",
        "(float[1,16,4] x) => (y, x, z) { y = Relu(x)\n z = Neg(y) }",
        "(float[1,16,4] x) => (y, y, z) { y = Relu(x)\n z = Identity(y) }",
        "(float[1,16,4] x) => (w, y, w) { y = Add(x, w) }",
        "(float[1,16,4] x) => (y, z) { y = Shape(x)\n z = Size(x) }",
        "(float[3] unread, float[1,16,4] x, int64[2] also_unread) => (y) { y = Relu(x) }",
        "() => (y) { y = Neg(w) }",
        "(float x) => (y) { y = Neg(x) }",
    ],
)
def test_outputs_that_are_inputs_constants_or_repeated_and_inputs_that_are_unread(text):
    model = model_of(text, w=rand(16, 4))
    manifest = check(model).manifest
    for side, values in (("in", model.graph.input), ("out", model.graph.output)):
        listed = [(entry["name"], entry["blob"]) for entry in manifest[f"{side}puts"]]
        assert listed == [(value.name, f"{side}{n}") for n, value in enumerate(values)]


def test_the_same_model_gives_the_same_bytes_and_is_left_as_it_was(tmp_path):
    model = small_model()
    first, second = (pnnx_py.convert(model).save(tmp_path / folder) for folder in "ab")
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]
    assert model == small_model()
