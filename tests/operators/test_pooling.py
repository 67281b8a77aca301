"""Pooling in ncnn against onnxruntime, and what the graph knows about it."""

import numpy as np
import pytest
from support.checks import assert_computes, check, layers
from support.models import model_of, node_model, rand

import pnnx_py

KINDS = {
    "max": ("MaxPool", {}),
    "average": ("AveragePool", {"count_include_pad": 0}),
    "average_with_padding": ("AveragePool", {"count_include_pad": 1}),
}
# Kernel, stride and the two pads: last windows that fit, overhang, would start in the padding, or are the only one.
WINDOWS = [(2, 2, 0, 0), (3, 2, 1, 1), (2, 2, 1, 1), (3, 3, 1, 1), (3, 2, 0, 2), (4, 3, 2, 0), (2, 4, 0, 0)]


def pool(kind, shape, kernels, strides, **attributes):
    op_type, own = KINDS[kind]
    return node_model(op_type, shape, kernel_shape=kernels, strides=strides, **own, **attributes)


def images(rank, *sizes):
    return [{"x": rand(1, 16, *[size + axis for axis in range(rank)])} for size in sizes]


def open_shape(rank):
    return [1, 16, *"dhw"[:rank]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("ceil", [0, 1])
def test_explicit_padding(kind, rank, ceil):
    for first in range(len(WINDOWS)):
        kernels, strides, before, after = zip(*(WINDOWS * 2)[first : first + rank])
        window = {"kernels": kernels, "strides": strides, "pads": before + after, "ceil_mode": ceil}
        for size in (5, 6) if rank == 1 else (5 + first % 2,):
            check(pool(kind, [1 + first % 2, 16, *range(size, size + rank)], **window))
        if ceil:
            check(pool(kind, open_shape(rank), **window), *images(rank, 4, 5, 6))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_automatic_padding(kind, rank, auto_pad):
    for kernel, stride in [(2, 2), (3, 2), (4, 3)]:
        window = {"kernels": [kernel] * rank, "strides": [stride] * rank, "auto_pad": auto_pad}
        check(pool(kind, [1, 16, *range(6, 6 + rank)], **window))
        check(pool(kind, open_shape(rank), **window), *images(rank, 5, 6, 7))


@pytest.mark.parametrize("kind", KINDS)
def test_rounding_up_keeps_a_window_longer_than_the_input(kind):
    check(pool(kind, [1, 16, 2], [3], [2], ceil_mode=1))
    check(pool(kind, open_shape(1), [3], [2], ceil_mode=1), *images(1, 2, 3, 4))


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
def test_same_padding_centres_windows_with_gaps(auto_pad):
    model = node_model("LpPool", open_shape(1), kernel_shape=[2], strides=[6], auto_pad=auto_pad)
    check(model, *images(1, *range(6, 13)))


@pytest.mark.parametrize("op_type", ["GlobalAveragePool", "GlobalMaxPool"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_global_pooling(op_type, rank):
    check(node_model(op_type, [2, 16, *range(3, 3 + rank)]))
    check(node_model(op_type, open_shape(rank)), *images(rank, 1, 4))


def test_lp_pooling_of_zeros_is_zero():
    model = node_model("LpPool", [1, 16, 6, 6], kernel_shape=[2, 2], p=3)
    check(model, {"x": np.minimum(rand(1, 16, 6, 6), 0)})


@pytest.mark.parametrize("ceil", [0, 1])
@pytest.mark.parametrize("counted", [0, 1])
def test_avg_pool1d_is_one_pooling1d_layer(ceil, counted):
    window = {"kernel_shape": [3], "strides": [2], "pads": [1, 1], "ceil_mode": ceil, "count_include_pad": counted}
    conversion = check(node_model("AveragePool", [1, 16, 9], **window))
    assert layers(conversion) == ["Pooling1D"]
    assert conversion.graph.fired["lower_avg_pool1d"] == 1
    [layer] = [operator for operator in conversion.graph if operator.type == "ncnn.Pooling1D"]
    by_id = {slot.id: layer.params[name] for name, slot in layer.schema.slots.items()}
    assert [by_id[n] for n in (0, 1, 2, 3, 5, 6)] == [1, 3, 2, 1, 1 - ceil, counted]


def test_an_output_size_of_zero_is_an_error():
    with pytest.raises(pnnx_py.ShapeError, match="input of 2 and a kernel of 3 is 0"):
        pnnx_py.convert(pool("max", [1, 16, 2], [3], [1]))


def test_dilated_average_with_a_counted_overhang_is_refused():
    with pytest.raises(pnnx_py.UnsupportedError, match="overhang"):
        pnnx_py.convert(pool("average_with_padding", [1, 16, 8], [3], [2], dilations=[2], ceil_mode=1))


@pytest.mark.parametrize("op", ["max", "avg"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_flops_are_output_elements_times_kernel_volume(op, rank):
    graph = pnnx_py.Graph()
    y = graph.add(f"F.{op}_pool{rank}d", graph.add_input("x", [2, 5, *[9] * rank]), kernel_size=3, stride=2)
    assert y.shape == (2, 5, *[4] * rank)
    assert y.producer.flops == 2 * 5 * 4**rank * 3**rank


def pool_with_indices(type_, rank, reader):
    """`reader` is the line that reads the indices, if any."""
    size = "output_size" if "daptive" in type_ else "kernel_size"
    lines = [
        f"pnnx.Input in 0 1 x #x=(1,16{',6' * rank})f32",
        f"{type_}{rank}d pool 1 2 x y i {size}=({','.join('2' * rank)}) return_indices=True",
        "pnnx.Output out 1 0 y",
        *reader,
    ]
    return pnnx_py.from_text("\n".join(["7767517", "0 0", *lines]))


READERS = {
    "unread": [],
    "output": ["pnnx.Output positions 1 0 i"],
    "read": ["torch.neg neg 1 1 i j", "pnnx.Output negated 1 0 j"],
}


@pytest.mark.parametrize("type_", ["F.max_pool", "F.adaptive_max_pool", "nn.MaxPool", "nn.AdaptiveMaxPool"])
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("use", READERS)
def test_indices_are_removed_only_if_unread(type_, rank, use):
    seen = {}

    def observe(name, graph):
        seen[name] = [(len(op.outputs), op.params["return_indices"]) for op in graph if "max_pool" in op.type]

    pnnx_py.convert(pool_with_indices(type_, rank, READERS[use]), observe=observe)
    assert seen["eliminate_maxpool_indices"] == [(1, False) if use == "unread" else (2, True)]


def test_unread_onnx_indices_cost_nothing():
    model = model_of("(float[1,16,6,6] x) => (y) { y, i = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) }")
    conversion = check(model)
    assert layers(conversion) == ["Pooling"]
    assert not any(layer.exact for layer in conversion.graph)


def test_indices_give_the_first_of_equal_maxima_and_survive_bf16():
    model = model_of("(float[1,16,h,w] x) => (y, i) { y, i = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(x) }")
    check(model, {"x": np.floor(rand(1, 16, 9, 40))}, ncnn_options={"use_bf16_storage": True})


def test_indices_past_exact_floats_are_refused():
    model = model_of("(float[1,64,1024,1024] x) => (y, i) { y, i = MaxPool<kernel_shape=[2,2]>(x) }")
    with pytest.raises(pnnx_py.UnsupportedError, match=r"2\^24"):
        pnnx_py.convert(model)


def test_adaptive_average_regions_may_overlap():
    graph, x = pnnx_py.Graph(), rand(2, 16, 5)
    graph.add_output("y", graph.add("F.adaptive_avg_pool1d", graph.add_input("x", x.shape), output_size=3))
    want = np.stack([x[..., a:b].mean(-1) for a, b in [(0, 2), (1, 4), (3, 5)]], -1)
    assert_computes(pnnx_py.convert(graph), [x], [want])


@pytest.mark.parametrize(("stride", "by_windows"), [(2, 1), (1, 0)])
@pytest.mark.parametrize("shape", ["2,16,6,8", "1,16,h,w"])
def test_unpooling_puts_values_back(shape, stride, by_windows):
    window = f"<kernel_shape=[2,2], strides=[{stride},{stride}]>"
    text = f"""(float[{shape}] x) => (y) {{
        largest, i = MaxPool{window}(x)
        values = Neg(largest)
        size = Shape(x)
        y = MaxUnpool{window}(values, i, size)
    }}"""
    feeds = images(2, 4, 5) if "h" in shape else []
    assert check(model_of(text), *feeds).graph.fired["unpool_within_windows"] == by_windows
