"""Loading, walking and editing graphs, and writing passes, through the public names alone."""

import numpy as np
import onnx
import pytest
from support.checks import assert_close, assert_computes, check, layers
from support.models import model_of, rand

import pnnx_py
from pnnx_py import Declined, OptionError, Pass, PassError, PatternError, Pipeline, ShapeError

X, W, B = rand(1, 16, 4, 4), rand(16, 16, 1, 1), rand(16)
CONVOLVED = np.einsum("nchw,oc->nohw", X, W[:, :, 0, 0]) + B[:, None, None]
PNNX_MATCH = """7767517
4 3
pnnx.Input  input 0 1 input
nn.Conv2d   op_0  1 1 input t in_channels=%in out_channels=%out kernel_size=%k stride=%stride bias=* @weight @bias
F.relu      op_1  1 1 t out
pnnx.Output output 1 0 out"""


def net():
    return model_of("(float[1,16,4,4] x) => (y) { [conv] t = Conv(x, w, b)\n [act] y = Relu(t) }", w=W, b=B)


def assert_gives(conversion, *want):
    assert_computes(conversion, [X], want)


def with_pass(step, **place):
    pipeline = Pipeline()
    pipeline.insert(step, **place or {"after": "raise"})
    return pipeline


def test_a_path_a_string_and_a_proto_convert_alike_and_print_nothing(tmp_path, capfd):
    onnx.save(net(), path := tmp_path / "net.onnx")
    saved = [pnnx_py.convert(model).save(tmp_path / str(n), "net") for n, model in enumerate([path, str(path), net()])]
    assert [path.name for path in saved[0]] == ["net.ncnn.param", "net.ncnn.bin", "net.ncnn.json", "net_ncnn.py"]
    assert len({tuple(path.read_bytes() for path in paths) for paths in saved}) == 1
    with pytest.raises(pnnx_py.UnsupportedError) as refusal:
        pnnx_py.convert(model_of("(float[1] x) => (y) { [odd] y = com.example.Odd(x) }"))
    assert [(type_, node) for type_, node, _ in refusal.value.refusals] == [("com.example.Odd", "odd")]
    assert capfd.readouterr() == ("", "")


def test_every_error_has_the_one_base():
    errors = [getattr(pnnx_py, name) for name in pnnx_py.__all__ if name.endswith("Error")]
    assert len(errors) > 5 and all(issubclass(error, pnnx_py.PnnxError) for error in errors)


def test_walking_gives_operators_in_order_with_their_descriptors():
    graph, seen = pnnx_py.load(net()), []
    graph.walk({"F.conv2d": lambda conv: seen.append(conv), "*": lambda other: seen.append(other.type)})
    first, conv, *rest = seen
    assert [first, *rest] == ["pnnx.Input", "F.relu", "pnnx.Output"]
    assert (conv.origin.name, conv.params["stride"], conv.outputs[0].shape) == ("conv", (1, 1), (1, 16, 4, 4))
    assert np.array_equal(conv.inputs[1].value, W) and conv.flops == 2 * 16 * X.size
    assert graph.to_networkx().number_of_edges() == 3
    assert_close(pnnx_py.evaluate(graph, [X]), [np.maximum(CONVOLVED, 0)])


def test_editing_a_loaded_graph():
    graph = pnnx_py.load(net())
    [conv] = [operator for operator in graph if operator.type == "F.conv2d"]
    graph.add_output("before", conv.outputs[0])
    graph.walk({"F.relu": lambda relu: graph.replace(relu.outputs[0], graph.add("torch.neg", relu.inputs[0]))})
    assert_gives(pnnx_py.convert(graph), -CONVOLVED, CONVOLVED)
    with pytest.raises(OptionError, match="converted already"):
        pnnx_py.convert(graph)


def test_putting_operators_behind_an_input():
    graph = pnnx_py.load(model_of("(float[1,16,4,4] x) => (y) { y = Abs(x) }"))
    [x] = graph.inputs[0].outputs
    graph.replace(x, graph.add("torch.div", graph.add("torch.sub", x, 0.5), 2.0))
    assert_gives(pnnx_py.convert(graph), np.abs((X - 0.5) / 2))


def test_building_a_graph_from_nothing():
    graph = pnnx_py.Graph()
    graph.add_output("y", graph.add("F.conv2d", graph.add_input("x", [1, 16, "h", "w"]), W, B))
    assert_gives(pnnx_py.convert(graph), CONVOLVED)


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda graph, x: graph.add("F.rellu", x), ShapeError, "did you mean 'F.relu'"),
        (lambda graph, x: graph.add("F.softmax", x, dims=1), ShapeError, "did you mean 'dim'"),
        (lambda graph, x: graph.add("F.conv2d", x), ShapeError, "needs the input 'weight'"),
        (lambda graph, x: graph.add("torch.add", x, rand(3)), ShapeError, "do not fit"),
        (lambda graph, x: graph.replace(x, graph.constant(B)), PassError, "in the pass edit: .* shape or type differs"),
        (lambda graph, x: graph.remove_port(x.producer), PassError, "still read"),
    ],
)
def test_a_wrong_edit_is_a_typed_error(edit, error, message):
    with pytest.raises(error, match=message):
        pnnx_py.convert(net(), pipeline=with_pass(Pass("edit", lambda graph: edit(graph, graph.inputs[0].outputs[0]))))


def test_a_pass_sees_the_vocabulary_of_its_place():
    def types_at(**place):
        seen = []
        check(net(), pipeline=with_pass(Pass("look", lambda graph: seen.extend(op.type for op in graph)), **place))
        return seen[1]

    assert types_at(before="raise") == "onnx.Conv"
    assert types_at(after="raise") == "F.conv2d"
    assert types_at(after="lower") == "ncnn.Convolution"


def test_passes_run_in_the_order_given():
    def mine(graph):
        graph.notes.append("ran")

    pipeline, seen = with_pass(mine, before="layout"), []
    assert pipeline.names.index("mine") + 1 == pipeline.names.index("layout")
    pipeline.move("mine", after="raise")
    pipeline.move("simplify", after="fold")
    pipeline.remove("finish")
    conversion = check(net(), pipeline=pipeline, observe=lambda name, _: seen.append(name))
    assert seen == ["read", *pipeline.names] and seen[2] == "mine" and seen[seen.index("fold") + 1] == "simplify"
    assert conversion.graph.notes == ["ran"] and layers(conversion) == ["Convolution", "ReLU"]
    assert "mine" not in Pipeline().names and layers(check(net())) == ["Convolution"]


def test_removing_a_pass_also_skips_the_users_rules_of_its_stage(tmp_path):
    rule = "rule relu_as_clip\n  match y = ncnn.ReLU(x)\n  replace y = ncnn.Clip(x, min=0.0, max=FLT_MAX)"
    (tmp_path / "mine.pnnxir").write_text(f"stage finish\n{rule}")
    pipeline = Pipeline(tmp_path)
    assert check(net(), pipeline=pipeline).graph.fired["relu_as_clip"] == 1
    pipeline.remove("finish")
    assert layers(check(net(), pipeline=pipeline)) == ["Convolution", "ReLU"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda pipeline: pipeline.remove("layout"), "required"),
        (lambda pipeline: pipeline.move("lower", before="layout"), "required"),
        (lambda pipeline: pipeline.remove("simplfy"), "did you mean 'simplify'"),
        (lambda pipeline: pipeline.insert(print), "either `before` or `after`"),
        (lambda pipeline: pipeline.insert(Pass("fold", print), after="raise"), "already a pass"),
    ],
)
def test_a_wrong_change_of_the_pipeline(change, message):
    with pytest.raises(OptionError, match=message):
        change(Pipeline())


def test_a_callback_gets_the_captures_of_a_terse_match():
    def leaky(match):
        assert [operator.origin.name for operator in match.operators] == ["act", "conv"] and match["s"] == (1, 1)
        convolved = match.graph.add("F.conv2d", match["x"], match["w"] * 2, match["b"] * 2)
        return match.graph.add("F.leaky_relu", convolved, negative_slope=0.5)

    step = Pass.from_match("leaky", "t = F.conv2d(x, @w, @b, stride=s)\ny = F.relu(t)", leaky)
    assert_gives(pnnx_py.convert(net(), pipeline=with_pass(step)), np.maximum(2 * CONVOLVED, CONVOLVED))


def test_a_callback_gets_the_captures_of_a_pnnx_graph():
    def without_relu(match):
        assert (match["in"], match["out"], match["k"], match["stride"]) == (16, 16, (1, 1), (1, 1))
        return match.graph.add("F.conv2d", match["input"], match["op_0.weight"], match["op_0.bias"])

    step = Pass.from_match("without_relu", PNNX_MATCH, without_relu)
    assert_gives(pnnx_py.convert(net(), pipeline=with_pass(step)), CONVOLVED)


def test_a_replacement_that_matches_again_is_left_alone():
    step = Pass.from_match("double", "y = F.relu(x)", lambda m: m.graph.add("F.relu", m.graph.add("torch.neg", m["x"])))
    assert_gives(pnnx_py.convert(net(), pipeline=with_pass(step)), np.maximum(-CONVOLVED, 0))


def declining(match):
    match.graph.add("torch.neg", match["x"])
    raise Declined("not this one")


@pytest.mark.parametrize("callback", [lambda _: None, declining])
def test_a_callback_may_decline(callback):
    step = Pass.from_match("decline", "y = F.relu(x)", callback)
    assert layers(check(net(), pipeline=with_pass(step))) == ["Convolution"]


@pytest.mark.parametrize(
    ("callback", "error"),
    [(lambda match: match["typo"], KeyError), (lambda _: B, PassError), (lambda m: (m["x"], m["x"]), PassError)],
)
def test_a_faulty_callback(callback, error):
    with pytest.raises(error):
        pnnx_py.convert(net(), pipeline=with_pass(Pass.from_match("faulty", "y = F.relu(x)", callback)))


def test_a_mistake_in_a_match_shows_at_once():
    with pytest.raises(PatternError, match=r"<mine>:2: .*did you mean 'stride'"):
        Pass.from_match("mine", "t = F.relu(x)\ny = F.conv2d(t, w, strid=s)", print)


@pytest.mark.parametrize(("channels", "calls"), [(16, 1), (3, 0)])
def test_a_pnnx_graph_may_ask_for_what_the_weights_imply(channels, calls):
    found = []
    step = Pass.from_match("look", PNNX_MATCH.replace("%in", str(channels)), found.append)
    pnnx_py.convert(net(), pipeline=with_pass(step))
    assert len(found) == calls
