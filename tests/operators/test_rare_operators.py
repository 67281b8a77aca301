"""Old forms, retired operators and those of other domains, as whole models."""

import numpy as np
import onnx
import pytest
from support.checks import assert_computes, check, layers
from support.models import model_of, rand

import pnnx_py

STATISTICS = {"gamma": rand(16), "beta": rand(16, seed=1), "mean": rand(16, seed=2), "var": np.ones(16)}


def with_domains(model):
    model.opset_import.extend([onnx.helper.make_opsetid("com.microsoft", 1), onnx.helper.make_opsetid("ai.onnx.ml", 3)])
    return model


def batch_norm(outputs):
    text = f"(float[4,16,3] x) => ({outputs}) {{ y, m, v, a, b = BatchNormalization(x, gamma, beta, mean, var) }}"
    return model_of(text, 9, **STATISTICS)


def test_an_old_batch_norm_with_five_outputs_takes_the_statistics_of_its_batch():
    check(batch_norm("y, m, v"))


def test_the_saved_statistics_of_a_batch_norm_are_refused():
    with pytest.raises(pnnx_py.UnsupportedError, match="output 4 is read"):
        pnnx_py.convert(batch_norm("y, b"))


@pytest.mark.parametrize("base", ["t = Pow(a, b)", "t = Sqrt(a)", "s = Log(a) t = Exp(s)"])
def test_a_power_of_nan(base):
    model = model_of(f"(float[16] a, float[16] b, float[16] c) => (y) {{ {base} y = Pow(t, c) }}")
    a, c = np.float32([-2, 3, -1.5, 4] * 4), np.float32([1.5, 0, -2, np.nan]).repeat(4)
    check(model, {"a": a, "b": np.full(16, 0.5, np.float32), "c": c})


def test_an_image_scaler_goes_into_the_convolution():
    text = "(float[1,3,8,8] x) => (y) { t = ImageScaler<scale=0.5, bias=[1.0,2.0,3.0]>(x) y = Conv(t, w) }"
    assert layers(check(model_of(text, 7, w=rand(16, 3, 3, 3)))) == ["Convolution"]


@pytest.mark.parametrize("attributes", ["", "<across_channels=1>", "<normalize_variance=0>"])
def test_the_old_mean_variance_normalization(attributes):
    check(model_of(f"(float[2,16,3,4] x) => (y) {{ y = MeanVarianceNormalization{attributes}(x) }}", 7))


def test_an_inverse_needs_pivots():
    x = np.stack([np.eye(4, dtype=np.float32)[np.random.default_rng(n).permutation(4)] for n in range(16)])
    x += rand(16, 4, 4) * np.float32(0.1) * (rand(16, 4, 4, seed=1) > 0)
    model = with_domains(model_of("(float[16,4,4] x) => (y) { y = com.microsoft.Inverse(x) }"))
    assert_computes(pnnx_py.convert(model), [x], [np.linalg.inv(x)])


def test_the_statistics_of_a_skip_norm():
    text = "(float[2,3,16] x) => (m, i) { y, m, i = com.microsoft.SkipLayerNormalization(x, x, gamma) }"
    x = rand(2, 3, 16)
    want = [2 * x.mean(-1, keepdims=True), 0.5 / x.std(-1, keepdims=True)]
    assert_computes(pnnx_py.convert(with_domains(model_of(text, gamma=rand(16)))), [x], want)


def test_a_pipeline_of_scikit_learn():
    text = """(float[16,2] x) => (label, shares) {
        whole = ai.onnx.ml.Imputer<imputed_value_floats=[0.5,-1.0], replaced_value_float=nan>(x)
        scaled = ai.onnx.ml.Scaler<offset=[0.1,0.2], scale=[2.0,0.5]>(whole)
        label, scores = ai.onnx.ml.LinearClassifier<classlabels_ints=[7,3,5], post_transform="LOGISTIC",
            coefficients=[1.0,0.0,-1.0,0.5,0.2,-2.0], intercepts=[0.0,0.1,0.2]>(scaled)
        shares = ai.onnx.ml.Normalizer<norm="L1">(scores) }"""
    x = rand(16, 2)
    x[::5, 1] = x[::3, 0] = np.nan
    check(with_domains(model_of(text)), {"x": x})
