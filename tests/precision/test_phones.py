"""Each hazard of fp16, on ARM with the options of an app that sets none."""

import numpy as np
import pytest
from support.checks import layers
from support.command import command
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py._ir.precision import Precision
from pnnx_py._verify.compare import relative_error
from pnnx_py._verify.runtimes import run_onnx

ROWS = np.array([1])
WIDE = 512


def identity_grid():
    columns, rows = np.meshgrid(np.linspace(-1, 1, WIDE), [-1, 1])
    return np.stack([columns, rows], -1)[None].astype(np.float32)


HAZARDS = {
    "an epsilon that rounds to 0": ("(float[16,8] x) => (y) { t = Relu(x) a = Add(t, e) y = Log(a) }", {"e": 1e-10}),
    "a floor that rounds to 0": ("(float[16,8] x) => (y) { t = Clip(x, e) y = Log(t) }", {"e": 1e-12}),
    "an inverse that overflows": (
        "(float[64,2] x) => (y) { t = Relu(x) s = ReduceSum(t, a) d = Add(s, e) r = Reciprocal(d) y = Mul(t, r) }",
        {"a": ROWS, "e": 1e-7},
    ),
    "the norm of zeros": ("(float[16,2,16] x) => (y) { t = Relu(x) y = LpNormalization<axis=1>(t) }", {}),
    "a sum that is scaled late": (
        "(float[16,512] x) => (y) { t = Mul(x, k) q = Mul(t, t) s = ReduceSum(q, a) y = Div(s, n) }",
        {"k": 15.0, "a": ROWS, "n": 512.0},
    ),
    "squares before a root": (
        """(float[16,16] x) => (y) {
            h = MatMul(x, w) a = Mul(h, h) g = MatMul(x, v) b = Mul(g, g) s = Add(a, b) y = Sqrt(s) }""",
        {"w": 100 * rand(16, 16), "v": 100 * rand(16, 16, seed=1)},
    ),
    "the logarithm of a softmax": ("(float[16,16] x) => (y) { t = Mul(x, k) p = Softmax(t) y = Log(p) }", {"k": 8.0}),
    "a tiny scale that is undone": (
        "(float[16,16] x) => (y) { a = Mul(x, tiny) b = Abs(a) c = MatMul(b, w) y = Tanh(c) }",
        {"tiny": 1e-9, "w": 1e8 * rand(16, 16)},
    ),
    **{
        f"the mel spectrum of {kind} sound": (
            """(float[8,64] x) => (y) {
                h = MatMul(x, w) p = Mul(h, h) m = MatMul(p, filters) c = Max(m, e) y = Log(c) }""",
            {"w": gain * rand(64, 32), "filters": abs(rand(32, 8)) / 100, "e": 1e-10},
        )
        for kind, gain in {"loud": 300, "quiet": 1e-4}.items()
    },
    "a long sum by weights of one sign": (
        "(float[8,8000] x) => (y) { t = Abs(x) y = MatMul(t, w) }",
        {"w": np.full((8000, 8), 1 / 8000)},
    ),
    "a Gram matrix": (
        "(float[1,8,70000] x) => (y) { t = Abs(x) u = Transpose<perm=[0,2,1]>(t) g = MatMul(t, u) y = Div(g, n) }",
        {"n": 70000.0},
    ),
    "a long softmax": ("(float[8,8000] x) => (y) { y = Softmax(x) }", {}),
    "a wide average": ("(float[1,8,80,80] x) => (y) { t = Abs(x) y = AveragePool<kernel_shape=[80,72]>(t) }", {}),
    "attention over many keys": (
        "(float[1,2,4,16] q, float[1,2,4096,16] k) => (y) { v = Abs(k) y = Attention(q, k, v) }",
        {},
    ),
    "a sampling grid": (
        f"""(float[1,4,2,{WIDE}] x, float[1,2,{WIDE},2] flow) => (y) {{
            d = Mul(flow, k) g = Add(d, base) y = GridSample<align_corners=1>(x, g) }}""",
        {"k": 0.004, "base": identity_grid()},
    ),
    "a phase that piles up": (
        "(float[4,2000] x) => (y) { t = Abs(x) s = CumSum(t, a) p = Mul(s, k) y = Cos(p) }",
        {"a": np.array(1), "k": 0.7},
    ),
    "Winograd's transform": (
        "(float[1,16,24,24] x) => (y) { a = Mul(x, k) b = Abs(a) y = Conv<pads=[1,1,1,1]>(b, w) }",
        {"k": 2000.0, "w": rand(16, 16, 3, 3) / 1000},
    ),
}


@pytest.mark.parametrize("hazard", HAZARDS)
def test_what_the_graph_shows_is_safe_by_default(arm, hazard):
    text, constants = HAZARDS[hazard]
    arm.check(model_of(text, 23, **constants))


PADDED = """(float[1,4,8,16] q, int64[1,1,1,8] kept) => (y) {
    f = Cast<to=1>(kept) seen = Mul(f, causal) hidden = Sub(one, seen) mask = Mul(hidden, low)
    k = Transpose<perm=[0,1,3,2]>(q) s = MatMul(q, k) z = Mul(s, scale) w = Add(z, mask) p = Softmax(w)
    y = MatMul(p, q) }"""


@pytest.mark.parametrize("low", [-3.4e38, -1e9, -1e4])
def test_a_prompt_that_is_padded_on_the_left_keeps_attention_in_fp16(arm, low):
    model = model_of(PADDED, causal=np.tri(8, dtype=np.float32), one=1.0, low=low, scale=0.25)
    conversion = arm.check(model, {"q": rand(1, 4, 8, 16), "kept": (np.arange(8) > 2).reshape(1, 1, 1, 8) * 1})
    assert [layer.precision for layer in conversion.graph if layer.type == "ncnn.SDPA"] == [Precision.ANY]


def error_on(arm, model, x, **options):
    (want,) = run_onnx(model.SerializeToString(), {"x": x})
    (got,) = arm.run(pnnx_py.convert(model, **options), [x], [want.shape])
    return relative_error(got, want)


def test_an_offset_is_taken_away_before_it_costs_digits(arm):
    model = model_of("(float[1,16,8,8] x) => (y) { t = Sub(x, c) y = Conv(t, w) }", c=37.0, w=rand(16, 16, 1, 1))
    assert error_on(arm, model, 37 + rand(1, 16, 8, 8)) < 0.005


def test_integer_division_by_large_numbers_is_exact(arm):
    random = np.random.default_rng(0)
    b = random.integers(10**5, 10**6, (16, 15))
    a = b * random.integers(1, 16, b.shape) - random.integers(0, 2, b.shape)
    conversion = pnnx_py.convert(
        model_of("(int64[16,15] a, int64[16,15] b) => (y) { c = Max(b, one) y = Div(a, c) }", one=np.array(1))
    )
    np.testing.assert_array_equal(arm.run(conversion, [a, b], [a.shape])[0], a // b)


def test_large_numbers_are_rounded_exactly(arm):
    x = np.array([4194305, -8388607, 2.5], np.float32)
    conversion = pnnx_py.convert(model_of("(float[3] x) => (y) { y = Round(x) }"))
    np.testing.assert_array_equal(arm.run(conversion, [x], [x.shape])[0], np.rint(x))


@pytest.fixture
def two_convolutions():
    text = "(float[1,16,24,24] x) => (y) { a = Conv(x, w) b = Relu(a) [wide] y = Conv<pads=[1,1,1,1]>(b, v) }"
    return model_of(text, w=rand(16, 16, 1, 1), v=rand(16, 16, 3, 3) / 100)


def test_samples_protect_winograd_and_nothing_more(arm, two_convolutions):
    x = 500 * rand(1, 16, 24, 24)
    assert error_on(arm, two_convolutions, x) > 1
    assert error_on(arm, two_convolutions, x, samples=[{"x": x}]) < 0.05
    conversion = pnnx_py.convert(two_convolutions, samples=[{"x": x}])
    assert {layer.precision for layer in conversion.graph} == {Precision.ANY, Precision.NO_WINOGRAD}


def test_precision_fp32_is_exact_whatever_the_options(arm, two_convolutions):
    assert error_on(arm, two_convolutions, 1e6 * rand(1, 16, 24, 24), precision="fp32") < 5e-4
    assert "Squeeze" not in layers(pnnx_py.convert(two_convolutions, precision="fp32"))


def test_precision_fp32_leaves_the_size_of_the_weights_to_fp16(two_convolutions, tmp_path):
    sizes = [
        pnnx_py.convert(two_convolutions, precision="fp32", fp16=half).save(tmp_path)[1].stat().st_size
        for half in (False, True)
    ]
    assert sizes[1] < 0.55 * sizes[0]


def test_the_summary_says_whether_activations_were_checked(two_convolutions, tmp_path):
    path = saved(two_convolutions, tmp_path)
    np.save(tmp_path / "x.npy", rand(1, 16, 24, 24))
    runs = [(), ("--sample", tmp_path / "x.npy"), ("--precision", "fp32")]
    assert ["not checked for fp16" in command("convert", path, *flags).text for flags in runs] == [True, False, False]


def test_an_ordinary_block_pays_nothing():
    text = """(float[1,16,8,8] x) => (y) {
        a = Conv<pads=[1,1,1,1]>(x, w) s = Sigmoid(a) b = Mul(a, s) m = GlobalAveragePool(b) g = Sigmoid(m)
        c = Mul(b, g) scaled = Mul(c, tiny) y = Add(x, scaled) }"""
    conversion = pnnx_py.convert(model_of(text, w=rand(16, 16, 3, 3), tiny=1e-6))
    assert {layer.precision for layer in conversion.graph} == {Precision.ANY}
