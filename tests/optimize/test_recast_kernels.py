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


RECAST = {
    "blocks": weighted("Conv", [1, 3, 65, 66], [16, 3, 9, 9], pads=[4] * 4),
    "phases": weighted("Conv", [1, 16, 14, 15], [144, 16, 3, 3], dilations=[2, 2], pads=[2] * 4),
    "hinted": weighted("Conv", [1, 256, 5, 6], [256, 256, 3, 3], pads=[1] * 4),
}


@pytest.mark.parametrize("name", ["blocks", "phases"])
def test_they_hold_in_fp16_on_arm(arm, name):
    arm.check(RECAST[name])


@pytest.mark.parametrize("name", RECAST)
def test_they_hold_on_vulkan(name):
    runtime_named("vulkan").check(RECAST[name])
