"""The layout stage maps core graphs to core graphs, so it is tested alone, and then on ncnn."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.checks import assert_close, assert_computes, check, layers
from support.models import model_of, rand

import pnnx_py

MOST_AXES, MOST_ELEMENTS = 7, 6000


def any_axis(draw, x):
    return draw(st.integers(0, x.rank - 1))


def factored(draw, size, count):
    """`count` sizes whose product is `size`."""
    sizes = []
    for _ in range(count - 1):
        sizes.append(draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0])))
        size //= sizes[-1]
    return draw(st.permutations([*sizes, size]))


def reshape(draw, graph, x):
    start = any_axis(draw, x)
    end = draw(st.integers(start + 1, x.rank))
    count = draw(st.integers(1, min(3, MOST_AXES - x.rank + end - start)))
    middle = factored(draw, math.prod(x.shape[start:end]), count)
    return graph.add("Tensor.reshape", x, shape=[*x.shape[:start], *middle, *x.shape[end:]])


def transpose(draw, graph, x):
    return graph.add("Tensor.permute", x, dims=draw(st.permutations(range(x.rank))))


def slice_(draw, graph, x):
    axis = any_axis(draw, x)
    start = draw(st.integers(0, x.shape[axis] - 1))
    return graph.add("Tensor.slice", x, dim=axis, start=start, end=draw(st.integers(start + 1, x.shape[axis])))


def partner(draw, graph, shape):
    """A constant, or an input that arrives in another order."""
    if draw(st.booleans()):
        return graph.constant(rand(*shape))
    order = draw(st.permutations(range(len(shape))))
    stored = graph.add_input(f"in{len(graph.inputs)}", [shape[axis] for axis in order])
    return graph.add("Tensor.permute", stored, dims=np.argsort(order).tolist())


def concat(draw, graph, x):
    axis = any_axis(draw, x)
    other = partner(draw, graph, [draw(st.integers(1, 3)) if a == axis else n for a, n in enumerate(x.shape)])
    return graph.add("torch.cat", *draw(st.permutations([x, other])), dim=axis)


def reduce(draw, graph, x):
    axes = draw(st.sets(st.integers(0, x.rank - 1), min_size=1, max_size=3))
    type_ = draw(st.sampled_from(["torch.mean", "torch.amax"]))
    return graph.add(type_, x, dim=sorted(axes), keepdim=len(axes) == x.rank or draw(st.booleans()))


def softmax(draw, graph, x):
    return graph.add("F.softmax", x, dim=any_axis(draw, x))


def broadcast(draw, graph, x):
    shape = [draw(st.sampled_from([1, n if n > 1 else 2])) for n in x.shape[any_axis(draw, x) :]]
    return graph.add(draw(st.sampled_from(["torch.sub", "torch.mul"])), x, partner(draw, graph, shape))


def matmul(draw, graph, x):
    if x.rank < 2:
        return x
    batch = [draw(st.sampled_from([1, n if n > 1 else 2])) for n in x.shape[:-2]]
    return graph.add("torch.matmul", x, partner(draw, graph, [*batch, x.shape[-1], 3]))


def as_image(draw, graph, x):
    return graph.add("Tensor.reshape", x, shape=[1, *factored(draw, math.prod(x.shape), 3)]) if x.rank != 3 else x


def pool(draw, graph, x):
    return graph.add("F.max_pool2d", as_image(draw, graph, x), kernel_size=3, stride=2, padding=1)


def conv(draw, graph, x):
    x = as_image(draw, graph, x)
    return graph.add("F.conv2d", x, rand(16, x.shape[-3], 3, 3) / x.shape[-3], padding=1, stride=2)


STEPS = [reshape, transpose] * 3 + [slice_, concat, reduce, softmax, broadcast, matmul, pool, conv]


@st.composite
def chains(draw):
    graph = pnnx_py.Graph()
    size = draw(st.sampled_from([96, 240, 576, 1440]))
    x = graph.add_input("x", factored(draw, size, draw(st.integers(1, MOST_AXES))))
    for step in draw(st.lists(st.sampled_from(STEPS), min_size=2, max_size=8)):
        if math.prod(x.shape) <= MOST_ELEMENTS:
            x = step(draw, graph, x)
    graph.add_output("y", x)
    graph.prune()
    return graph


def feeds_and_results(graph):
    feeds = [rand(*port.outputs[0].shape, seed=n) for n, port in enumerate(graph.inputs)]
    return feeds, pnnx_py.evaluate(graph, feeds)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(chains())
def test_layout_keeps_the_numbers_and_leaves_at_most_four_axes(graph):
    feeds, [want] = feeds_and_results(graph)
    pipeline = pnnx_py.Pipeline()
    for step in list(pipeline):
        if not step.required:
            pipeline.remove(step.name)
    pipeline.run(graph, through="layout")
    assert all(1 <= x.rank <= 4 for operator in graph for x in (*operator.operands, *operator.outputs)), (
        pnnx_py.to_text(graph)
    )
    [got] = pnnx_py.evaluate(graph, [feed.reshape(port.outputs[0].shape) for feed, port in zip(feeds, graph.inputs)])
    assert_close([got.reshape(want.shape)], [want])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(chains())
def test_chains_run_right_on_ncnn(graph):
    feeds, want = feeds_and_results(graph)
    assert_computes(pnnx_py.convert(graph), feeds, want)


CHANNELS_LAST = """(float[1,8,8,16] x) => (y) {
    a = Transpose<perm=[0,3,1,2]>(x)  b = Conv<pads=[1,1,1,1]>(a, w)  c = Transpose<perm=[0,2,3,1]>(b)
    d = Tanh(c)  e = Mul(d, scale)  f = Concat<axis=3>(e, c)  g = Softmax<axis=-1>(f)
    h = Transpose<perm=[0,3,1,2]>(g)  i = MaxPool<kernel_shape=[2,2]>(h)  y = Transpose<perm=[0,2,3,1]>(i) }"""


def test_a_channels_last_model_is_permuted_only_at_its_ends():
    found = layers(check(model_of(CHANNELS_LAST, w=rand(16, 16, 3, 3) / 12, scale=rand(16))))
    assert found[0] == found[-1] == "Permute" and not {"Permute", "Reshape"} & set(found[1:-1])


def test_channels_first_ports_need_no_permute():
    model = model_of(CHANNELS_LAST, w=rand(16, 16, 3, 3) / 12, scale=rand(16))
    conversion = check(model, channels_first=["x", "y"])
    assert "Permute" not in layers(conversion)
    assert conversion.manifest["inputs"][0]["mat_axes"] == [[3], [1], [2]]


@pytest.mark.parametrize(
    ("apart", "order", "joined", "layer"),
    [
        ([1, 4, 16, 4, 6], [0, 2, 1, 3, 4], [1, 64, 4, 6], "ShuffleChannel"),
        ([1, 16, 2, 2, 4, 6], [0, 1, 4, 2, 5, 3], [1, 16, 8, 12], "PixelShuffle"),
        ([1, 64, 2, 2, 3, 2], [0, 1, 3, 5, 2, 4], [1, 256, 2, 3], "Reorg"),
    ],
)
def test_a_shuffle_that_is_spelled_out_becomes_one_layer(apart, order, joined, layer):
    text = f"""(float[1,64,4,6] x) => (y) {{
        a = Reshape(x, apart)  b = Transpose<perm={order}>(a)  y = Reshape(b, joined) }}"""
    assert layers(check(model_of(text, apart=apart, joined=joined))) == [layer]


def test_eight_axes_are_reversed_in_steps():
    text = "(float[2,3,2,3,2,3,2,4] x) => (y) { y = Transpose<perm=[7,6,5,4,3,2,1,0]>(x) }"
    assert layers(check(model_of(text))).count("Permute") <= 4


@pytest.mark.parametrize("batch", [1, 3])
def test_the_mat_s_own_batch_axis_is_never_needed(batch):
    text = f"""(float[5,{batch},16] x) => (y) {{
        a = Transpose<perm=[1,2,0]>(x)  b = Conv<pads=[1,1]>(a, w)  y = Transpose<perm=[2,0,1]>(b) }}"""
    manifest = check(model_of(text, w=rand(16, 16, 3))).manifest
    assert [port["batch_axis"] for port in manifest["inputs"] + manifest["outputs"]] == [None, None]
