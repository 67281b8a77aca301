"""`convert --verify` and `verify`: right files pass, and planted faults are found and named."""

import re
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from support.command import command
from support.models import model_of, rand, saved

NET = """(float[1,16,8,8] x) => (y) {
    [first] a = Conv(x, w)
    [leak] b = LeakyRelu<alpha=0.25>(a)
    [turn] c = Transpose<perm=[0,1,3,2]>(b)
    [second] d = Conv(c, v)
    [squash] y = Tanh(d) }"""


def net():
    return model_of(NET, w=rand(16, 16, 1, 1) / 4, v=rand(16, 16, 3, 3) / 12)


@pytest.fixture
def converted(tmp_path):
    path = saved(net(), tmp_path)
    assert command("convert", path).status == 0
    return path


def damage(model, old, new):
    param = model.with_suffix(".ncnn.param")
    text, count = re.subn(old, new, param.read_text(), count=1, flags=re.DOTALL)
    assert count == 1
    param.write_text(text)


def test_right_files_pass_with_the_errors_of_each_output(converted):
    status, text = command("verify", converted)
    absolute, relative, cosine = map(float, re.search(r"'y' +(\S+) +(\S+) +(\S+) +ok", text).groups())
    assert (status, cosine) == (0, 1.0) and 0 < absolute < 1e-5 and 0 < relative < 1e-4


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("2.50000000e-01", "3.0e-01", ["first diverging layer: Convolution 'leak_1' (line 4)", "LeakyRelu 'leak'"]),
        ("(Permute.*?)0=1", r"\g<1>0=0", ["layer: Convolution 'second_3'", "checked alone: Permute"]),
        ("(Permute.*?)0=1", r"\g<1>0=99", ["cannot load model.ncnn.param", "second_2 failed"]),
        ("TanH", "TanHH", ["while loading", "TanHH"]),
        ("TanH.*", "", ["has 4 layers and 4 blobs, not 5 and 5"]),
        (r"(Permute\s+\S+\s+1 1) \S+", r"\1 lost", ["(line 5) reads the blob 'lost'"]),
    ],
)
def test_a_damaged_param_is_named(converted, old, new, named):
    damage(converted, old, new)
    status, text = command("verify", converted)
    assert status == 3 and all(words in text for words in named), text


def test_a_crash_is_a_message(converted, tmp_path, monkeypatch):
    """Whether a real fault crashes depends on what lies in memory, so the runtime is made to."""
    crash = "import ncnn, os, signal\nncnn.Extractor.extract = lambda *_, **__: os.kill(os.getpid(), signal.SIGSEGV)"
    (tmp_path / "sitecustomize.py").write_text(crash)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    status, text = command("verify", converted)
    assert status == 3 and "(line 4), ncnn crashed (Segmentation fault" in text, text


def test_a_truncated_bin_is_a_message(converted):
    weights = converted.with_suffix(".ncnn.bin")
    weights.write_bytes(weights.read_bytes()[:2000])
    status, text = command("verify", converted)
    assert status == 3 and "cannot load model.ncnn.bin" in text and "second" in text


@pytest.mark.parametrize(("name", "dtype"), [("bfloat16", ml_dtypes.bfloat16), ("double", np.float64)])
def test_other_floats_and_external_data(tmp_path, name, dtype):
    model = model_of(f"({name}[1,16,4,4] x) => (y) {{ y = Conv(x, w, b) }}", opset=22)
    arrays = {"w": rand(16, 16, 3, 3), "b": rand(16)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a.astype(dtype), n) for n, a in arrays.items())
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert command("convert", tmp_path / "m.onnx", "--verify").status == 0


def test_the_users_samples(converted, tmp_path):
    np.save(tmp_path / "a.npy", rand(16, 8, 8).astype(np.float64))
    np.savez(tmp_path / "b.npz", x=rand(1, 16, 8, 8))
    status, text = command("verify", converted, "--sample", f"x={tmp_path}/a.npy", "--sample", tmp_path / "b.npz")
    assert status == 0 and re.findall(r"^\S+\.np.", text, re.MULTILINE) == ["a.npy", "b.npz"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [({"x": rand(1, 8, 8, 16)}, "has the shape [1, 8, 8, 16], not [1, 16, 8, 8]"), ({"z": rand(1)}, "no input 'z'")],
)
def test_a_sample_that_does_not_fit_stops_the_conversion(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    status, text = command("convert", saved(net(), tmp_path), "--verify", "--sample", tmp_path / "a.npz")
    assert status == 1 and message in text and not list(tmp_path.glob("*ncnn*"))


def test_files_in_the_style_of_pnnx_with_a_batch_in_the_mat(tmp_path):
    model = saved(model_of("(float[5,2,16] x) => (y) { y = Softmax<axis=0>(x) }"), tmp_path)
    (tmp_path / "p.ncnn.param").write_text("7767517\n2 2\nInput in0 0 1 in0\nSoftmax s 1 1 in0 out0 0=0 1=1\n")
    (tmp_path / "p.ncnn.bin").touch()
    (tmp_path / "p_ncnn.py").write_text(
        'ex.input("in0", ncnn.Mat(in0.numpy(), batch_index=1).clone())\nout0.numpy(batch_index=1)'
    )
    assert command("verify", model, "--param", tmp_path / "p.ncnn.param").status == 0
    (tmp_path / "p.ncnn.param").write_text("7767517\n2 2\nInput in0 0 1 in0\nSoftmax s 1 1 in0 out0 0=1 1=1\n")
    assert command("verify", model, "--param", tmp_path / "p.ncnn.param").status == 3


@pytest.mark.parametrize("output", ["y", "out0"])
def test_files_from_a_graph_of_pnnx_are_matched_by_position(output, tmp_path):
    model = saved(model_of(f"(float[1,16,8] x) => ({output}) {{ {output} = Tanh(x) }}"), tmp_path)
    graph = tmp_path / "model.pnnx.param"
    for type_, status in (("F.tanh", 0), ("F.sigmoid", 3)):
        graph.write_text(f"7767517\n3 2\npnnx.Input i 0 1 0 #0=(1,16,8)f32\n{type_} f 1 1 0 1\npnnx.Output o 1 0 1\n")
        assert command("convert", graph).status == 0
        assert command("verify", model).status == status


def test_a_result_that_rounding_alone_changes_is_no_mismatch(tmp_path):
    model = model_of("(float[64,64] x) => (y) { a = MatMul(x, w) y = Floor(a) }", w=rand(64, 64))
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], value=model.graph.initializer.pop()))
    status, text = command("convert", saved(model, tmp_path), "--verify", "--fp16")
    assert status == 0 and "unstable" in text, text


def test_without_the_extra_it_says_what_to_install(converted, monkeypatch):
    monkeypatch.setitem(sys.modules, "ncnn", None)
    status, text = command("verify", converted)
    assert status == 1 and "pip install onnxruntime ncnn" in text


def test_a_dynamic_text_model_is_tried_at_two_sizes_with_ids_in_its_table(tmp_path):
    model = model_of(
        """(int64[1,n] ids, int64[1,n] attention_mask) => (y) {
        rows = Gather(table, ids)
        column = Unsqueeze(attention_mask, last)
        kept = Cast<to=1>(column)
        y = Mul(rows, kept) }""",
        table=rand(3, 16),
        last=[-1],
    )
    status, text = command("convert", saved(model, tmp_path), "--verify")
    assert status == 0 and len(set(re.findall(r"n=\d+", text))) == 2, text


def test_a_part_of_a_model_is_compared_with_the_same_part(tmp_path):
    status, text = command("convert", saved(net(), tmp_path), "--start-at", "b", "--end-at", "d", "--verify")
    assert status == 0 and re.search(r"'d' .* ok", text), text
