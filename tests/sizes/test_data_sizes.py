"""A value serves as a size."""

import numpy as np
import pytest
from support.checks import check, check_exactly, run_conversion
from support.models import model_of, rand

import pnnx_py

RANGE = model_of("(int64 end) => (y) { y = Range(zero, end, one) }", zero=0, one=1)


def test_a_size_is_right_where_its_digits_carry():
    ends = [-3, 0, 1, 63, 64, 65, 4095, 4096, 4097, 64**3 - 1, 64**3]
    manifest = check_exactly(RANGE, *({"end": np.array(end)} for end in ends)).manifest
    assert manifest["data_sizes"] == {"size0": {"from": "Range 'y'", "most": 2**24 - 1}}
    assert manifest["outputs"][0]["count"] == {"blob": "count0", "axis": 0}


@pytest.mark.parametrize("end", [2**24, 2**24 + 70, 2**31 - 1])
def test_a_run_fails_past_the_bound(end):
    with pytest.raises(pnnx_py.RunError, match="cannot compute"):
        run_conversion(pnnx_py.convert(RANGE), [np.array(end)], [(end,)])


def test_a_size_from_data_divides_another():
    text = """(float[16,4] x, bool[16] keep, int64[1] width) => (y) {
        kept = Compress<axis=0>(x, keep)  shape = Concat<axis=0>(rest, width)  rows = Reshape(kept, shape)
        sums = ReduceSum<keepdims=0>(rows, last)  m = Greater(sums, zero)  found = NonZero(m)  at = Transpose(found)
        some = GatherND(rows, at)  flipped = Neg(some)  y = ScatterND(rows, at, flipped) }"""
    masks = np.arange(16) % 3 == 0, np.zeros(16, bool)
    runs = [{"x": rand(16, 4), "keep": keep, "width": np.array([n])} for keep in masks for n in (2, 8)]
    check(model_of(text, rest=[-1], last=[1], zero=np.float32(0)), *runs)


def test_a_run_fails_where_the_model_would():
    text = "(float[3] v, int64 end) => (y) { r = Range(zero, end, one)  f = Cast<to=1>(r)  y = Add(f, v) }"
    conversion = check(model_of(text, zero=0, one=1), {"v": rand(3), "end": np.array(3)})
    assert conversion.manifest["checks"] == ["size0 == 3"]
    with pytest.raises(pnnx_py.RunError, match="cannot compute"):
        run_conversion(conversion, [rand(3), np.array(4)], [(3,)])


@pytest.mark.parametrize(
    ("node", "values"),
    [
        ("Slice(x, zeros, v)", [[1, 16, 2, 99], [1, 3, -1, 1], [1, 16, 0, 4]]),
        ("Reshape(x, v)", [[1, 16, 6, 4], [0, -1, 2, 3]]),
        ("Expand(x, v)", [[3, 1, 1, 1], [1, 16, 4, 6]]),
        ("Tile(x, v)", [[1, 2, 1, 3], [1, 1, 0, 1]]),
        ("ConstantOfShape(v)", [[2, 16, 1, 3], [1, 0, 2, 2]]),
        ("Pad(x, v, , last)", [[1, 0, 2, 3], [-1, 0, 0, -2]]),
        ('Resize<mode="linear">(x, , , v)', [[1, 16, 7, 9], [1, 16, 2, 3]]),
    ],
)
def test_an_operator_takes_its_sizes_at_run_time(node, values):
    model = model_of(f"(float[1,16,4,6] x, int64[4] v) => (y) {{ y = {node} }}", zeros=[0] * 4, last=[2, 3])
    check(model, *({"x": rand(1, 16, 4, 6), "v": np.array(v)} for v in values))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_frame_is_shrunk_by_a_ratio_that_is_an_input(mode):
    text = f"""(float[1,16,h,w] x, float[1] ratio) => (y) {{ scales = Concat<axis=0>(ones, ratio, ratio)
        small = Resize<mode="{mode}", coordinate_transformation_mode="pytorch_half_pixel">(x, , scales)
        y = Conv<pads=[1,1,1,1]>(small, weight) }}"""
    feeds = [{"x": rand(1, 16, 13, 20), "ratio": np.float32([ratio])} for ratio in (0.125, 0.25, 0.37, 1, 1.5)]
    check(model_of(text, ones=[1.0, 1.0], weight=rand(16, 16, 3, 3) / 12), *feeds)


def test_frames_are_repeated_for_their_predicted_durations_and_convolved():
    text = """(float[1,16,n] x, float[n] durations) => (y) {
        whole = Ceil(durations)  ends = CumSum(whole, zero)  total = ReduceSum<keepdims=0>(whole)
        times = Range(start, total, step)  column = Unsqueeze(ends, last)  begun = Sub(ends, whole)
        starts = Unsqueeze(begun, last)  before = Less(times, column)  after = GreaterOrEqual(times, starts)
        inside = And(before, after)  path = Cast<to=1>(inside)  frames = MatMul(x, path)
        y = ConvTranspose<strides=[2]>(frames, w) }"""
    model = model_of(text, zero=0, start=0.0, step=1.0, last=[1], w=rand(16, 16, 4) / 8)
    check(model, *({"x": rand(1, 16, n), "durations": 3 * np.abs(rand(n))} for n in (1, 7, 50)))


def test_a_mask_from_the_longest_length_needs_no_size_from_data():
    text = """(float[3,n,16] x, int64[3] lengths) => (y) {
        longest = ReduceMax<keepdims=0>(lengths)  places = Range(zero, longest, one)
        column = Unsqueeze(lengths, second)  inside = Less(places, column)  mask = Cast<to=1>(inside)
        wide = Unsqueeze(mask, last)  y = Mul(x, wide) }"""
    feeds = [{"x": rand(3, n, 16), "lengths": np.array([2, n, 1])} for n in (9, 4)]
    conversion = check(model_of(text, zero=0, one=1, second=[1], last=[2]), *feeds, input_shapes={"x": [3, "n", 16]})
    assert "count" not in conversion.manifest["outputs"][0]
