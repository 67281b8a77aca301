"""Models that a rule almost fits, or fits in a way that it was not written for."""

import numpy as np
import pytest
from support.checks import check, layers
from support.models import model_of, rand, random_feeds

import pnnx_py


@pytest.mark.parametrize(
    "body",
    [
        "t = Max(x, zero)\n y = Min(t, six)",
        "s = Mul(x, x)\n m = ReduceMean(s, last)\n v = Add(m, six)\n r = Sqrt(v)\n i = Div(one, r)\n y = Mul(x, i)",
        "n = Neg(x)\n e = Exp(n)\n d = Add(e, one)\n y = Div(x, d)",
        "y = Mul(x, one)",
    ],
)
def test_a_number_that_adds_axes(body):
    constants = {"zero": np.zeros((1, 1, 1)), "one": np.ones((1, 1, 1)), "six": 6.0, "last": [-1]}
    check(model_of(f"(float[3,16] x) => (y) {{ {body} }}", **constants))


@pytest.mark.parametrize("terms", [("a", "b", "m"), ("a", "m", "b"), ("m", "a", "scaled")])
def test_scores_that_are_the_sum_of_two_products(terms):
    text = """(float[2,4,4] q, float[2,4,4] k, float[2,4,4] r, float[4,4] m) => (y) {{
        a = MatMul(q, k)\n b = MatMul(q, r)\n scaled = Mul(b, half)
        t = Add({}, {})\n s = Add(t, {})\n p = Softmax(s)\n y = MatMul(p, k) }}"""
    check(model_of(text.format(*terms), half=0.5))


@pytest.mark.parametrize("body", ["y = Div(two, d)", "y = Div(x, d)", "y = Reciprocal(d)", "y = Pow(d, root)"])
def test_a_divisor_that_overflows(body):
    text = f"(float[16,5] x) => (y) {{ e = Exp(x)\n d = Add(e, two)\n {body} }}"
    check(model_of(text, two=2.0, root=-0.5), {"x": 100 * rand(16, 5)})


def test_a_sigmoid_that_is_spelled_out():
    text = "(float[16,5] x) => (y) { n = Neg(x)\n e = Exp(n)\n d = Add(one, e)\n y = Div(one, d) }"
    assert layers(check(model_of(text, one=1.0), {"x": 100 * rand(16, 5)})) == ["Sigmoid"]


@pytest.mark.parametrize("body", ["t = Mul(p, l)", "d = Add(p, p)\n k = Log(d)\n t = Sub(l, k)"])
def test_where_hides_a_nan_that_infinities_made(body):
    text = f"""(float[16,16] x) => (y) {{ h = MatMul(x, w)\n p = Relu(h)\n l = Log(p)\n {body}
        positive = Greater(p, zero)\n y = Where(positive, t, zero) }}"""
    check(model_of(text, w=rand(16, 16), zero=0.0))


@pytest.mark.parametrize("shape", ["2,t,3,h,w", "n,t,3,h,w", "n,3,t,h,w"])
def test_five_axes_of_which_most_are_open(shape):
    model = model_of(f"(float[{shape}] x) => (y) {{ y = Transpose<perm=[4,2,0,3,1]>(x) }}")
    sizes = [int(size) if size.isdigit() else size for size in shape.split(",")]
    check(model, random_feeds(model, n=2, t=4, h=5, w=6), input_shapes={"x": sizes})


@pytest.mark.parametrize("updates", ["3,1", "1,2", "2"])
def test_updates_that_do_not_fit_their_indices(updates):
    text = f"(float[3,4] x, float[{updates}] u) => (y) {{ y = ScatterElements<axis=1>(x, i, u) }}"
    with pytest.raises(pnnx_py.ShapeError, match="the model is invalid at ScatterElements"):
        pnnx_py.convert(model_of(text, i=[[1, 2]] * 3))


def test_five_open_axes_are_refused():
    model = model_of("(float[n,t,c,h,w] x) => (y) { y = Transpose<perm=[4,2,0,3,1]>(x) }")
    with pytest.raises(pnnx_py.UnsupportedError, match="open sizes share a Mat's axis"):
        pnnx_py.convert(model, input_shapes={"x": list("ntchw")})


@pytest.mark.parametrize("sides", ["x, fill", "fill, x"])
def test_a_number_in_where_is_not_stored_at_full_size(sides, tmp_path):
    model = model_of(f"(float[16,64,64] x, bool[16,64,64] m) => (y) {{ y = Where(m, {sides}) }}", fill=0.5)
    _, weights, *_ = check(model).save(tmp_path)
    assert weights.stat().st_size < 16 * 64 * 64


def test_open_sizes_whose_product_is_fixed():
    text = """(float[1,4,h,w] x) => (y) { p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
        f = Flatten(p)\n y = MatMul(f, v) }"""
    model = model_of(text, v=rand(4 * 12, 5))
    check(model, random_feeds(model, h=6, w=8), random_feeds(model, h=5, w=12))


@pytest.mark.parametrize("reduction", ["ReduceMax", "ReduceMin"])
def test_the_extreme_of_nothing(reduction):
    text = f"(float[16,5] x) => (y) {{ e = Slice(x, zero, zero, one)\n m = {reduction}(e, one)\n y = Add(x, m) }}"
    check(model_of(text, zero=[0], one=[1]))


def test_frequencies_keep_their_digits_under_default_options():
    model = model_of("(float[16,1] x) => (y) { angles = MatMul(x, w)\n y = Sin(angles) }", w=rand(1, 32))
    check(model, {"x": 100 * rand(16, 1)}, ncnn_options={"use_fp16_storage": True})
