"""Quantised models: floats as close to the float model as the file is, and exact codes."""

import logging

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization as quantiser
from support import int8
from support.checks import assert_computes, check, check_exactly, layers, run_conversion
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py._verify.noise import Noise
from pnnx_py._verify.runtimes import run_onnx

FORMS = {
    "qdq": {"activation_type": quantiser.QuantType.QUInt8, "per_channel": True},
    "qdq_signed": {},
    "qdq_symmetric": {"extra_options": {"ActivationSymmetric": True}},
    "qdq_16_bits": {"activation_type": quantiser.QuantType.QUInt16},
    "qdq_4_bit_weights": {"weight_type": quantiser.QuantType.QInt4, "per_channel": True},
    "operators": {"activation_type": quantiser.QuantType.QUInt8, "quant_format": quantiser.QuantFormat.QOperator},
    "dynamic": None,
}
X = rand(1, 8, 12, 12, seed=99)


def network(activation="Relu(a)", **bounds):
    text = f"""(float[1,8,12,12] x) => (float[1,10] y) {{
        a = Conv<pads=[1,1,1,1]>(x, w, b)
        r = {activation}
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)
        c = Conv(p, v)
        s = Add(c, p)
        g = GlobalAveragePool(s)
        f = Flatten(g)
        y = Gemm<transB=1>(f, u, d) }}"""
    weights = {"w": rand(16, 8, 3, 3) / 3, "b": rand(16), "v": rand(16, 16, 1, 1) / 4, "u": rand(10, 16), "d": rand(10)}
    return model_of(text, **weights, **bounds)


class Samples(quantiser.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter(feeds or [{"x": rand(*X.shape, seed=seed)} for seed in range(16)])

    def get_next(self):
        return next(self.feeds, None)


def quantised(model, form, folder, feeds=None):
    logging.disable(logging.WARNING)
    try:
        if FORMS[form] is None:
            quantiser.quantize_dynamic(saved(model, folder), folder / "q.onnx", weight_type=quantiser.QuantType.QUInt8)
        else:
            quantiser.quantize_static(saved(model, folder), folder / "q.onnx", Samples(feeds), **FORMS[form])
    finally:
        logging.disable(logging.NOTSET)
    return folder / "q.onnx"


def assert_as_close_as_the_file(conversion, model, file):
    want, theirs = (run_onnx(source, {"x": X})[0] for source in (model.SerializeToString(), file))
    (ours,) = run_conversion(conversion, [X], [want.shape])
    assert np.linalg.norm(ours - want) < 1.25 * np.linalg.norm(theirs - want)


def error_of_file(file, model, feeds):
    noise = Noise()
    for feed in feeds:
        noise.add(run_onnx(file, feed), run_onnx(model.SerializeToString(), feed))
    return noise.error


@pytest.mark.parametrize("form", FORMS)
def test_rounding_vanishes(form, tmp_path):
    conversion = pnnx_py.convert(file := quantised(network(), form, tmp_path))
    assert_as_close_as_the_file(conversion, network(), file)
    # The model's input and output keep their ranges.
    assert [layer for layer in layers(conversion) if layer != "Clip"] == layers(pnnx_py.convert(network()))


@pytest.mark.parametrize("form", ["qdq", "operators"])
@pytest.mark.parametrize(
    ("low", "high"), [(0.0, 6.0), (0.0, 1.0), (-1.0, 1.0), (-0.5, 99.0), (-99.0, 2.0), (0.0, 0.7), (-0.3, 0.3)]
)
def test_a_dropped_clip_still_clips(form, low, high, tmp_path):
    model = network("Clip(a, low, high)", low=low, high=high)
    assert_as_close_as_the_file(pnnx_py.convert(file := quantised(model, form, tmp_path)), model, file)


@pytest.mark.parametrize("name", ["/act/Clip_output_0", "clamp_1"])
def test_a_dropped_clip_is_known_by_its_name(name, tmp_path):
    model = network("Clip(a, low, high)", low=-99.0, high=0.77)
    model.graph.node[1].output[0] = model.graph.node[2].input[0] = name
    assert_as_close_as_the_file(pnnx_py.convert(file := quantised(model, "qdq", tmp_path)), model, file)


def test_codes_that_are_an_output_are_exact(tmp_path):
    model = onnx.load(quantised(network(), "operators", tmp_path))
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in ("y_quantized", "c_quantized"))
    check_exactly(model, {"x": X}, ncnn_options={"use_winograd_convolution": True})


def test_rounding_can_be_kept(tmp_path):
    pipeline = pnnx_py.Pipeline()
    pipeline.remove("defer_rounding")
    check(onnx.load(quantised(network(), "qdq", tmp_path)), {"x": X}, pipeline=pipeline)


@pytest.mark.parametrize("scale", [0.0196078, 0.1, 1 / 3, 7e-5])
def test_ties_are_rounded_as_a_true_division_does(scale):
    model = model_of("(float[3,256] x) => (y) { y = QuantizeLinear(x, s, z) }", s=scale, z=np.int8(0))
    ties = (np.arange(-128, 128, dtype=np.float32) + 0.5) * np.float32(scale)
    check_exactly(model, {"x": np.stack([np.nextafter(ties, -99), ties, np.nextafter(ties, 99)])})


@pytest.mark.parametrize("kind", ["UINT4", "INT4", "INT2", "FLOAT8E4M3FN", "FLOAT8E5M2", "FLOAT4E2M1"])
def test_narrow_types(kind, tmp_path):
    """A weight in an external file, and a tensor that is rounded at run time."""
    dtype = helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
    x, w = rand(3, 16) / 4, abs(rand(3, 16)).clip(0, 1).round().astype(dtype)
    text = """(float[3,16] x) => (y) {
        q = QuantizeLinear(x, s, z) t = DequantizeLinear(q, s, z) v = DequantizeLinear(w, s) y = Add(t, v) }"""
    model = model_of(text, 25, s=0.5)
    model.graph.initializer.extend([numpy_helper.from_array(w, "w"), numpy_helper.from_array(np.zeros((), dtype), "z")])
    steps = 2 * x if "FLOAT" in kind else np.rint(2 * x).clip(-2 * ("U" not in kind), 1 if "2" in kind else 7)
    want = (steps.astype(dtype).astype(np.float32) + w.astype(np.float32)) / 2
    assert_computes(pnnx_py.convert(saved(model, tmp_path, save_as_external_data=True, size_threshold=0)), [x], [want])


def test_scales_that_do_not_fit_their_weight_are_named():
    text = "(float[4,16] x) => (y) { v = DequantizeLinear(w, s) y = Add(x, v) }"
    with pytest.raises(pnnx_py.PnnxError, match=r"shape \[5\] do not fit the weight \[4, 16\]"):
        pnnx_py.convert(model_of(text, w=np.ones((4, 16), np.int8), s=np.ones(5)))


@pytest.mark.parametrize("form", ["qdq", "qdq_signed", "qdq_symmetric", "operators"])
def test_convolutions_that_gain_become_int8_on_the_files_scales(form, tmp_path):
    file = quantised(model := int8.cnn(), form, tmp_path, int8.images(16))
    conversion, feeds = pnnx_py.convert(file, target="x86"), int8.images(4, start=50)
    assert len(int8.in_int8(conversion)) >= 3
    assert int8.error_of(conversion, model, feeds) < 1.1 * error_of_file(file, model, feeds)
    assert "int8" not in pnnx_py.convert(file, target="x86", int8=False).manifest


def test_dynamically_quantised_products_become_int8(tmp_path):
    file = quantised(model := int8.encoder(), "dynamic", tmp_path)
    conversion, feeds = pnnx_py.convert(file), int8.sentences(4)
    assert len(int8.in_int8(conversion)) == 3
    assert int8.error_of(conversion, model, feeds) < 1.1 * error_of_file(file, model, feeds)


def test_a_padding_outside_the_inputs_range_is_not_clipped(tmp_path):
    text = """(float[1,64,12,12] x) => (y) {
        a = Conv(x, v)  r = Relu(a)  p = Pad(r, pads, filler)  y = Conv<strides=[2,2]>(p, w) }"""
    weights = {"v": int8.weight(64, 64, 1, 1), "w": int8.weight(64, 64, 3, 3)}
    model = model_of(text, pads=[0, 0, 1, 0, 0, 0, 2, 1], filler=-1.5, **weights)
    file, feeds = quantised(model, "qdq", tmp_path, int8.images(16)), int8.images(4, start=50)
    conversion = pnnx_py.convert(file, target="x86")
    assert int8.in_int8(conversion)
    assert int8.error_of(conversion, model, feeds) < 1.1 * error_of_file(file, model, feeds)


@pytest.mark.parametrize("packed", [False, True])
def test_8_bit_weights_alone_do_not_round_the_input(packed):
    codes = np.random.default_rng(0).integers(1, 256, (256, 128), np.uint8)
    text = "(float[40,128] x) => (y) { v = DequantizeLinear(w, s, z) y = Gemm<transB=1>(x, v) }"
    model = model_of(text, w=codes, s=0.01, z=np.uint8(128))
    if packed:
        text = (
            "(float[40,128] x) => (y) { y = com.microsoft.MatMulNBits<K=128, N=256, bits=8, block_size=128>(x, w, s) }"
        )
        model = model_of(text, w=codes[:, None], s=np.full(256, 0.01))
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    feed = {"x": rand(40, 128)}
    conversion = pnnx_py.convert(model)
    assert_computes(conversion, feed.values(), [feed["x"] @ (codes.T.astype(np.float32) - 128) / 100])
    assert "only --int8" in conversion.graph.notes[0]
    assert int8.error_of(asked := pnnx_py.convert(model, int8=True), model, [feed]) < 0.02 and int8.in_int8(asked)


def test_a_mismatch_says_that_the_models_own_rounding_may_be_the_cause():
    text = "(float[4,16] x) => (y) { q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) y = MatMul(d, w) }"
    model = model_of(text, s=0.1, z=np.int8(0), w=rand(16, 16))
    verdict = pnnx_py.verify(model, pnnx_py.convert(model))
    assert not verdict and "against the float model" in verdict.findings[-1]


def test_a_range_that_was_learnt_clips():
    text = """(float[4,16] x) => (y) {
        a = MatMul(x, w)  q = QuantizeLinear(a, learnt, z)  d = DequantizeLinear(q, learnt, z)  y = Tanh(d) }"""
    model, x = model_of(text, w=rand(16, 16), learnt=0.003217, z=np.uint8(77)), rand(4, 16, seed=1)
    [want] = run_onnx(model.SerializeToString(), {"x": x})
    [got] = run_conversion(pnnx_py.convert(model), [x], [want.shape])
    np.testing.assert_allclose(got, want, atol=0.003217 / 2)
