"""A seeded part of the rules' examples, converted and run on the other runtimes. `--every-example` runs them all."""

import contextlib
import copy
import random

import numpy as np
import pytest
from support.runtimes import OLDER, runtime_named

import pnnx_py
from pnnx_py._rewrite.library import builtin_rules
from pnnx_py._verify.rules.check import expected_of
from pnnx_py._verify.rules.examples import examples_of

# The share of the rules that give one example each. Mesa takes long to compile shaders.
SHARES = {"arm": 1 / 4, "vulkan": 1 / 40, **dict.fromkeys(OLDER, 1 / 6)}
STAGES = ("raise", "decompose", "optimize", "lower")


def chosen_examples(name, stage, every):
    """The choice goes by a rule's name, so that a new rule does not change it for the others."""
    for entry in builtin_rules(stage):
        choice = random.Random(" ".join([name, entry.source.name, *entry.source.family.values()]))
        if every or choice.random() < SHARES[name]:
            examples = list(examples_of(entry.rule))
            yield from examples if every else choice.sample(examples, min(len(examples), 1))


def starts_from_layers(example):
    """No conversion does, and layers have no known ranges or layout."""
    return any(operator.type.startswith("ncnn.") for operator in example.graph)


def fits(array, precision):
    """Whether the type has the range for these floats."""
    sizes = np.abs(array[np.isfinite(array) & (array != 0)]) if array.dtype.kind == "f" else np.ones(0)
    return not sizes.size or np.finfo(precision).tiny <= sizes.max() <= np.finfo(precision).max


def rounded(array, precision):
    return array.astype(precision).astype(array.dtype) if array.dtype.kind == "f" else array


def run_example(runtime, example):
    """Whether it could be tried. An older release may refuse it."""
    if starts_from_layers(example) or not all(fits(x, runtime.precision) for x in example.feeds):
        return False
    if "expect" not in example.values:  # both sides then see the same numbers
        example.feeds = [rounded(x, runtime.precision) for x in example.feeds]
    want = expected_of(example)
    if all(y.size and fits(y, runtime.precision) for y in want):
        with contextlib.suppress(*[pnnx_py.UnsupportedError] * bool(runtime.release)):
            runtime.assert_computes(runtime.convert(example.graph), example.feeds, want)
            return True
    return False


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", SHARES)
def test_examples_hold(name, stage, pytestconfig):
    runtime, tried, faults = copy.copy(runtime_named(name)), [], []
    # In fp16, these tiles put single elements of any 3×3 convolution of noise 20% off, which would hide a rule's error.
    runtime.options = runtime.options | {"use_winograd63_convolution": False}
    for example in chosen_examples(name, stage, pytestconfig.getoption("every_example")):
        try:
            tried.append(run_example(runtime, example))
        except (AssertionError, pnnx_py.PnnxError) as error:
            faults.append(f"{example.rule.name} with {example}: {str(error)[:300]}")
    assert not faults, "\n".join(faults)
    assert sum(tried) >= len(tried) / 2 > 0
