"""Operators that keep some elements give their true length, which may be 0."""

import numpy as np
import pytest
from support.checks import check, check_exactly
from support.models import model_of, rand
from support.runtimes import runtime_named

import pnnx_py

RANDOM = np.random.default_rng(0)


def suppression(batch=1, classes=1, centred=0, most=999, overlap=0.4137, least=0.5):
    text = f"""(float[{batch},n,4] boxes, float[{batch},{classes},n] scores) => (kept) {{
        kept = NonMaxSuppression<center_point_box={centred}>(boxes, scores, most, overlap, least) }}"""
    return model_of(text, most=[most], overlap=[overlap], least=[least])


def frame(n, batch=1, classes=1, gain=1.0):
    """On a grid, so that scores tie and boxes repeat, have no area or have their corners exchanged."""
    boxes, scores = RANDOM.integers(0, 8, (batch, n, 4)), RANDOM.integers(0, 9, (batch, classes, n)) / 8
    return {"boxes": np.float32(boxes), "scores": np.float32(scores * gain)}


@pytest.mark.parametrize(("batch", "classes", "centred", "most"), [(1, 1, 0, 999), (2, 3, 0, 4), (1, 16, 1, 2)])
def test_suppression_keeps_the_same_boxes_in_the_same_order(batch, classes, centred, most):
    frames = [frame(n, batch, classes, gain) for n, gain in [(200, 1), (1, 1), (33, 1), (33, 0)]]
    check_exactly(suppression(batch, classes, centred, most), *frames, input_shapes={"boxes": [batch, "n", 4]})


def test_suppression_keeps_more_boxes_than_one_digit_pair_of_a_size_counts():
    places = np.arange(5000, dtype=np.float32)[None, :, None]
    check_exactly(suppression(most=9999), {"boxes": places + np.float32([0, 0, 1, 1]), "scores": 9 + rand(1, 1, 5000)})


def test_a_run_time_overlap_is_refused_with_advice_that_works():
    text = """(float[1,9,4] boxes, float[1,1,9] scores, float[1] overlap) => (kept) {
        kept = NonMaxSuppression(boxes, scores, most, overlap) }"""
    with pytest.raises(pnnx_py.UnsupportedError, match="--input-value overlap="):
        pnnx_py.convert(model := model_of(text, most=[5]))
    assert pnnx_py.verify(model, pnnx_py.convert(model, input_values={"overlap": 0.3}))


TWO_STAGES = model_of(
    """(float[1,40,4] boxes, float[1,1,40] scores, float[1,16,8,8] features) => (rois, masks, total) {
        kept = NonMaxSuppression(boxes, scores, most, overlap, least)
        index = Gather<axis=1>(kept, two)  image = Gather<axis=1>(kept, zero)
        all = Gather(boxes, zero)  rois = Gather(all, index)
        crops = RoiAlign<output_height=3, output_width=3, sampling_ratio=2>(features, rois, image)
        logits = Conv<pads=[1,1,1,1]>(crops, w)  masks = Sigmoid(logits)
        total = ReduceSum<keepdims=0>(rois) }""",
    most=[6],
    overlap=[0.4137],
    least=[0.5],
    zero=0,
    two=2,
    w=rand(16, 16, 3, 3) / 12,
)


@pytest.mark.parametrize("name", ["host", "arm"])
def test_a_frame_with_no_boxes_runs_through_a_second_stage(name):
    frames = [frame(40, gain=gain) | {"features": rand(1, 16, 8, 8)} for gain in (1, 0)]
    for corners in (feeds["boxes"].reshape(40, 2, 2) for feeds in frames):
        corners.sort(axis=1)
    outputs = runtime_named(name).check(TWO_STAGES, *frames).manifest["outputs"]
    assert [entry.get("count") for entry in outputs] == [{"blob": "count0", "axis": 0}] * 2 + [None]


def test_non_zero_lists_none_some_or_all_places():
    masks = [np.zeros((16, 5), bool), rand(16, 5) > 1, np.ones((16, 300), bool), np.ones((16, 1), bool)]
    check_exactly(model_of("(bool[16,n] x) => (y) { y = NonZero(x) }"), *({"x": mask} for mask in masks))


def test_compress_copies_what_is_not_finite():
    x = np.where(rand(5, 16) > 1, np.float32([[np.nan], [np.inf], [-np.inf], [0], [np.nan]]), rand(5, 16))
    model = model_of("(float[5,16] x, bool[5] keep) => (y) { y = Compress<axis=0>(x, keep) }")
    check_exactly(model, *({"x": x, "keep": np.array(keep, bool)} for keep in ([0, 1, 0, 1, 1], [0] * 5, [1] * 5)))


@pytest.mark.parametrize("in_order", [0, 1])
def test_unique_gives_values_first_places_inverse_and_counts(in_order):
    model = model_of(f"(int64[n] x) => (y, a, b, c) {{ y, a, b, c = Unique<sorted={in_order}>(x) }}")
    check_exactly(model, *({"x": x} for x in [RANDOM.integers(-9, 9, 70), np.full(5, 3), np.array([7])]))


def test_what_is_made_of_nothing_ignores_the_filler():
    text = """(float[5,16] x, bool[5] keep) => (sum, joined, product) {
        rows = Compress<axis=0>(x, keep)  logs = Log(rows)
        sum = ReduceSum(logs, first)  joined = Concat<axis=0>(logs, x, rows)
        turned = Transpose(logs)  product = MatMul(turned, rows) }"""
    x = np.abs(rand(5, 16)) * np.float32([[-1], [1], [1], [1], [-1]])
    check(model_of(text, first=[0]), *({"x": x, "keep": np.array(keep, bool)} for keep in ([0, 1, 0, 1, 0], [0] * 5)))
