"""A graph knows its stage, and a copy converts apart from it."""

import pytest
from support.checks import assert_computes
from support.models import model_of, rand

import pnnx_py
from pnnx_py._ir.graph import Stage

WEIGHT, X = rand(16, 16), rand(5, 16)
MODEL = model_of("(float[5,16] x) => (y, z) { t = MatMul(x, w) y = Relu(t) z = Add(t, x) }", w=WEIGHT)


def test_a_copy_converts_to_the_same_bytes_and_leaves_the_original(tmp_path):
    graph = pnnx_py.load(MODEL)
    before = pnnx_py.to_text(graph)
    first = pnnx_py.convert(graph.copy()).save(tmp_path / "copy")
    assert pnnx_py.to_text(graph) == before and graph.stage is Stage.RAISED
    second = pnnx_py.convert(graph).save(tmp_path / "original")
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]


def test_a_copy_goes_on_from_any_pass():
    pipeline, graph = pnnx_py.Pipeline(), pnnx_py.load(MODEL)
    pipeline.run(graph, after="raise", through="layout")
    pipeline.run(twin := graph.copy(), after="layout")
    assert (graph.stage, twin.stage) == (Stage.LAID_OUT, Stage.LOWERED)
    assert_computes(pnnx_py.Conversion(twin), [X], [(X @ WEIGHT).clip(0), X @ WEIGHT + X])


def test_a_converted_graph_is_not_converted_again():
    graph = pnnx_py.convert(MODEL).graph
    with pytest.raises(pnnx_py.OptionError, match="converted already"):
        pnnx_py.convert(graph)


def test_an_operator_that_nothing_reads_is_dropped():
    graph = pnnx_py.load(MODEL)
    graph.add("torch.sin", graph.inputs[0].outputs[0])
    assert_computes(pnnx_py.convert(graph), [X], [(X @ WEIGHT).clip(0), X @ WEIGHT + X])
