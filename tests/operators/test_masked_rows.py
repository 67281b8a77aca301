"""`y[m] = f(x[m])` is dense where `f` treats each row alone, and right in any case."""

import numpy as np
import pytest
from support.checks import check, layers
from support.models import model_of, rand

# As PyTorch exports it, for a mask of rows.
MASKED = """(float[2,n,16] x) => (y) {{
    first = Gather<axis=2>(x, zero)  mask = Greater(first, none)
    found = NonZero(mask)  points = Transpose(found)  rows = GatherND(x, points)
    {}
    column = Unsqueeze(mask, last)  size = Shape(x)  wide = Expand(column, size)
    places = NonZero(wide)  targets = Transpose(places)  count = Shape<end=1>(targets)
    flat = Reshape(new, last)  updates = Slice(flat, start, count)  y = ScatterND(x, targets, updates) }}"""
CONSTANTS = {"zero": 0, "none": 0.0, "last": [-1], "start": [0], "end": [1], "w": rand(16, 16), "one": 1}


def converted(nodes):
    feeds = [{"x": x} for x in (rand(2, 9, 16), -abs(rand(2, 3, 16)), abs(rand(2, 1, 16)))]
    return layers(check(model_of(MASKED.format(nodes), **CONSTANTS), *feeds))


@pytest.mark.parametrize(
    "nodes",
    [
        "new = Softmax(rows)",
        "new = CumSum(rows, one)",
        "top = ReduceMax(rows, last)  new = Sub(rows, top)",
        # The rows that the model leaves out would be NaN.
        "lead = Slice(rows, start, end, last)  root = Sqrt(lead)  t = Mul(rows, root)  new = MatMul(t, w)",
    ],
)
def test_rows_that_are_treated_alone(nodes):
    assert "DetectionOutput" not in converted(nodes)


@pytest.mark.parametrize(
    "nodes",
    [
        "new = CumSum(rows, zero)",
        "total = ReduceSum(rows, start)  new = Sub(rows, total)",
        "n = Size(rows)  k = Cast<to=1>(n)  new = Add(rows, k)",
        "t = Transpose(rows)  pairs = MatMul(rows, t)  new = MatMul(pairs, rows)",
        "new = Transpose(rows)",
    ],
)
def test_rows_that_meet(nodes):
    assert "DetectionOutput" in converted(nodes)


def test_a_mask_from_the_longest_length_takes_the_size_of_what_it_masks():
    text = """(float[2,9] x, int64[2,1] lengths) => (y) {
        longest = ReduceMax<keepdims=0>(lengths)  steps = Range(zero, longest, one)
        mask = Less(steps, lengths)  y = Where(mask, x, none) }"""
    conversion = check(model_of(text, **CONSTANTS), {"x": rand(2, 9), "lengths": np.array([[4], [9]])})
    assert conversion.manifest["outputs"][0]["shape"] == [2, 9]
