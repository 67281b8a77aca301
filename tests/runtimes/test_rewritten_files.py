"""ncnn's own tools write floats with seven digits. Whole numbers do not depend on the eighth."""

import re

import numpy as np
import pytest
from support.checks import run_files
from support.models import model_of

import pnnx_py

COMPARISONS = {
    "GreaterOrEqual": np.greater_equal,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "Less": np.less,
    "Equal": np.equal,
}


@pytest.mark.parametrize("bound", [2, -2, 5000])
@pytest.mark.parametrize("comparison", COMPARISONS)
def test_integers_compare_right_with_seven_digits(tmp_path, comparison, bound):
    x = bound + np.arange(-8, 8)
    conversion = pnnx_py.convert(model_of(f"(int64[16] x) => (y) {{ y = {comparison}(x, c) }}", c=np.array(bound)))
    param, weights, *_ = conversion.save(tmp_path)
    param.write_text(re.sub(r"\d\.\d{8}e[-+]\d+", lambda number: f"{float(number[0]):e}", param.read_text()))
    [y] = run_files(param, weights, conversion.manifest, [x])
    np.testing.assert_array_equal(y, COMPARISONS[comparison](x, bound))
