"""Activations and norms, as exporters spell them out, become single layers."""

import numpy as np
import pytest
from support.checks import check, layers
from support.models import model_of, rand, random_feeds

NUMBERS = {"zero": 0.0, "half": 0.5, "one": 1.0, "two": 2.0, "three": 3.0, "six": 6.0, "eps": 1e-3}
NUMBERS |= {"root2": 1.4142135, "cubic": 0.044715, "slope": 0.7978846, "sixth": 1 / 6}
MOVES = {"Reshape", "Permute"}


def spelled(body, shape="2,5,32", **weights):
    used = {name: value for name, value in NUMBERS.items() if name in body}
    return model_of(f"(float[{shape}] x) => (y) {{ {body} }}", opset=17, **used, **weights)


def computing(conversion):
    return [layer for layer in layers(conversion) if layer not in MOVES]


ACTIVATIONS = {
    "pytorch gelu": ("GELU", "a = Div(x, root2) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)"),
    "keras gelu": ("GELU", "n = Neg(x) a = Div(n, root2) b = Erf(a) c = Sub(one, b) d = Mul(half, x) y = Mul(d, c)"),
    "gpt2 gelu": (
        "GELU",
        "p = Pow(x, three) q = Mul(p, cubic) r = Add(x, q) s = Mul(r, slope) t = Tanh(s) u = Add(t, one) "
        "h = Mul(x, half) y = Mul(h, u)",
    ),
    "bloom gelu": (
        "GELU",
        "p = Mul(cubic, x) q = Mul(p, x) r = Add(one, q) s = Mul(slope, x) m = Mul(s, r) t = Tanh(m) u = Add(t, one) "
        "h = Mul(x, half) y = Mul(h, u)",
    ),
    "silu": ("Swish", "s = Sigmoid(x) y = Mul(s, x)"),
    "mish": ("Mish", "s = Softplus(x) t = Tanh(s) y = Mul(x, t)"),
    "paddle hardswish": ("HardSwish", "a = Add(x, three) c = Clip(a, zero, six) m = Mul(x, c) y = Div(m, six)"),
    "pytorch hardswish": ("HardSwish", "a = Add(x, three) c = Clip(a, zero, six) m = Div(c, six) y = Mul(x, m)"),
    "keras hardsigmoid": ("HardSigmoid", "a = Add(x, three) r = Relu(a) c = Min(r, six) y = Mul(c, sixth)"),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_is_one_layer(name):
    layer, body = ACTIVATIONS[name]
    assert layers(check(spelled(body), {"x": 3 * rand(2, 5, 32)})) == [layer]


def test_quick_gelu_leaves_its_factors_to_the_linear_layers():
    body = "h = MatMul(x, w) a = Mul(h, c) s = Sigmoid(a) g = Mul(h, s) y = MatMul(g, w)"
    assert computing(check(spelled(body, "1,5,32", w=rand(32, 32), c=1.702))) == ["Gemm", "Swish", "Gemm"]


def pytorch_norm(axes):
    return (
        f"m = ReduceMean<axes={axes}>(x) d = Sub(x, m) p = Pow(d, two) v = ReduceMean<axes={axes}>(p) "
        "e = Add(v, eps) s = Sqrt(e) n = Div(d, s) g = Mul(n, gamma) y = Add(g, beta)"
    )


def keras_norm(axes, x="x", y="y"):
    return (
        f"m = ReduceMean<axes={axes}>({x}) d = Sub({x}, m) p = Mul(d, d) v = ReduceMean<axes={axes}>(p) "
        "e = Add(v, eps) s = Sqrt(e) r = Reciprocal(s) i = Mul(r, gamma) "
        f"a = Mul({x}, i) b = Mul(m, i) c = Sub(beta, b) {y} = Add(a, c)"
    )


@pytest.mark.parametrize("spelling", [pytorch_norm, keras_norm])
@pytest.mark.parametrize(
    ("shape", "axes", "weights", "layer"),
    [
        ("2,h,32", [-1], [32], "LayerNorm"),
        ("2,32,h,6", [1], [32, 1, 1], "LayerNorm"),
        ("1,32,h,6", [2, 3], [32, 1, 1], "GroupNorm"),
        ("1,h,6,32", [1, 2], [32], "GroupNorm"),
        ("1,32,h", [2], [32, 1], "GroupNorm"),
    ],
)
def test_norm_is_one_layer(spelling, shape, axes, weights, layer):
    model = spelled(spelling(axes), shape, gamma=rand(*weights), beta=rand(*weights, seed=1))
    assert computing(check(model, random_feeds(model, h=5), random_feeds(model, h=16))) == [layer]


def test_keras_group_norm_is_one_layer():
    body = f"t = Reshape(x, apart) {keras_norm([1, 2, 4], 't', 'u')} y = Reshape(u, whole)"
    shapes = {"apart": [1, 5, 6, 4, 8], "whole": [1, 5, 6, 32]}
    model = spelled(body, "1,5,6,32", gamma=rand(4, 8), beta=rand(4, 8, seed=1), **shapes)
    assert layers(check(model)) == ["Permute", "GroupNorm", "Permute"]


@pytest.mark.parametrize("batch", [1, 2])
def test_pytorch_group_norm_needs_no_reshapes(batch):
    body = (
        "t = Reshape(x, groups) n = InstanceNormalization(t, units, nothing) s = Shape(x) u = Reshape(n, s) "
        "g = Mul(u, gamma) y = Add(g, beta)"
    )
    weights = {"units": np.ones(4), "nothing": np.zeros(4), "gamma": rand(32, 1, 1), "beta": rand(32, 1, 1, seed=1)}
    conversion = check(spelled(body, f"{batch},32,5,6", groups=[0, 4, -1], **weights))
    assert batch > 1 or layers(conversion) == ["GroupNorm"]


@pytest.mark.parametrize(
    "scaling", ["r = Reciprocal(s) n = Mul(x, r)", "r = Div(one, s) n = Mul(r, x)", "n = Div(x, s)"]
)
def test_rms_norm_is_one_layer(scaling):
    body = f"p = Pow(x, two) v = ReduceMean<axes=[-1]>(p) e = Add(v, eps) s = Sqrt(e) {scaling} y = Mul(gamma, n)"
    model = spelled(body, "2,t,32", gamma=rand(32))
    assert computing(check(model, random_feeds(model, t=5), random_feeds(model, t=16))) == ["RMSNorm"]


def test_norm_whose_mean_is_read_elsewhere_stays_right():
    body = pytorch_norm([-1]).replace("y =", "z =") + " y = Add(z, m)"
    check(spelled(body, gamma=rand(32), beta=rand(32, seed=1)))


@pytest.mark.parametrize("axis", [1, 2, 3])
def test_l2_norm_keeps_zeros_and_tiny_vectors_right(axis):
    model = spelled(f"n = ReduceL2<axes=[{axis}]>(x) c = Clip(n, least) y = Div(x, c)", "1,32,h,6", least=1e-12)
    x = rand(1, 32, 5, 6)
    conversion = check(model, *[{"x": x * np.float32(size)} for size in (1, 1e-13, 0)])
    assert axis == 2 or computing(conversion) == ["Normalize"]


def test_tokens_are_pooled_without_turning_them():
    body = (
        "n = LayerNormalization(x, gamma) t = Transpose<perm=[0,2,1]>(n) u = Unsqueeze(t, axes) "
        "p = AveragePool<kernel_shape=[1,2], strides=[1,2]>(u) y = Transpose<perm=[0,2,3,1]>(p)"
    )
    assert "Permute" not in layers(check(spelled(body, "1,13,32", gamma=rand(32), axes=[2])))
