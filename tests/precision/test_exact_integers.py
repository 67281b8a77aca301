"""Integers come out exact while the runtime stores other blobs in 16 bits."""

import numpy as np
from support.checks import check_exactly
from support.models import model_of, rand

import pnnx_py

BF16 = {"use_bf16_storage": True}


def check_in_bf16(text, **feeds):
    check_exactly(model_of(text), feeds, ncnn_options=BF16)


def test_integers_survive_splits_constants_and_moves():
    check_in_bf16(
        """(int64[16,3] n) => (y, rest, same) <int64[3] offsets = {100001, 7, -300003}, int64 seven = {7}> {
            moved = Add(n, offsets)
            y = Transpose(moved)
            rest = Mod(moved, seven)
            same = Identity(n) }""",
        n=np.arange(48).reshape(16, 3) * 20011,
    )


def test_integers_survive_a_stretch_of_float_arithmetic():
    check_in_bf16(
        """(int64[16,3] n) => (y) <float three = {3}> {
            real = Cast<to=1>(n)
            tripled = Mul(real, three)
            y = Transpose(tripled) }""",
        n=np.arange(48).reshape(16, 3) * 20011,
    )


def test_ids_that_are_fed_as_floats_reach_their_cast():
    check_in_bf16(
        """(float[16,3] x) => (y, z) <float one = {1}> {
            turned = Transpose(x)
            next = Add(turned, one)
            y = Cast<to=7>(next)
            z = Greater(next, turned) }""",
        x=np.arange(48, dtype=np.float32).reshape(16, 3) * 20011,
    )


def test_a_mask_chooses_exactly_between_distant_constants():
    check_in_bf16("(bool[16,3] m) => (y) <float a = {1}, float b = {-10001}> { y = Where(m, a, b) }", m=rand(16, 3) > 0)


def test_activations_behind_a_heavy_layer_keep_16_bits():
    model = model_of(
        """(float[16,16] x, int64[16] n) => (y) {
            mask = Cast<to=1>(n)
            h = MatMul(x, w)
            masked = Mul(h, mask)
            y = Sigmoid(masked) }""",
        w=rand(16, 16),
    )
    exact = {layer.type for layer in pnnx_py.convert(model).graph if layer.exact}
    assert exact.isdisjoint({"ncnn.Gemm", "ncnn.BinaryOp", "ncnn.Sigmoid"})
