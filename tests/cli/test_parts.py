"""Converting part of a model, and the refusal that says which part."""

import functools
import shlex

import numpy as np
import onnx
import pytest
from support.checks import assert_close, assert_computes, run_conversion
from support.command import command, pnnx
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py import OptionError, Pipeline, UnsupportedError
from pnnx_py._driver.parts import Cutter

W = rand(16, 16, 1, 1)
CHAIN = """(float[1,16,h,8] x, float[1] gain) => (y) {
    p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
    a, b = Split<axis=1, num_outputs=2>(p)
    d = Sub(a, b)
    y = Mul(d, gain) }"""


def ports(conversion, side):
    return {entry["name"]: entry["shape"] for entry in conversion.manifest[side]}


def advised(model, *patterns):
    convert = functools.partial(pnnx_py.convert, model, pipeline=(pipeline := Pipeline(patterns)))
    with pytest.raises(UnsupportedError) as refusal:
        convert()
    return Cutter(model, {}, pipeline).convertible_part(refusal.value, (), (), convert)


def test_ending_early_drops_the_inputs_that_are_left_unread():
    shapes = {"x": [1, 16, 2, 8], "gain": [1]}
    conversion, x = pnnx_py.convert(model_of(CHAIN), end_at=["b", "p"], input_shapes=shapes), rand(1, 16, 2, 8)
    assert list(ports(conversion, "inputs")) == ["x"]
    pooled = x.reshape(1, 16, 1, 2, 4, 2).max((3, 5))
    assert_close(run_conversion(conversion, [x], [(1, 8, 1, 4), pooled.shape]), [pooled[:, 8:], pooled])


def test_a_start_gets_its_shape_from_the_nodes_before_it_and_not_from_stale_annotations():
    model = model_of(CHAIN)
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("p", onnx.TensorProto.INT64, [3]))
    conversion, p, gain = pnnx_py.convert(model, start_at=["p"]), rand(1, 16, 5, 4), rand(1)
    assert ports(conversion, "inputs") == {"p": [1, 16, "h_0", 4], "gain": [1]}
    assert_close(run_conversion(conversion, [p, gain], [(1, 8, 5, 4)]), [(p[:, :8] - p[:, 8:]) * gain])


def test_a_start_may_be_one_of_several_results_of_a_node():
    conversion = pnnx_py.convert(model_of(CHAIN), start_at=["a"], end_at=["d"], input_shapes={"x": [1, 16, 2, 8]})
    a, x = rand(1, 8, 1, 4), np.ones((1, 16, 2, 8), np.float32)
    assert_computes(conversion, [a, x], [a - 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"end_at": ["gains"]}, "no tensor 'gains'; did you mean 'gain'"),
        ({"start_at": ["d"], "end_at": ["p"]}, "do not depend on 'd'"),
        ({"end_at": ["p"], "input_shapes": {"z": [1]}}, "no input 'z'"),
    ],
)
def test_cuts_that_do_not_fit(options, message):
    with pytest.raises(OptionError, match=message):
        pnnx_py.convert(model_of(CHAIN), **options)


def test_the_refusal_of_a_tail_prints_a_command_that_works(tmp_path):
    text = """(float[1,16,h,4] x) => (picked) {
        features = Conv(x, w)
        "the boxes" = Reshape(features, box_shape)
        best = ReduceMax<keepdims=0>("the boxes", last)
        scores = Unsqueeze(best, first)
        kept = com.example.Suppress("the boxes", scores, most)
        picked = Gather<axis=1>("the boxes", kept) }"""
    model = model_of(text, w=W, box_shape=[1, -1, 4], last=[2], first=[0], most=[5])
    path = saved(model, tmp_path, "it's here.onnx")
    message = pnnx("convert", path, "--input-shape", "1,16,2,4", "--end-at=picked", status=1).stderr
    _, *arguments = shlex.split(message.splitlines()[-1])
    assert arguments[2:] == ["--input-shape", "1,16,2,4", "--end-at", "the boxes", "--end-at", "scores"]
    assert "[32, 4]" in pnnx(*arguments).stdout


def test_a_head_and_a_tail_are_both_cut_off():
    text = """(uint8[n] file) => (y) <uint8[4,4,16] image> {
        image = com.example.Decode(file)
        floats = Cast<to=1>(image)
        planes = Transpose<perm=[2,0,1]>(floats)
        batch = Unsqueeze(planes, first)
        features = Conv(batch, w)
        y = com.example.Encode(features) }"""
    model = model_of(text, w=W, first=[0])
    assert advised(model) == (["image"], ["features"], 4, ())
    conversion = pnnx_py.convert(model, start_at=["image"], end_at=["features"])
    assert conversion.manifest["inputs"][0]["dtype"] == "int32" and "annotates" in conversion.graph.notes[0]


def test_a_start_of_unknown_shape_is_asked_for():
    model = model_of("(float[9] x) => (y) { t = com.example.Decode(x)\n y = Conv(t, w) }", w=W)
    assert advised(model).unshaped == ["t"]
    assert ports(pnnx_py.convert(model, start_at=["t"], input_shapes={"t": [1, 16, 2, 2]}), "outputs") == {
        "y": [1, 16, 2, 2]
    }


def test_a_refusal_that_the_first_one_hid_moves_the_cut(tmp_path):
    rules = tmp_path / "rules.pnnxir"
    rules.write_text("stage lower\nrule unwritable\n  match y = F.sigmoid(x)\n  replace y = ncnn.ReLU(x, slope=inf)")
    model = model_of("(float[1,16,2,2] x) => (y) { c = Conv(x, w)\n s = Sigmoid(c)\n y = com.example.Tail(s) }", w=W)
    assert advised(model, rules).end_at == ["c"]


def test_no_part_is_advised_where_none_holds_most_of_the_model():
    nodes = "".join(f"c{n} = Conv(t{n}, w{n})\n t{n + 1} = com.example.Odd(c{n})\n" for n in range(3))
    assert advised(model_of(f"(float[1,16,2,2] t0) => (t3) {{ {nodes} }}", w0=W, w1=W, w2=W)) is None


def test_a_table_of_labels_blocks_only_the_part_that_reads_it():
    text = "(float[1,16,1,1] x, int64[1] n) => (y, label) { y = Conv(x, w)\n label = Gather(labels, n) }"
    model = model_of(text, w=W, labels=np.array(["cat", "dog"], object))
    with pytest.raises(UnsupportedError, match=r"tensor: 'labels'\n.*strings"):
        pnnx_py.convert(model)
    assert advised(model).end_at == ["y"]


def test_one_name_needs_no_list():
    assert list(ports(pnnx_py.convert(model_of(CHAIN), end_at="gain"), "outputs")) == ["gain"]


def test_a_model_that_cannot_be_cut_keeps_its_refusal(tmp_path):
    model = model_of("(float[1,16,2,2] x) => (y) { NAME = Conv(x, w)\n y = com.example.Tail(NAME) }", w=W)
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString().replace(b"NAME", "特征".encode("gbk")))
    status, text = command("convert", path)
    assert status == 1 and "com.example.Tail: 'y'" in text and "largest part" not in text


def test_no_part_starts_at_a_sequence():
    model = model_of("(float[h,8] x) => (y) { parts = SplitToSequence(x) y = ConcatFromSequence<axis=1>(parts) }")
    assert advised(model) is None
    with pytest.raises(OptionError, match="'parts', which is a sequence"):
        pnnx_py.convert(model, start_at=["parts"], input_shapes={"parts": [1, 8]})
