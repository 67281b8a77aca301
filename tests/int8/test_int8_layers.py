"""The int8 layers compute what the model does, to within rounding, on every runtime."""

import functools

import numpy as np
import pytest
from support.checks import layers
from support.int8 import cnn, encoder, error_of, images, in_int8, sentences, weight
from support.models import model_of, rand
from support.runtimes import NAMES, runtime_named

import pnnx_py


@functools.cache
def calibrated_cnn():
    return pnnx_py.convert(cnn(), int8=True, samples=images(8), force_int8="*")


def forced(model, samples):
    return pnnx_py.convert(model, int8=True, samples=samples, force_int8="*")


@pytest.mark.parametrize("runtime", NAMES)
def test_convolutions(runtime):
    assert 0.002 < error_of(calibrated_cnn(), cnn(), images(1, start=50), runtime) < 0.03


@pytest.mark.parametrize("runtime", NAMES)
@pytest.mark.parametrize("samples", [None, sentences(2)], ids=["alone", "calibrated"])
def test_products_and_tables(runtime, samples):
    conversion = pnnx_py.convert(encoder(), int8=True, samples=samples, ncnn_version=runtime_named(runtime).release)
    assert in_int8(conversion) == ["rows", "up", "y"]
    assert 0.002 < error_of(conversion, encoder(), sentences(1, start=50), runtime) < 0.025


def test_each_row_of_a_table_keeps_its_own_digits():
    assert error_of(pnnx_py.convert(encoder(), int8=True), encoder(), [{"ids": np.arange(16)}]) < 0.025


def test_a_chain_has_no_floats_in_it():
    kinds = [kind for kind in layers(calibrated_cnn()) if kind != "Padding"]
    assert kinds[kinds.index("Quantize") :][:4] == ["Quantize", "Convolution", "Convolution", "Convolution"]


def test_the_file_is_a_quarter(tmp_path):
    small, plain = (c.save(tmp_path)[1].stat().st_size for c in (calibrated_cnn(), pnnx_py.convert(cnn())))
    assert small < 0.27 * plain


@pytest.mark.parametrize("runtime", ["host", "arm", "vulkan"])
@pytest.mark.parametrize(
    ("between", "second", "shape"),
    [
        ("Clip(a, zero, two)", "Conv<pads=[1,1,1,1], group=24>", (24, 1, 3, 3)),
        ("HardSwish(a)", "Conv<pads=[0,2,1,0], dilations=[2,1], group=3>", (18, 8, 3, 2)),
        ("LeakyRelu(a)", 'Conv<auto_pad="SAME_LOWER", strides=[2,2]>', (5, 24, 3, 3)),
        ("Pad(a, pads, two)", "Conv", (16, 24, 3, 3)),
    ],
)
def test_kinds_of_convolution(runtime, between, second, shape):
    text = f"(float[1,16,h,9] x) => (y) {{ a = Conv(x, w) b = {between} c = {second}(b, v) y = Relu(c) }}"
    constants = {"zero": 0.0, "two": 2.0, "pads": [0, 0, 1, 1] * 2}
    model, size = model_of(text, w=weight(24, 16, 1, 1), v=weight(*shape), **constants), (1, 16, 8, 9)
    conversion = forced(model, images(4, shape=size))
    assert len(in_int8(conversion)) == 2
    assert error_of(conversion, model, images(1, 50, (1, 16, 7, 9)), runtime) < 0.03


def test_channels_of_very_different_sizes():
    sizes = np.logspace(-1, 2, 64, dtype=np.float32)[:, None, None]
    model = model_of("(float[1,64,8,8] x) => (y) { y = Conv(x, w) }", w=weight(64, 64, 1, 1) / sizes)
    feeds = [{"x": feed["x"] * sizes} for feed in images(9, shape=(1, 64, 8, 8))]
    assert error_of(forced(model, feeds[1:]), model, feeds[:1]) < 0.02


def test_large_sums_do_not_wrap_with_winograd():
    model = model_of("(float[1,64,8,8] x) => (y) { y = Conv<pads=[1,1,1,1]>(x, w) }", w=np.ones((16, 64, 3, 3)))
    feeds = [{"x": 1 + rand(1, 64, 8, 8, seed=n) / 50} for n in range(4)]
    verdict = pnnx_py.verify(model, forced(model, feeds), samples=feeds, defaults=True)
    assert max(row.relative for row in verdict.rows) < 0.01


def test_what_overflows_fp16_is_still_protected(arm):
    model, feeds = cnn(wb=weight(128, 64, 3, 3) * 1e5, wy=weight(64, 64, 3, 3) / 1e5), images(4)
    assert error_of(forced(model, feeds), model, feeds[:1], "arm") < 0.03
