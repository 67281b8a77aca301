"""ncnn's arithmetic is guarded where it would go wrong, and nowhere else."""

import numpy as np
import pytest
from support.checks import check, check_exactly, layers
from support.models import model_of, rand

import pnnx_py

SPECIAL = np.array([0, 1, -2.5, np.inf, -np.inf, np.nan], np.float32) * np.ones((16, 1), np.float32)


def behind_a_linear_layer(body, **constants):
    text = f"(float[16,16] x, bool[16] m) => (y) {{ h = MatMul(x, w)\n {body} }}"
    found = layers(check(model_of(text, w=rand(16, 16) / 4, **constants)))
    return [layer for layer in found[1:] if layer != "Squeeze"]  # which only widens a blob


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Pow(h, two)", ["UnaryOp"]),
        ("y = Exp(h)", ["UnaryOp"]),
        ("y = Softmax(h)", ["Softmax"]),
        ("y = Greater(h, two)", ["Threshold"]),
        ("a = Abs(h)\n b = Add(a, two)\n c = Sqrt(b)\n y = Log(c)", ["UnaryOp", "BinaryOp", "UnaryOp", "UnaryOp"]),
        ("a = Abs(h)\n b = Add(a, two)\n c = Sqrt(b)\n y = Div(h, c)", ["UnaryOp", "BinaryOp", "UnaryOp", "BinaryOp"]),
    ],
)
def test_ordinary_arithmetic_needs_no_guard(body, expected):
    assert behind_a_linear_layer(body, two=2.0) == expected


@pytest.mark.parametrize("fill", [-np.inf, np.finfo(np.float32).min, 0.0])
def test_masking_scores_needs_no_gather(fill):
    assert "GridSample" not in behind_a_linear_layer("y = Where(m, fill, h)", fill=fill)


@pytest.mark.parametrize(
    "body",
    [
        "bad = IsNaN(x)\n y = Where(bad, zero, x)",
        "good = Equal(x, x)\n y = Where(good, x, zero)",
        "positive = Greater(x, zero)\n l = Log(x)\n y = Where(positive, l, zero)",
        "t = Transpose(x)\n u = Unsqueeze(t, last)\n y = Div(u, x)",
        "t = Transpose(x)\n u = Unsqueeze(t, last)\n y = LessOrEqual(u, x)",
        "b = Cast<to=9>(x)\n y = Not(b)",
    ],
)
def test_nan_and_infinities(body):
    check(model_of(f"(float[16,6] x) => (y) {{ {body} }}", zero=0.0, last=[-1]), {"x": SPECIAL})


def test_rows_that_are_wholly_masked_can_be_cleared():
    model = model_of(
        """(float[16,16] x, bool[16,1] m) => (y) {
            h = MatMul(x, w)
            masked = Where(m, h, fill)
            p = Softmax(masked)
            y = Where(m, p, zero) }""",
        w=rand(16, 16),
        fill=-np.inf,
        zero=0.0,
    )
    check(model)


@pytest.mark.parametrize("step", ["Floor(q)", "Ceil(q)", "Round(q)", "Cast<to=7>(q)", "Equal(q, three)"])
@pytest.mark.parametrize("divisor", ["b", "fixed"])
def test_whole_quotients_are_not_rounded_the_wrong_way(step, divisor):
    b = np.arange(1, 129, dtype=np.float32).reshape(16, 8)
    text = f"(float[4,16,8] a, float[16,8] b) => (y) {{ q = Div(a, {divisor})\n y = {step} }}"
    check(model_of(text, fixed=b, three=3.0), {"a": np.float32([1, 3, -7, 2.5]).reshape(4, 1, 1) * b, "b": b})


def test_the_mean_of_integers_is_exact():
    check(model_of("(int64[16,41] x) => (y) { y = ReduceMean(x, axes) }", axes=[1]), {"x": np.ones((16, 41), np.int64)})


def test_an_integer_constant_that_floats_cannot_hold_is_refused():
    with pytest.raises(pnnx_py.UnsupportedError, match="within 2\\^24"):
        pnnx_py.convert(model_of("(int64[16] x) => (y) { y = Mul(x, prime) }", prime=2654435761))


@pytest.mark.parametrize("op_type", ["Abs", "Neg"])
def test_the_least_int8_wraps_around(op_type):
    model = model_of(f"(int8[16,16] x) => (y) {{ y = {op_type}(x) }}")
    check_exactly(model, {"x": np.arange(-128, 128, dtype=np.int8).reshape(16, 16)})
