"""`--kv-cache --int8` with samples, on which the error is measured."""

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
