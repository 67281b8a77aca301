"""Linear layers absorb transposes, and compute only what is read."""

import numpy as np
import pytest
from support.checks import check, layers
from support.models import model_of, rand, random_feeds

TO_LAST, TO_FIRST = "Transpose<perm=[0,2,3,1]>", "Transpose<perm=[0,3,1,2]>"


def shapes_of(conversion, layer):
    return [operator.outputs[0].shape for operator in conversion.graph if operator.type == f"ncnn.{layer}"]


@pytest.mark.parametrize("between", ["m = Identity(h)", "g = Gelu(h) m = MatMul(g, v)"])
@pytest.mark.parametrize("size", ["5,6", "4,4", "h,w"])
def test_channels_last_linears_need_no_permute(size, between):
    body = f"t = {TO_LAST}(x) h = MatMul(t, w) {between} u = Add(m, b) f = {TO_FIRST}(u) y = Add(x, f)"
    model = model_of(f"(float[1,32,{size}] x) => (y) {{ {body} }}", w=rand(32, 32), v=rand(32, 32, seed=1), b=rand(32))
    assert "Permute" not in layers(check(model, random_feeds(model, h=3, w=7), random_feeds(model, h=8, w=4)))


@pytest.mark.parametrize("factor", [1e6, 1e-7])
def test_weights_beyond_half_precision_survive_default_options(factor):
    model = model_of("(float[1,32] x) => (y) { t = MatMul(x, w) y = Tanh(t) }", w=rand(32, 32) * factor)
    check(model, {"x": rand(1, 32) / np.float32(factor)}, ncnn_options={"use_fp16_storage": True})


@pytest.mark.parametrize("batch", [1, 2])
def test_fused_projection_is_split_instead_of_its_result(batch):
    body = (
        "t = MatMul(x, w) u = Add(t, b) r = Reshape(u, heads) p = Transpose<perm=[2,0,3,1,4]>(r) "
        "q, k, v = Split<axis=0, num_outputs=3>(p) s = Mul(q, k) y = Sub(s, v)"
    )
    model = model_of(f"(float[{batch},t,32] x) => (y) {{ {body} }}", w=rand(32, 96), b=rand(96), heads=[0, 0, 3, 2, 16])
    found = layers(check(model, random_feeds(model, t=5), random_feeds(model, t=16)))
    assert found.count("Gemm") == 3
    assert not {"Crop", "Slice"} & set(found)


@pytest.mark.parametrize("token", [0, -1])
def test_one_token_is_cropped_before_the_last_block(token):
    body = (
        "q = MatMul(x, wq) kt = Transpose<perm=[0,2,1]>(x) s = MatMul(q, kt) m = Add(s, mask) p = Softmax(m) "
        "a = MatMul(p, x) r = Add(x, a) n = LayerNormalization(r, gamma) h = MatMul(n, w) g = Gelu(h) "
        "o = MatMul(g, v) z = Add(r, o) y = Gather<axis=1>(z, token)"
    )
    weights = {"wq": rand(32, 32) / 32, "gamma": rand(32), "w": rand(32, 64), "v": rand(64, 32), "token": token}
    model = model_of(f"(float[2,t,32] x, float[t,t] mask) => (y) {{ {body} }}", **weights)
    conversion = check(model, random_feeds(model, t=5), random_feeds(model, t=16))
    assert [np.prod(shape) for shape in shapes_of(conversion, "Gemm")] == [2 * 32, 2 * 64, 2 * 32]


@pytest.mark.parametrize("right", ["r = Identity(b)", "r = Transpose<perm=[0,2,1]>(b)"])
def test_product_of_a_transposed_matrix_is_computed_transposed(right):
    body = f"l = Transpose<perm=[0,2,1]>(a) {right} p = MatMul(l, r) y = Transpose<perm=[0,2,1]>(p)"
    model = model_of(f"(float[4,16,t] a, float[4,16,16] b) => (y) {{ {body} }}")
    conversion = check(model, random_feeds(model, t=5), random_feeds(model, t=48))
    assert shapes_of(conversion, "Permute") in ([], [(4, 16, 16)])


def test_batch_axes_of_three_kinds():
    check(model_of("(float[2,3,1,2,4,16] a, float[2,1,5,1,16,6] b) => (y) { y = MatMul(a, b) }"))


@pytest.mark.parametrize("target", ["h,w,sixteen", "sixteen,w,h", "h,four,four,w"])
def test_reshape_that_reads_a_second_blob_keeps_its_outer_axis(target):
    sizes = "h = Shape<start=1, end=2>(like) w = Shape<start=2>(like) f = Flatten<axis=3>(like) t = Mul(f, c)"
    body = f"{sizes} s = Concat<axis=0>({target}) y = Reshape(t, s)"
    model = model_of(f"(float[1,h,w] like) => (y) {{ {body} }}", c=rand(16), sixteen=[16], four=[4])
    conversion = check(model, random_feeds(model, h=16, w=8), random_feeds(model, h=3, w=5))
    measuring = [layer for layer in conversion.graph if layer.type == "ncnn.Reshape" and len(layer.inputs) > 1]
    assert measuring
    assert all(layer.operands[0].shape[0] == layer.outputs[0].shape[0] for layer in measuring)


def test_last_feature_of_an_open_axis_is_cropped_before_a_reshape():
    body = "a = Tanh(x) r = Reshape(a, rows) y = Gather<axis=1>(r, last)"
    model = model_of(f"(float[1,16,t] x) => (y) {{ {body} }}", rows=[16, -1], last=-1)
    assert shapes_of(check(model, random_feeds(model, t=5), random_feeds(model, t=16)), "TanH") == [(16, 1)]
