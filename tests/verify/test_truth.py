"""What a verdict says of phones, of outputs with a count and of pixels, through the Python API."""

import json
import os

import numpy as np
import onnx
import pytest
from support.command import command
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py._verify.model import reference, seeded, trace

X = rand(1, 16, 4, 4)


def squares():
    return model_of("(float[1,16,4,4] x) => (y) { [square] a = Mul(x, x) b = Sqrt(a) y = Sin(b) }")


def gated():
    """Unlike a square, this product is not protected without samples."""
    return model_of("(float[1,16,4,4] x) => (y) { r = Relu(x) [gate] a = Mul(x, r) y = Sqrt(a) }")


def test_a_model_in_memory_is_verified_against_its_conversion():
    model = squares()
    verdict = pnnx_py.verify(model, pnnx_py.convert(model), samples=[X, -X])
    assert verdict and str(verdict).startswith("verified: ") and model == squares()
    assert [(row.sample, row.output, row.verdict) for row in verdict.rows] == [
        (f"sample {n}", "y", "ok") for n in (0, 1)
    ]
    other = pnnx_py.convert(model_of("(float[1,16,4,4] x) => (y) { y = Cos(x) }"))
    assert not pnnx_py.verify(model, other).matches
    with pytest.raises(pnnx_py.OptionError, match="give its conversion"):
        pnnx_py.verify(model)


def test_files_that_overflow_on_a_phone_are_not_called_verified(tmp_path):
    model = saved(gated(), tmp_path)
    np.save(large := tmp_path / "large.npy", 1000 * X)
    command("convert", model)
    status, text = command("verify", model, "--sample", large)
    assert status == 0 and "verified" not in text and "unsafe on a phone" in text and "'gate_" in text, text
    verdict = pnnx_py.verify(model, samples=large)
    assert verdict.matches and verdict.overflows and not verdict
    assert "verified: " in command("convert", model, "--sample", large, "--verify").text


def test_defaults_show_what_a_phone_computes(arm):
    model, python = gated(), os.environ["ARM_PYTHON"]
    verdict = pnnx_py.verify(model, pnnx_py.convert(model), samples=[X, 1000 * X], defaults=True, python=python)
    assert [row.verdict for row in verdict.rows] == ["ok", "MISMATCH"] and "aarch64" in verdict.conclusion


def test_defaults_have_winograd_and_exclude_a_precision(tmp_path):
    model = saved(model_of("(float[1,16,24,24] x) => (y) { y = Conv(x, w) }", w=rand(16, 16, 3, 3)), tmp_path)
    command("convert", model)
    exact, shipped = (pnnx_py.verify(model, defaults=defaults) for defaults in (False, True))
    assert shipped and "default options" in shipped.conclusion and exact.rows[0].absolute < shipped.rows[0].absolute
    assert command("verify", model, "--defaults", "--precision", "fp16").status == 1


def edited(folder, model, change):
    """Converted files, with something in their manifest that the model of `folder` calls for."""
    param, _, path, _ = pnnx_py.convert(model).save(folder)
    manifest = json.loads(path.read_text())
    change(manifest)
    path.write_text(json.dumps(manifest))
    return param


@pytest.mark.parametrize(
    ("x", "verdict", "finding"),
    [
        ([1, 2, 3, 4], "ok", "verified"),
        ([0, 0, 0, 0], "MISMATCH", "does not hold [1]"),
        ([1, 2, 3, -4], "MISMATCH", "does not hold [3]"),
        ([5], "ok", "verified"),
        ([-5], "ok", "no sample gives 'y' an entry"),
        ([0.5], "MISMATCH", "by its count, 'y' has the shape [1], not [0]"),
    ],
)
def test_an_output_is_as_long_as_its_count(tmp_path, x, verdict, finding):
    """The model keeps what is 1 or more. The files keep everything, and count what is above 0."""
    model = model_of("(float[n] x) => (y) { kept = GreaterOrEqual(x, one) y = Compress(x, kept) }", one=1.0)
    text = "(float[n] x) => (y, n) { y = Abs(x) above = Greater(x, zero) ones = Cast<to=1>(above) n = ReduceSum(ones) }"

    def count(manifest):
        manifest["outputs"][0]["count"] = {"blob": manifest["outputs"].pop()["blob"], "axis": 0}

    result = pnnx_py.verify(model, edited(tmp_path, model_of(text, zero=0.0), count), samples=np.float32(x))
    assert result.rows[0].verdict == verdict and finding in str(result), result


def test_the_model_gets_pixels_normalised(tmp_path):
    mean, std = np.float32([120, 110, 100]), np.float32([50, 60, 70])
    text = "(float[1,3,4,5] x) => (y) { a = Sub(x, m) b = Div(a, s) c = Gather<axis=1>(b, bgr) y = Tanh(c) }"
    files = model_of(text, m=mean.reshape(3, 1, 1), s=std.reshape(3, 1, 1), bgr=[2, 1, 0])

    def pixels(manifest):
        manifest["inputs"][0]["pixels"] = {"mean": mean.tolist(), "std": std.tolist(), "swap_rb": True}

    model, param = model_of("(float[1,3,4,5] x) => (y) { y = Tanh(x) }"), edited(tmp_path, files, pixels)
    assert pnnx_py.verify(model, param) and pnnx_py.verify(model, param, samples=np.full((3, 4, 5), 90, np.uint8))


def test_layers_are_compared_a_few_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(trace, "BATCH_BYTES", 1)
    param = pnnx_py.convert(squares()).save(tmp_path)[0]
    param.write_text(param.read_text().replace("0=9", "0=10"))  # the sine becomes a cosine
    assert "it comes from the ONNX node(s) Sin" in str(pnnx_py.verify(squares(), param))


def test_comparing_layers_computes_each_node_once(tmp_path, monkeypatch):
    chain = " ".join(f"t{n + 1} = {('Sin', 'Cos')[n % 2]}(t{n})" for n in range(20))
    model, computed = model_of(f"(float[16,4] t0) => (y) {{ {chain} s = Add(t20, t3) y = Atan(s) }}"), []
    param = pnnx_py.convert(model).save(tmp_path)[0]
    param.write_text(param.read_text().replace("0=14", "0=2"))  # the arc tangent becomes a floor
    monkeypatch.setattr(trace, "BATCH_BYTES", 1)
    run = reference.run_onnx

    def counted(message, *arguments):
        computed.extend(node.op_type for node in onnx.load_from_string(message).graph.node)
        return run(message, *arguments)

    monkeypatch.setattr(reference, "run_onnx", counted)
    assert "it comes from the ONNX node(s) Atan" in str(pnnx_py.verify(model, param))
    assert computed.count("Sin") == 10 * computed.count("Atan")


def test_seeded_inputs_keep_a_voice_short():
    text = """(int64[n] ids, float speed) => (y) {
        d = Gather(durations, ids) s = Div(d, speed) t = ReduceSum<keepdims=0>(s) r = Floor(t)
        y = Range(zero, r, one) }"""
    model = model_of(text, durations=np.full(16, 50, np.float32), zero=np.float32(0), one=np.float32(1))
    conversion = pnnx_py.convert(model)
    samples = seeded.samples_for(reference.Reference(model), conversion.manifest, ())
    assert all(sample.feeds["speed"] >= 1 and len(sample.feeds["ids"]) < 16 for sample in samples)
    assert pnnx_py.verify(model, conversion)


def test_sizes_that_break_an_assumption_are_not_tried():
    model = model_of("(float[16,n] x) => (y) { y = Reshape(x, pairs) }", pairs=[16, -1, 2])
    with pytest.raises(pnnx_py.OptionError, match="they need n % 2 == 0"):
        pnnx_py.verify(model, pnnx_py.convert(model), input_shapes={"x": [16, 7]})
