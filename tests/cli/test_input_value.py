"""Making an input a constant."""

import numpy as np
import pytest
from support.checks import assert_computes, layers
from support.command import command
from support.models import model_of, rand, saved

import pnnx_py

SWITCH = """(float[1,16,4,4] x, bool flag, int64[k] target) => (y) {
    y = If(flag) <then_branch = a () => (big) { big = Resize(x, "", "", target) },
        else_branch = b () => (flat) { flat = Flatten(x) }> }"""


def test_it_settles_a_branch_and_a_target_size(tmp_path):
    path = saved(model_of(SWITCH), tmp_path)
    status, text = command("convert", path, "--input-value=flag=True", "--input-value=target=1,16,8,12", "--verify")
    assert status == 0 and "[16, 8, 12]" in text and "in1" not in text and "assumes" not in text, text
    assert command("verify", path).status == 0


def test_one_number_fills_an_input_whose_size_is_open():
    model = model_of("(float[16,n] x, int64[1,n] kinds) => (y) { k = Cast<to=1>(kinds) y = Mul(x, k) }")
    conversion = pnnx_py.convert(model, input_shapes={"x": [16, "n"]}, input_values={"kinds": 3})
    assert_computes(conversion, [rand(16, 5)], [rand(16, 5) * 3])
    assert pnnx_py.verify(model, conversion)


def test_an_array_folds_into_a_weight():
    model = model_of("(float[1,16] x, float[16,8] w) => (y) { y = MatMul(x, w) }")
    conversion = pnnx_py.convert(model, input_values={"w": rand(16, 8)})
    assert_computes(conversion, [rand(1, 16)], [rand(1, 16) @ rand(16, 8)])
    assert "MemoryData" not in layers(conversion)


def test_a_part_may_leave_the_input_out():
    model = model_of("(float[16] x, float gain) => (y) { t = Abs(x) y = Mul(t, gain) }")
    assert layers(pnnx_py.convert(model, end_at="t", input_values={"gain": 2})) == ["UnaryOp"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"flags": 1}, "did you mean 'flag'"),
        ({"flag": 2}, "holds bool"),
        ({"target": [1, 16, 2.5, 2]}, "holds int64"),
        ({"x": [1, 2]}, "do not fill"),
        ({"x": np.nan}, "finite"),
        ({"x": "one"}, "numbers"),
        ({"flag": 1, "in1": 1}, "two values"),
        ({"x": 0, "flag": 0, "target": 1}, "nothing is left"),
    ],
)
def test_values_that_do_not_fit(values, message):
    with pytest.raises(pnnx_py.OptionError, match=message):
        pnnx_py.convert(model_of(SWITCH), input_values=values)


@pytest.mark.parametrize("text", ["1", "flag=", "flag=yes"])
def test_flags_that_do_not_parse(tmp_path, text):
    assert command("convert", saved(model_of(SWITCH), tmp_path), "--input-value", text).status == 2
