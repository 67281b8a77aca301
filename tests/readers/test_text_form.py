"""pnnx's text form, printed and parsed."""

import numpy as np
import pytest
from support.checks import assert_computes
from support.command import pnnx
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py import ModelError, from_text, to_text
from pnnx_py._verify.runtimes import run_onnx

NET = """(float[1,16,h,w] "an image", int64[1] "7") => (y, z, "7") {
    c = Conv<strides=[2,2], pads=[1,1,1,1]>("an image", weight)
    r = LeakyRelu<alpha=0.1>(c)
    k = Clip(r, "", high)
    a, b = Split<axis=1, num_outputs=2>(k)
    f = Reshape(a, flat)
    y = Softmax(f)
    s = Shape(b)
    z = Add(s, "7") }"""
FEEDS = {"an image": rand(1, 16, 7, 10), "7": np.array([3])}


def net():
    return model_of(NET, weight=rand(16, 16, 3, 3), high=2.0, flat=[1, 8, -1])


def test_the_text_of_a_small_graph():
    graph = pnnx_py.load(model_of("(float[1,n] x) => (y) { y = Softmax(x) }"))
    assert [line.split() for line in to_text(graph).splitlines()] == [
        ["7767517"],
        ["4", "2"],
        ["pnnx.Format", "op_0", "0", "0", "version=1"],
        ["pnnx.Input", "op_1", "0", "1", "0", "name=x", "#0=(1,%n)f32"],
        ["F.softmax", "op_2", "1", "1", "0", "1", "dim=1", "#1=(1,%n)f32"],
        ["pnnx.Output", "op_3", "1", "0", "1", "name=y"],
    ]


def test_the_graph_after_every_pass_reads_back_the_same():
    texts = []

    def read_back(_, graph):
        texts.append(to_text(graph, weights := {}))
        assert to_text(from_text(texts[-1], weights)) == texts[-1]

    pnnx_py.convert(net(), observe=read_back)
    assert "onnx.Conv" in texts[0] and "ncnn.Convolution" in texts[-1]


@pytest.mark.parametrize("stage", ["read", "raise", "decompose"])
def test_a_graph_that_is_read_back_converts_to_the_same_numbers(stage):
    texts, weights = {}, {}
    pnnx_py.convert(net(), observe=lambda name, graph: name == stage and texts.update({0: to_text(graph, weights)}))
    conversion, want = pnnx_py.convert(from_text(texts[0], weights)), run_onnx(net().SerializeToString(), FEEDS)
    assert_computes(conversion, FEEDS.values(), want)
    assert [entry["name"] for entry in conversion.manifest["inputs"]] == list(FEEDS)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("F.relu r 1 1 lost y", "line 4: no earlier line makes the operand 'lost'"),
        ("F.softmax r 1 1 x y dim=5", "line 4: axis 5 is out of range"),
        ("F.linear r 1 1 x y @weight=(2,2)f32", "line 4: the weight r.weight is missing"),
        ("F.relu r 1 2 x", "line 4: the counts ask for 3 operand names"),
    ],
)
def test_a_mistake_in_the_text_gets_its_line(line, message):
    with pytest.raises(ModelError, match=message):
        from_text(f"7767517\n3 2\npnnx.Input in 0 1 x #x=(1,2)f32\n{line}\npnnx.Output out 1 0 y")


def test_dump_ir_writes_the_graph_after_each_pass_that_runs(tmp_path):
    pnnx("convert", saved(net(), tmp_path), "--dump-ir", tmp_path / "ir", "--disable-pass", "finish")
    names = ["read", *(name for name in pnnx_py.Pipeline().names if name != "finish")]
    dumps = sorted((tmp_path / "ir").iterdir())
    assert [path.name for path in dumps] == [f"{n:02}-{name}.pnnx.param" for n, name in enumerate(names)]
    assert "F.conv2d" in dumps[1].read_text() and "ncnn.ReLU" in dumps[-1].read_text()
