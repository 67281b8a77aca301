"""`--kv-cache --int8`: samples measure the error, and without them the sensitive layers are known by their place."""

import numpy as np
import pytest
from support.decoders import FORMS, WORDS, merged, other_inputs

import pnnx_py

MODELS = {"plain": FORMS["spelled_out"], "merged": merged, "single tokens": lambda: merged(later_shift="")}


@pytest.mark.parametrize("release", [None, 20250503], ids=["own cache", "copied cache"])
@pytest.mark.parametrize("form", MODELS)
def test_the_error_is_measured_on_the_logits(form, release):
    model, random = MODELS[form](), np.random.default_rng(0)
    tokens = "a" if form == "plain" else "input_ids"
    samples = [{tokens: random.integers(0, WORDS, (1, 7)), **other_inputs(model)} for _ in range(4)]
    conversion = pnnx_py.convert(model, kv_cache=True, int8=True, samples=samples, ncnn_version=release)
    assert pnnx_py.verify(model, conversion, samples=samples).matches


def test_without_samples_the_shared_values_stay_in_float():
    layers = pnnx_py.convert(FORMS["spelled_out"](), kv_cache=True, int8=True).manifest["int8"]["layers"]
    assert [layer["node"] for layer in layers if layer.get("why") == "values"] == ["v_all"]
