"""Layers that must stay in fp32 while the runtime stores other blobs in 16 bits."""

import numpy as np
import pytest
from support.checks import check, layers
from support.command import command
from support.models import model_of, rand, saved

BF16 = {"use_bf16_storage": True}


def test_an_integer_layer_can_follow_a_16_bit_layer():
    text = "(float[1,16,4,4] x, int64[1,16,4,4] n) => (y, z) { z = Conv(x, w) whole = Cast<to=7>(z) y = Add(whole, n) }"
    model = model_of(text, w=np.eye(16, dtype=np.float32)[::-1].reshape(16, 16, 1, 1))
    x = np.arange(-128, 128, dtype=np.float32).reshape(1, 16, 4, 4)
    conversion = check(model, {"x": x, "n": np.full(x.shape, 1001)}, ncnn_options=BF16)
    assert layers(conversion).count("Squeeze") == 1


def large_then_small():
    text = "(float[1,16] x) => (y) { [grow] a = Gemm(x, big) b = Relu(a) [shrink] y = Gemm(b, small) }"
    return model_of(text, big=1e5 * rand(16, 16), small=1e-5 * rand(16, 16, seed=1))


@pytest.mark.parametrize("fp16", [False, True])
def test_weights_beyond_fp16_survive_the_default_options(fp16):
    conversion = check(large_then_small(), fp16=fp16, ncnn_options={"use_fp16_storage": True})
    assert conversion.graph.notes == ["3 node(s) stay in fp32, starting at Gemm 'grow': their numbers are beyond fp16"]


def pinned(folder):
    lines = (folder / "model.ncnn.param").read_text().splitlines()
    return [line.split()[0] for line in lines if line.endswith("31=23")]


def test_a_huge_mask_is_followed_as_far_as_the_softmax(tmp_path):
    text = "(float[16,4] x, float[16,4] m) => (y) { a = Mul(m, low) b = Add(x, a) c = Softmax(b) y = Tanh(c) }"
    assert command("convert", saved(model_of(text, low=-3.4e38), tmp_path)).status == 0
    assert pinned(tmp_path)[-1] == "Softmax"


@pytest.fixture
def overflowing(tmp_path):
    text = """(float[1,16,4,4] x) => (y) {
        a = Conv(x, w) b = Abs(a) [square] c = Mul(b, b) d = Conv(c, v) e = Abs(d) f = Sqrt(e) y = Conv(f, u) }"""
    np.save(tmp_path / "x.npy", rand(1, 16, 4, 4))
    return saved(model_of(text, w=300 * rand(16, 16, 1, 1), v=rand(16, 16, 1, 1), u=rand(8, 16, 1, 1) / 16), tmp_path)


def test_an_overflowing_layer_is_named_and_then_pinned(overflowing, tmp_path):
    assert "overflow in fp16, first UnaryOp 'square_" in command("convert", overflowing, "--fp16", "--verify").text
    status, text = command("convert", overflowing, "--fp16", "--verify", "--sample", tmp_path / "x.npy")
    assert status == 0 and "warning" not in text and "(from Mul 'square')" in text, text
    assert pinned(tmp_path).count("Convolution") == 1


def test_pinning_stops_a_real_overflow_on_vulkan(overflowing, tmp_path):
    on_gpu = ["verify", overflowing, "--vulkan", "--precision", "fp16"]
    command("convert", overflowing, "--fp16")
    status, text = command(*on_gpu)
    if "no Vulkan device" in text:
        pytest.skip("there is no Vulkan device; Debian's mesa-vulkan-drivers has one in software")
    assert status == 3 and "first diverging layer: UnaryOp 'square_" in text, text
    command("convert", overflowing, "--fp16", "--sample", tmp_path / "x.npy")
    assert command(*on_gpu).status == 0
