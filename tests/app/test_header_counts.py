"""`--cpp` for models whose sizes depend on the data."""

from pathlib import Path

import numpy as np
import pytest
from support.cpp import counting, results_of, tensor
from support.models import model_of, rand

import pnnx_py
from pnnx_py._verify.runtimes import run_onnx

DETECTOR = model_of(
    """(float[1,3,h,w] image, float gain) => (boxes, kept) {
        features = Conv<strides=[4,4]>(image, weight)
        active = Sigmoid(features)
        flat = Reshape(active, rows)
        corners, raw = Split<axis=1>(flat, parts)
        all = Transpose<perm=[0,2,1]>(corners)
        scores = Mul(raw, gain)
        kept = NonMaxSuppression(all, scores, most, overlap, least)
        index = Gather<axis=1>(kept, two)
        boxes = Gather<axis=1>(all, index) }""",
    weight=rand(16, 3, 4, 4) / 4,
    rows=[1, 16, -1],
    parts=[4, 12],
    most=[5],
    overlap=[0.3],
    least=[0.8],
    two=2,
)
MODELS = {
    "detector": DETECTOR,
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
        pnnx_py.convert(model, std=20 if model is DETECTOR else None).save(folder, stem, cpp=True)
    return results_of(Path(__file__).with_name("detector.cpp"), folder)


@pytest.mark.parametrize(("label", "gain"), [("some", 1), ("none", 0)])
def test_a_detector_gives_as_many_boxes_as_it_finds(printed, label, gain):
    feeds = {"image": counting(1, 12, 16, 3).transpose(0, 3, 1, 2) / 20, "gain": np.array(gain, np.float32)}
    boxes, kept = run_onnx(DETECTOR.SerializeToString(), feeds)
    assert (len(kept) > 1) == bool(gain)
    np.testing.assert_array_equal(tensor(printed[f"{label} kept"]), kept)
    np.testing.assert_allclose(tensor(printed[f"{label} boxes"]), boxes, atol=1e-4, strict=True)


@pytest.mark.parametrize(("label", "second"), [("merged", 3), ("merged and empty", 0)])
def test_counts_tell_the_sizes_that_share_an_axis_of_the_mat(printed, label, second):
    want = np.broadcast_to(np.float32([1, 2, 3]), (2, second, 4, 5, 1, 3))
    np.testing.assert_array_equal(tensor(printed[label]), want, strict=True)


def test_a_check_on_values_is_named(printed):
    assert tensor(printed["check holds"]).tolist() == [1, 3, 5]
    assert printed["check fails"].endswith("the model needs size0 == 3, where size0 comes from Range 'r'")
