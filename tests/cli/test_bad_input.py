"""Bad input gets one clear message, and leaves earlier outputs as they were."""

import io
import os
import random
import resource
import signal
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.command import COMMAND, pnnx
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py import LimitError, ModelError, OptionError, UnsupportedError, _limits
from pnnx_py._driver import convert as _convert

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1234\n"
EXTERNAL = {"save_as_external_data": True, "location": "weights.bin"}


def good_model():
    return model_of("(float[1,64,4,4] x) => (y) { y = Conv(x, w) }", w=rand(64, 64, 1, 1))


def zipped():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("model/model.onnx", "")
    return data.getvalue()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def output(tmp_path):
    """A folder with an earlier conversion, which the test must not change."""
    pnnx_py.convert(model_of("(float[2] x) => (y) { y = Relu(x) }")).save(folder := tmp_path / "output")
    before = contents(folder)
    yield folder
    assert contents(folder) == before


def refusal_of(model, output, **options):
    done = pnnx("convert", model, "--output-dir", output, status=1, **options)
    assert not done.stdout and done.stderr.startswith("error: ") and done.stderr.count("error: ") == 1
    return done.stderr


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (good_model().SerializeToString()[:5000], "truncated"),
        (LFS_POINTER, "git lfs pull"),
        (zipped(), "unpack it"),
    ],
    ids=["empty", "truncated", "lfs", "zip"],
)
def test_a_file_that_is_no_model(tmp_path, output, data, cause):
    (path := tmp_path / "model.onnx").write_bytes(data)
    assert cause in refusal_of(path, output)


def test_a_web_page_a_folder_or_nothing_in_place_of_the_model(tmp_path):
    (tmp_path / "page.onnx").write_text("<!DOCTYPE html>")
    for name, cause in {"page.onnx": "web page", ".": "directory", "absent.onnx": "No such file"}.items():
        with pytest.raises(ModelError, match=cause):
            pnnx_py.convert(tmp_path / name)


def test_missing_external_data_is_named(tmp_path, output):
    model = saved(good_model(), tmp_path, **EXTERNAL)
    (tmp_path / "weights.bin").unlink()
    assert f"{tmp_path / 'weights.bin'} is missing" in refusal_of(model, output)


@pytest.mark.parametrize(("data", "cause"), [(b"", "truncated"), (bytes(99), "truncated"), (LFS_POINTER, "lfs pull")])
def test_incomplete_external_data(tmp_path, data, cause):
    model = saved(good_model(), tmp_path, **EXTERNAL)
    (tmp_path / "weights.bin").write_bytes(data)
    with pytest.raises(ModelError, match=f"weights.bin.*{cause}"):
        pnnx_py.convert(model)


@pytest.mark.parametrize("location", ["../weights.bin", "{outside}/weights.bin", "link", "linked/weights.bin"])
def test_external_data_outside_the_folder(tmp_path, location):
    model = onnx.load(saved(good_model(), tmp_path, **EXTERNAL), load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(outside=tmp_path)
    (folder := tmp_path / "download").mkdir()
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    (folder / "link").symlink_to(tmp_path / "weights.bin")
    (folder / "linked").symlink_to(tmp_path)
    with pytest.raises(ModelError, match="outside the model's folder"):
        pnnx_py.convert(folder / "model.onnx")


def test_a_proto_that_was_loaded_without_its_weights(tmp_path):
    with pytest.raises(ModelError, match="give its path"):
        pnnx_py.convert(onnx.load(saved(good_model(), tmp_path, **EXTERNAL), load_external_data=False))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("t = Add(x, y)\n y = Relu(t)", "cycle through"),
        ("[sum] y = Add(x, w)", "invalid at Add 'sum': shapes"),
    ],
)
def test_an_invalid_graph_through_the_command(tmp_path, output, nodes, message):
    model = model_of(f"(float[1,4,5,5] x) => (y) {{ {nodes} }}", w=rand(3))
    assert message in refusal_of(saved(model, tmp_path), output)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Add(x, y)", "cycle"),
        ("y = Relu(nowhere)", "'nowhere' is read, but nothing makes it"),
        ("t = Relu(x)", "'y' is read, but nothing makes it"),
        ("y = Relu(x)\n y = Neg(x)", "'y' is made twice"),
        ("y = MaxPool(x)", "MaxPool 'y': its attribute 'kernel_shape' is missing"),
        ("y = Concat(x, x)", "'axis' is missing"),
        ("y = Concat<axis=1.0>(x, x)", "'axis' must be of the type INT"),
        ("y = Conv(x)", "has 1 input.*at least 2"),
        ("y = Relu(x, x)", "has 2 input.*at most 1"),
        ("y, z = Relu(x)", "has 2 output.*at most 1"),
        ('y = Conv(x, "", w)', "input 1 is missing"),
        ("y = Conv(x, w)", "invalid at Conv"),
        ("y = Softmax<axis=4>(x)", "axis 4 is out of range"),
        ("y = Concat<axis=-5>(x, x)", "axis -5 is out of range"),
        ("y = Transpose<perm=[0,1,1,2]>(x)", "invalid at Transpose"),
        ("y = MaxPool<kernel_shape=[2,2], strides=[0,0]>(x)", "invalid at MaxPool"),
        ("y = MaxPool<kernel_shape=[9,9]>(x)", "invalid at MaxPool"),
        ("y = DepthToSpace<blocksize=0>(x)", "invalid at DepthToSpace"),
        ("y = Reshape(x, sizes)", "invalid at Reshape"),
        ("y = Squeeze(x, sizes)", "invalid at Squeeze"),
        ("y = Cast<to=63>(x)", "63 is no ONNX element type"),
        ("y = Split<axis=1, num_outputs=2>(x)", "invalid at Split"),
        ("y = Constant()", "invalid at Constant"),
    ],
)
def test_a_damaged_model(nodes, message):
    with pytest.raises(ModelError, match=message):
        pnnx_py.convert(model_of(f"(float[1,4,5,5] x) => (y) {{ {nodes} }}", w=rand(2, 3, 1, 1), sizes=[7, -1]))


def test_two_inputs_of_one_name():
    with pytest.raises(ModelError, match="more than one input named 'x'"):
        pnnx_py.convert(model_of("(float[2] x, float[3] x) => (y) { y = Relu(x) }"))


def test_an_input_too_large_for_a_mat_is_named():
    with pytest.raises(UnsupportedError, match=r"Input: 'x'\n +an ncnn Mat cannot hold"):
        pnnx_py.convert(model_of("(float[1000000,1000000] x) => (y) { y = Relu(x) }"))


def test_a_tensor_with_too_few_bytes():
    model = good_model()
    model.graph.initializer[0].raw_data = bytes(10)
    with pytest.raises(ModelError, match="'w' is damaged"):
        pnnx_py.convert(model)


def test_changing_any_byte_gives_a_conversion_or_a_typed_error(tmp_path):
    text = """(float[1,2,h,6] x) => (y) {
        c = Conv<pads=[1,1,1,1], group=1>(x, w)
        p = MaxPool<kernel_shape=[2,2], auto_pad="VALID">(c)
        t = Transpose<perm=[0,2,3,1]>(p)
        r = Reshape(t, sizes)
        y = Softmax<axis=-1>(r) }"""
    data, draw, refused = model_of(text, w=rand(2, 2, 1, 1), sizes=[-1, 2]).SerializeToString(), random.Random(0), 0
    for position in range(len(data)):
        for byte in (draw.randrange(8), draw.randrange(256)):
            (tmp_path / "model.onnx").write_bytes(data[:position] + bytes([byte]) + data[position + 1 :])
            try:
                pnnx_py.convert(tmp_path / "model.onnx")
            except (ModelError, OptionError, UnsupportedError):
                refused += 1
    assert len(data) < refused < 2 * len(data)


def test_unsupported_nodes_are_listed_at_once_by_type(tmp_path, output):
    text = """(float[1,4] x, int64[1] n) => (y, z) {
        [first] a = com.example.Blur(x)
        [second] b = com.example.Blur(a)
        [odd] y = Nonsense(b)
        [counter] z = ReduceSum(x, n) }"""
    message = refusal_of(saved(model_of(text), tmp_path), output)
    assert "4 node(s)" in message and "com.example.Blur: 'first', 'second'" in message and "Nonsense: 'odd'" in message
    assert "ReduceSum: 'counter'\n" in message and "'axes' depends on data" in message


def test_a_tiny_model_that_asks_for_a_terabyte(tmp_path, output):
    model = model_of("(float[1] x) => (y) { z = ConstantOfShape(s)\n y = Add(x, z) }", s=[1 << 19, 1 << 19])
    assert model.ByteSize() < 200
    assert "past the limit" in refusal_of(saved(model, tmp_path), output)


@pytest.mark.parametrize(
    "nodes",
    [
        "z = Expand(w, square)",
        "z = Tile(w, square)",
        "z = Pad(w, pads)",
        "z = Range(one, huge, one)",
        's = Concat<axis=0>(axes, axes, square)\n z = Resize<mode="linear">(image, "", "", s)',
        "a = Range(one, large, one)\n b = Unsqueeze(a, axes)\n z = Mul(a, b)",
    ],
)
def test_other_ways_to_ask_for_a_terabyte(nodes):
    constants = {"square": [1 << 19] * 2, "pads": [1 << 19] * 4, "one": 1.0, "large": 2.0**19, "huge": 2.0**38}
    with pytest.raises(LimitError, match="past the limit"):
        pnnx_py.convert(
            model_of(f"() => (z) {{ {nodes} }}", w=rand(1, 1), axes=[1], image=rand(1, 1, 1, 1), **constants)
        )


def test_a_sparse_terabyte():
    model = model_of("() => (w) {}")
    parts = numpy_helper.from_array(rand(1), "w"), numpy_helper.from_array(np.array([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [1 << 38]))
    with pytest.raises(LimitError, match="sparse"):
        pnnx_py.convert(model)


def test_too_many_nodes(monkeypatch):
    monkeypatch.setattr(_limits, "NODES", 2)
    with pytest.raises(LimitError, match="nodes in the model: 3 is past the limit of 2"):
        pnnx_py.convert(model_of("(float[2] x) => (y) { a = Relu(x)\n b = Neg(a)\n y = Abs(b) }"))


def test_a_function_that_calls_itself():
    text = """(float[2] x) => (y) { y = local.Again(x) }
        <domain: "local", opset_import: ["local": 1]> Again (a) => (b) { b = local.Again(a) }"""
    with pytest.raises(LimitError, match="nested"):
        pnnx_py.convert(model_of(text))


def test_subgraphs_nested_too_deeply():
    model = model_of("(bool x) => (y) {}")
    graph = model.graph
    for _ in range(_limits.NESTING + 1):
        node = graph.node.add(op_type="If", input=["x"], output=["y"])
        node.attribute.append(helper.make_attribute("else_branch", model_of("() => (x) {}").graph))
        graph = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        graph.output.add(name="y")
    with pytest.raises(LimitError, match="nested subgraphs"):
        pnnx_py.convert(model)


def test_a_disk_that_fills_up(tmp_path, output):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    message = refusal_of(saved(good_model(), tmp_path), output, preexec_fn=limit_file_size, env=environment)
    assert f"cannot write {output / 'model.ncnn.bin'}" in message


def test_an_output_folder_that_is_a_file(output):
    with pytest.raises(pnnx_py.OutputError, match="cannot write"):
        pnnx_py.convert(good_model()).save(output / "model.ncnn.bin")


def test_ctrl_c_while_reading(tmp_path, output):
    def as_on_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    os.mkfifo(model := tmp_path / "model.onnx")
    arguments = [COMMAND, "convert", model, "--output-dir", output]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=as_on_a_terminal) as process:
        with model.open("wb"):  # returns once the command has opened the other end
            process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == "Aborted!" and process.returncode == 1


def test_ctrl_c_while_writing(output, monkeypatch):
    def interrupted(graph, file, *_):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(_convert, "write_weights", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pnnx_py.convert(good_model()).save(output)
