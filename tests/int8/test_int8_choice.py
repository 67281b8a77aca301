"""Which layers are quantised, and what the user is told."""

import json

import numpy as np
import pytest
from support.command import command
from support.int8 import cnn, encoder, error_of, images, in_int8, named, sentences, weight
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py._language.builtins.int8 import encoded
from pnnx_py._quantise.rounding import rounded
from pnnx_py._quantise.statistics import Patches


def convert(model=None, **options):
    return pnnx_py.convert(model or cnn(), **{"int8": True, "samples": images(8), "target": "x86"} | options)


def reasons(conversion):
    return {layer["node"]: layer.get("why") for layer in conversion.manifest["int8"]["layers"]}


def test_the_budget_holds_on_new_inputs():
    generous, tight, none = (convert(int8_budget=budget) for budget in (0.05, 0.01, 0))
    assert len(in_int8(generous)) == 4 > len(in_int8(tight)) > len(in_int8(none)) == 0
    assert error_of(tight, cnn(), images(4, start=50)) < 0.011
    assert error_of(none, cnn(), images(1, start=50)) < 1e-5


def test_a_sensitive_layer_of_small_numbers_is_not_drowned_by_large_ones():
    """`fine` takes the difference of two nearly equal channels."""
    text = """(float[1,64,12,12] x) => (y) {
        coarse = Conv<pads=[1,1,1,1]>(x, large)  fine = Conv<pads=[1,1,1,1]>(x, w)  y = Concat<axis=1>(coarse, fine)
    }"""
    half = weight(64, 32, 3, 3)
    model = named(model_of(text, large=100 * weight(64, 64, 3, 3), w=np.concatenate([half, -half], 1)))
    feeds = [{"x": np.tile(feed["x"][:, :32], (1, 2, 1, 1)) + feed["x"] / 50} for feed in images(8)]
    assert reasons(convert(model, samples=feeds)) == {"coarse": None, "fine": "over budget"}


def test_a_layer_that_would_be_slower_stays_in_float():
    model = named(model_of("(float[1,64,12,12] x) => (y) { y = Conv<group=64>(x, w) }", w=weight(64, 1, 5, 5)))
    assert reasons(convert(model)) == {"y": "slower"}


def test_names_force_either_way():
    conversion = convert(int8_budget=0, force_int8=["[ab]", "y"], keep_float="b")
    assert reasons(conversion) == {"a": None, "b": "by request", "c": "over budget", "y": None}


def test_without_samples_it_says_what_they_would_add():
    conversion = convert(samples=None)
    assert set(reasons(conversion).values()) == {"needs samples"}
    assert "with --sample, --int8 could also quantise 4 convolution(s)" in conversion.graph.notes[-1]


def test_the_same_bytes_each_time(tmp_path):
    first, second = ([path.read_bytes() for path in convert().save(tmp_path)] for _ in range(2))
    assert first == second


def test_progress_is_told():
    convert(progress=(told := []).append)
    assert "calibrating: sample 6 of 6" in told


def test_rounding_makes_up_for_its_errors_where_inputs_are_correlated():
    weights, x = weight(16, 96), rand(96, 8) @ rand(8, 2000) * 10 + rand(96, 2000)
    (seen := Patches(1, 96)).add(x[None, :, :1000])
    nearest, compensated = np.divide(*encoded(weights)), rounded(weights[None], np.ones((1, 96), np.float32), seen)[0]
    assert ((compensated - weights) @ x[:, 1000:]).std() < 0.6 * ((nearest - weights) @ x[:, 1000:]).std()
    np.testing.assert_allclose(np.divide(*encoded(compensated)), compensated, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"int8": False, "keep_float": "a"}, "go with --int8"),
        ({"int8_budget": float("nan")}, "a share of the outputs' spread"),
        ({"int8_budget": 0.1, "samples": None}, "measured on samples"),
        ({"precision": "fp32"}, "no layer to quantise"),
        ({"keep_float": "conv7"}, "no layer comes from a node named 'conv7'"),
        ({"force_int8": "sum"}, "'sum' has no int8 form"),
        ({"force_int8": "a", "samples": None}, "only with --sample"),
        ({"samples": images(1) * 4}, "all alike"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(pnnx_py.OptionError, match=message):
        convert(**options)


def test_from_a_float_model_to_a_checked_int8_one(tmp_path):
    model, folder, report = saved(cnn(), tmp_path), tmp_path / "samples", tmp_path / "report.html"
    folder.mkdir()
    for n, feed in enumerate(images(8)):
        np.save(folder / f"{n}.npy", feed["x"])
    flags = ["--int8", "--target", "x86", "--keep-float", "c", "--check-passes", "--dump-ir", tmp_path / "ir"]
    status, text = command("convert", model, *flags, "--sample", folder, "--report", report)
    assert status == 0 and "int8: 3 of 4 layer(s)" in text and "on 2 of 8 sample(s), held apart" in text
    assert "ms in float" in text and "int8, tolerance 0.15" in text
    assert "sensitivity" in report.read_text() and "float: by request" in report.read_text()
    assert 0 < json.loads((tmp_path / "model.ncnn.json").read_text())["int8"]["error"] < 0.03
    assert command("verify", model, "--sample", folder, "--tolerance", "0.001").status == 3


def test_verify_finds_int8_files_of_other_weights():
    verdict = pnnx_py.verify(cnn(wc=3 * weight(64, 128, 1, 1)), convert(), samples=images(2, start=50))
    assert not verdict and "first diverging layer" in str(verdict)


def test_a_class_is_judged_by_its_scores():
    model = encoder()
    model.graph.node.extend(model_of("(float[1] y) => (z) { z = ArgMax<axis=1>(y) }").graph.node)
    model.graph.output[0].name = "z"
    conversion = convert(model, samples=sentences(8))
    assert len(in_int8(conversion)) == 3 and 0 < conversion.manifest["int8"]["error"] < 0.03
    assert pnnx_py.verify(model, conversion, samples=sentences(4, start=50))


def test_by_default_nothing_is_chosen_that_loses_on_either_cpu():
    """On ARM, Winograd in fp16 beats int8 at a 3 by 3 convolution of a large map."""
    conversion = convert(cnn(28), samples=images(2, shape=(1, 64, 28, 28)), target=None)
    assert reasons(conversion) == {"a": "slower", "b": "slower", "c": None, "y": None}
    assert any(note.endswith("see --target x86") for note in conversion.graph.notes)


def test_a_layer_that_fails_only_on_unseen_samples_is_the_one_that_is_dropped():
    text = """(float[1,64,12,12] x) => (y) {
        t = Tanh(x)  bounded = Conv<pads=[1,1,1,1]>(t, w)  open = Conv<pads=[1,1,1,1]>(x, v)  y = Add(bounded, open)
    }"""
    model, feeds = named(model_of(text, w=3 * weight(64, 64, 3, 3), v=weight(64, 64, 3, 3) / 2)), images(8)
    feeds[-1]["x"] *= 5
    assert reasons(convert(model, samples=feeds)) == {"bounded": None, "open": "over budget"}


def test_an_output_whose_length_depends_on_data():
    text = """(float[1,64,12,12] x) => (y) {
        scores = Conv<pads=[1,1,1,1]>(x, w)  found = Greater(scores, two)  y = NonZero(found)
    }"""
    assert in_int8(convert(named(model_of(text, w=weight(64, 64, 3, 3), two=2.0)))) == ["scores"]
