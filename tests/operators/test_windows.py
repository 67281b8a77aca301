"""Convolution, its transpose and padding in ncnn against onnxruntime."""

import numpy as np
import pytest
from support.checks import assert_computes, check, layers
from support.models import model_of, node_model, rand

import pnnx_py
from pnnx_py._verify.runtimes import run_onnx

SAME = ["SAME_UPPER", "SAME_LOWER"]


def feeds(batch, rank, *sizes):
    return [{"x": rand(batch, 16, *range(size, size + rank))} for size in sizes]


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("auto_pad", SAME)
def test_same_padding_on_open_sizes(op_type, rank, auto_pad):
    for kernel, stride, batch in [(3, 2, 1), (1, 2, 1), (2, 3, 1), (4, 3, 2)]:
        weights = {"w": rand(16, 8, *[kernel] * rank), "b": rand(16)}
        shape = [batch, 16, *"dhw"[:rank]] if batch == 1 or rank < 3 else [batch, 16, 3, "h", "w"]
        model = node_model(op_type, shape, weights, group=2, strides=[stride] * rank, auto_pad=auto_pad)
        check(model, *feeds(batch, rank, *[3, 4, 5] if "d" in shape else [3]))


def test_same_convolution_on_an_open_size_is_one_layer():
    model = node_model("Conv", [1, 16, "h", "w"], {"w": rand(16, 16, 3, 3)}, strides=[2, 2], auto_pad="SAME_UPPER")
    assert layers(check(model, *feeds(1, 2, 7, 8))) == ["Convolution"]


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
def test_open_batch(op_type):
    model = node_model(op_type, ["n", 16, "h", "w"], {"w": rand(16, 16, 3, 2)}, strides=[2, 1], pads=[1, 0, 0, 1])
    check(model, *feeds(1, 2, 5), *feeds(3, 2, 6), input_shapes={"x": ["n", 16, "h", "w"]})


@pytest.mark.parametrize("auto_pad", ["NOTSET", *SAME])
def test_output_shape_on_an_open_size(auto_pad):
    weights = {"w": rand(16, 16, 3), "b": rand(16)}
    model = node_model("ConvTranspose", [1, 16, "w"], weights, strides=[2], output_shape=[10], auto_pad=auto_pad)
    check(model, *feeds(1, 1, 5))


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_weights_as_inputs(op_type, rank):
    inputs = f"float[2,16{',4' * rank}] x, float[16,4{',2' * rank}] w, float[16] b"
    check(model_of(f"({inputs}) => (y) {{ y = {op_type}<group=4>(x, w, b) }}"))


def test_four_spatial_axes_are_refused():
    with pytest.raises(pnnx_py.UnsupportedError, match="at most three axes"):
        pnnx_py.convert(node_model("Conv", [1, 2, 3, 3, 3, 3], {"w": rand(2, 2, 2, 2, 2, 2)}))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("t = Pad(x, p) y = Conv(t, w)", ["Convolution"]),
        ("t = Pad(x, p) y = AveragePool<kernel_shape=[3,4]>(t)", ["Pooling"]),
        ("t = Pad(x, p, lowest) y = MaxPool<kernel_shape=[3,3]>(t)", ["Pooling"]),
        ("r = Relu(x) t = Pad(r, p) y = MaxPool<kernel_shape=[3,3]>(t)", ["ReLU", "Pooling"]),
        ("t = Pad(x, p) y = MaxPool<kernel_shape=[3,3]>(t)", ["Padding", "Pooling"]),
        ('t = Pad<mode="edge">(x, p) y = Conv(t, w)', ["Padding", "Convolution"]),
    ],
)
def test_pad_folds_into_a_window_only_where_exact(body, expected):
    weights = {"p": [0, 0, 1, 0, 0, 0, 2, 1], "w": rand(16, 16, 3, 3), "lowest": -np.inf}
    assert layers(check(model_of(f"(float[1,16,6,6] x) => (y) {{ {body} }}", **weights))) == expected


def test_channels_last_pad_folds_through_the_transpose():
    text = "(float[1,6,6,16] x) => (y) { t = Pad(x, p) u = Transpose<perm=[0,3,1,2]>(t) y = Conv(u, w) }"
    assert "Padding" not in layers(check(model_of(text, p=[0, 0, 1, 0, 0, 2, 1, 0], w=rand(16, 16, 3, 3))))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("rank", range(1, 7))
def test_pad_any_axes(mode, rank):
    random = np.random.default_rng(rank)
    for _ in range(3):
        amounts = random.choice([-1, 0, 0, 1, 2], 2 * rank)
        check(node_model("Pad", [5, 16, 5, 5, 5, 5][:rank], {"pads": amounts}, mode=mode))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad_to_a_multiple_of_an_open_size(mode):
    text = f"""(float[1,16,h,w] x) => (y) {{
        size = Shape(x)
        over = Mod(size, block)
        short = Sub(block, over)
        after = Mod(short, block)
        amounts = Concat<axis=0>(before, after)
        y = Pad<mode="{mode}">(x, amounts)
    }}"""
    check(model_of(text, block=[1, 1, 4, 4], before=[0] * 4), *feeds(1, 2, 4, 5, 7))


def test_a_reflection_states_the_size_that_it_needs():
    conversion = pnnx_py.convert(node_model("Pad", [1, 16, "w"], {"pads": [0, 0, 3, 0, 0, 1]}, mode="reflect"))
    assert "w >= 4" in map(str, conversion.graph.sizes.assumptions)


def test_center_crop_pad_on_open_sizes():
    model = node_model("CenterCropPad", [1, 16, "h", "w"], {"size": [6, 5]}, axes=[2, 3])
    check(model, *feeds(1, 2, 2, 3, 4, 6, 9))


@pytest.mark.parametrize(("name", "value"), [("kernel_shape", [2]), ("auto_pad", "SAME")])
def test_an_invalid_attribute_is_named(name, value):
    with pytest.raises(pnnx_py.ShapeError, match=name):
        pnnx_py.convert(node_model("Conv", [1, 16, 7], {"w": rand(16, 16, 3)}, **{name: value}))


@pytest.mark.parametrize("rank", [1, 3])
def test_deformable_convolution_by_a_whole_step_is_a_shifted_convolution(rank):
    """onnxruntime deforms in two dimensions only."""
    x, w, offset = rand(1, 16, *[5] * rank), rand(16, 16, *[2] * rank), np.zeros((2**rank, rank, *[4] * rank))
    offset[:, 0] = -1
    deformed = node_model("DeformConv", x.shape, {"w": w, "offset": offset.reshape(1, -1, *[4] * rank)})
    shifted = node_model("Conv", x.shape, {"w": w}, pads=[1] + [0] * (2 * rank - 1))
    want = run_onnx(shifted.SerializeToString(), {"x": x})[0][:, :, :4]
    assert_computes(pnnx_py.convert(deformed), [x], [want])
