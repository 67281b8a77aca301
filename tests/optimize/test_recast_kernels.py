"""Convolutions that ncnn runs slowly are recast as ones that it runs fast, and give the same numbers."""

import numpy as np
import pytest
from support.checks import check, layers
from support.models import model_of, node_model, rand, random_feeds
from support.runtimes import runtime_named


def weighted(op_type, shape, weight, **attributes):
    outputs = weight[op_type == "ConvTranspose"]
    weights = {"w": rand(*weight) / np.prod(weight[1:]) ** 0.5, "b": rand(outputs)}
    return node_model(op_type, shape, {name: value.astype(np.float32) for name, value in weights.items()}, **attributes)


def kernels(conversion):
    convolutions = [layer.params for layer in conversion.graph if layer.type == "ncnn.Convolution"]
    return [(layer["kernel_h"], layer["kernel_w"], layer["dilation_w"]) for layer in convolutions]


def test_widely_dilated_taps_skip_the_padding():
    model = weighted("Conv", [1, 128, 16, 15], [128, 128, 3, 3], dilations=[12, 12], pads=[12] * 4)
    assert kernels(check(model)) == [(1, 1, 1)] * 9


@pytest.mark.parametrize("dilation", [2, 4])
def test_a_dilated_kernel_is_dense_on_the_phases(dilation):
    model = weighted("Conv", [1, 16, 33, 32], [144, 16, 3, 3], dilations=[dilation] * 2, pads=[dilation] * 4)
    assert kernels(check(model)) == [(3, 3, 1)]


@pytest.mark.parametrize("size", [5, 7, 9])
def test_a_large_kernel_is_a_small_one_over_blocks_at_any_size(size):
    model = weighted("Conv", [1, 3, "h", "w"], [48, 3, size, size], pads=[size // 2] * 4)
    feeds = [random_feeds(model, h=h, w=w) for h, w in [(1, 2), (12, 24), (13, 11)]]
    assert kernels(check(model, *feeds)) == [(3, 3, 1)]


def test_winograd_is_not_brought_in_where_fp16_would_suffer():
    model = weighted("Conv", [1, 16, 40, 40], [16, 16, 5, 5])
    assert kernels(check(model)) == [(5, 5, 1)]
    assert kernels(check(model, target="x86")) == [(3, 3, 1)]
    text = "(float[1,3,80,80] x) => (y) { t = Tanh(x)  u = Mul(t, s)  v = Relu(u)  y = Conv(v, w) }"
    assert kernels(check(model_of(text, s=255.0, w=rand(32, 3, 9, 9)))) == [(9, 9, 1)]


def test_a_few_outputs_come_from_a_deconvolution():
    assert layers(check(weighted("Conv", [1, 32, 12, 13], [3, 32, 9, 9], pads=[4] * 4))) == ["Deconvolution"]


@pytest.mark.parametrize(("size", "pad"), [(2, 0), (4, 1)])
def test_arm_gets_no_strided_deconvolution(size, pad):
    model = weighted("ConvTranspose", [1, 16, 5, 6], [16, 16, size, size], strides=[2, 2], pads=[pad] * 4)
    assert layers(check(model)) == ["Deconvolution"]
    assert layers(check(model, target="arm"))[:2] == ["Convolution", "PixelShuffle"]


@pytest.mark.parametrize(
    "reader",
    [
        "y = Conv<pads=[1,1,1,1]>(up, k)",
        'p = Pad<mode="reflect">(up, pads)  y = Conv(p, k)',
        "s = Relu(up)  y = Conv<pads=[1,1,1,1]>(s, k)",
    ],
)
def test_a_doubled_map_is_convolved_while_it_is_small(reader):
    text = f"(float[1,32,h,w] x) => (y) {{ up = Resize(x, , scales)  {reader} }}"
    model = model_of(text, k=rand(16, 32, 3, 3), scales=[1.0, 1, 2, 2], pads=[0, 0, 1, 1] * 2)
    found = layers(check(model, random_feeds(model, h=5, w=6), random_feeds(model, h=1, w=2)))
    assert ("Interp" in found) == ("Relu" in reader)


def test_a_sequence_stays_packed_between_its_convolutions():
    text = """(float[1,16,n] x) => (y) {
        a = Conv(x, k)  b = InstanceNormalization(a, s, s)  c = Elu(b)
        d = MaxPool<kernel_shape=[3], strides=[2], pads=[1,1]>(c)  y = Conv(d, k) }"""
    model = model_of(text, k=rand(16, 16, 3), s=rand(16))
    assert "Reshape" not in layers(check(model, random_feeds(model, n=20), random_feeds(model, n=9)))[1:-1]


def test_flattened_maps_are_joined_while_they_are_packed():
    text = """(float[1,16,4,4] a, float[1,16,2,2] b) => (y) {
        c = Reshape(a, s)  d = Reshape(b, s)  y = Concat<axis=2>(c, d) }"""
    graph = check(model_of(text, s=[1, 16, -1])).graph
    assert [layer.outputs[0].shape for layer in graph if layer.type == "ncnn.Concat"] == [(16, 1, 20)]


def test_a_sequence_stays_packed_through_a_sum_and_its_pools():
    text = """(float[1,16,90] x) => (y) {
        a = Conv(x, k)  b = Conv<pads=[1,1]>(a, k)  c = Add(a, b)
        d = AveragePool<kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1, count_include_pad=1>(c)
        y = Conv(d, k) }"""
    assert "Reshape" not in layers(check(model_of(text, k=rand(16, 16, 3))))[1:-1]


def average(reader, **attributes):
    pool = ", ".join(f"{name}={value}" for name, value in {"kernel_shape": [3, 3], **attributes}.items())
    return model_of(f"(float[1,16,9,8] x) => (y) {{ t = AveragePool<{pool}>(x)  y = {reader}(t) }}")


@pytest.mark.parametrize("counted", [0, 1])
def test_a_small_average_is_a_depthwise_convolution(counted):
    assert layers(check(average("Tanh", pads=[1, 0, 1, 2], count_include_pad=counted)))[0] == "ConvolutionDepthWise"


@pytest.mark.parametrize("reader", ["Floor", "Acos"])
@pytest.mark.parametrize("size", [3, 5])
def test_an_average_of_ones_is_one_even_with_weights_in_fp16(reader, size):
    check(average(reader, kernel_shape=[size, size]), {"x": np.ones((1, 16, 9, 8), np.float32)}, fp16=True)


def test_a_large_maximum_is_taken_along_one_axis_at_a_time():
    model = node_model("MaxPool", [1, 16, "h", "w"], kernel_shape=[9, 9], pads=[4] * 4)
    graph = check(model, random_feeds(model, h=11, w=12), random_feeds(model, h=1, w=3)).graph
    pools = [layer.params for layer in graph if layer.type == "ncnn.Pooling"]
    assert [(pool["kernel_h"], pool["kernel_w"]) for pool in pools] == [(9, 1), (1, 9)]


def test_a_depthwise_kernel_halves_one_axis_after_it_has_run():
    model = weighted("Conv", [1, 16, "h", "w"], [16, 1, 5, 5], group=16, strides=[2, 1], pads=[2] * 4)
    feeds = [random_feeds(model, h=h, w=9) for h in (1, 6, 7)]
    assert layers(check(model, *feeds)) == ["ConvolutionDepthWise", "Pooling"]


def test_arm_gets_a_large_depthwise_kernel_in_tiles():
    assert layers(check(RECAST["tiles"])).count("ConvolutionDepthWise") == 1
    assert layers(check(RECAST["tiles"], target="arm")).count("ConvolutionDepthWise") == 4


def test_patches_are_gathered_by_reorg_at_any_size():
    model = weighted("Conv", [1, 3, "h", "w"], [32, 3, 16, 16], strides=[16, 16])
    feeds = [random_feeds(model, h=h, w=w) for h, w in [(16, 31), (50, 32)]]
    assert layers(check(model, *feeds)) == ["Reorg", "Convolution"]


def test_a_window_is_cut_out_by_one_layer():
    text = "(float[1,16,h,w] x) => (y) { y = Slice(x, starts, ends, axes) }"
    model = model_of(text, starts=[1, 2], ends=[-1, -2], axes=[2, 3])
    assert layers(check(model, random_feeds(model, h=5, w=9))) == ["Crop"]


RECAST = {
    "average": average("Tanh", pads=[1] * 4),
    "stem": weighted("Conv", [1, 3, 32, 34], [32, 3, 6, 6], strides=[2, 2], pads=[2] * 4),
    "tiles": model_of(
        "(float[1,16,12,13] x) => (y) { t = Tanh(x)  y = Conv<group=16, pads=[3,3,3,3]>(t, w) }", w=rand(16, 1, 7, 7)
    ),
    "uneven": weighted("Conv", [1, 16, 7, 8], [16, 1, 3, 3], group=16, strides=[1, 2], pads=[1] * 4),
    "blocks": weighted("Conv", [1, 3, 65, 66], [16, 3, 9, 9], pads=[4] * 4),
    "phases": weighted("Conv", [1, 16, 14, 15], [144, 16, 3, 3], dilations=[2, 2], pads=[2] * 4),
    "hinted": weighted("Conv", [1, 256, 5, 6], [256, 256, 3, 3], pads=[1] * 4),
    "hinted narrow": weighted("Conv", [1, 48, 13, 14], [52, 48, 3, 3], pads=[1] * 4),
}


@pytest.mark.parametrize("name", ["average", "stem", "tiles", "uneven", "blocks", "phases"])
def test_they_hold_in_fp16_on_arm(arm, name):
    arm.check(RECAST[name], target="arm" if name == "tiles" else None)


@pytest.mark.parametrize("name", RECAST)
def test_they_hold_on_vulkan(name):
    runtime_named("vulkan").check(RECAST[name])
