"""ncnn for ARM, with the options of an app that sets none."""

import numpy as np
import pytest
from support.models import model_of, rand


def test_it_computes_in_fp16(arm):
    x = rand(1, 16, 4, 4)
    conversion = arm.check(model_of("(float[1,16,4,4] x) => (y) { y = Abs(x) }"), {"x": x})
    np.testing.assert_array_equal(arm.run(conversion, [x], [x.shape])[0], np.abs(x).astype(np.float16))
    assert arm.runner.machine == "aarch64"


def halving(width, padding="pads=[1,1,1,1]"):
    conv = f"Conv<group=16, strides=[2,2], {padding}>"
    text = f"(float[1,16,7,{width}] x) => (y) {{ t = {conv}(x, w)  y = Relu(t) }}"
    return model_of(text, w=rand(16, 1, 3, 3))


@pytest.mark.parametrize("target", [None, "x86"])
@pytest.mark.parametrize("width", [4, 14, 28])
def test_a_depthwise_kernel_of_stride_two_is_right_in_its_last_columns(arm, width, target):
    arm.check(halving(width), target=target)


@pytest.mark.parametrize("padding", ["pads=[1,1,1,1]", 'auto_pad="SAME_UPPER"'])
def test_it_is_at_any_width(arm, padding):
    arm.check(halving("w", padding), *({"x": rand(1, 16, 7, width)} for width in range(9, 17)))


def test_it_is_when_its_weights_are_an_input(arm):
    text = "(float[1,16,7,14] x, float[16,1,3,3] w) => (y) { y = Conv<group=16, strides=[2,2]>(x, w) }"
    arm.check(model_of(text))


def test_it_is_when_its_channels_were_widened(arm):
    text = """(float[1,8,7,13] x) => (y) {
        a = Conv(x, u)  b = Conv<group=58, strides=[2,2]>(a, v)  y = Conv(b, w) }"""
    arm.check(model_of(text, u=rand(58, 8, 1, 1), v=rand(58, 1, 3, 3), w=rand(8, 58, 1, 1)))
