"""`--cpp` for models whose sizes depend on the data."""

from pathlib import Path

import numpy as np
import pytest
from support.cpp import results_of, tensor
from support.models import model_of

import pnnx_py

MODELS = {
    "expanded": model_of("(float[3] v, int64[6] s) => (y) { y = Expand(v, s) }"),
    "checked": model_of(
        "(float[3] v, int64 end) => (y) { r = Range(zero, end, one)\n f = Cast<to=1>(r)\n y = Add(f, v) }",
        zero=0,
        one=1,
    ),
}


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counts")
    for stem, model in MODELS.items():
        pnnx_py.convert(model).save(folder, stem, cpp=True)
    return results_of(Path(__file__).with_name("detector.cpp"), folder)


@pytest.mark.parametrize(("label", "second"), [("merged", 3), ("merged and empty", 0)])
def test_counts_tell_the_sizes_that_share_an_axis_of_the_mat(printed, label, second):
    want = np.broadcast_to(np.float32([1, 2, 3]), (2, second, 4, 5, 1, 3))
    np.testing.assert_array_equal(tensor(printed[label]), want, strict=True)


def test_a_check_on_values_is_named(printed):
    assert tensor(printed["check holds"]).tolist() == [1, 3, 5]
    assert printed["check fails"].endswith("the model needs size0 == 3, where size0 comes from Range 'r'")
