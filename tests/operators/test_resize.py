"""Resize in all its modes. Interp is used wherever it gives the same result."""

import numpy as np
import pytest
from support.checks import check, layers
from support.models import model_of, rand

ORIGINS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


def resize(shape, mode, origin="half_pixel", more="", **given):
    inputs = "x, , scales" if "scales" in given else "x, , , sizes"
    attributes = f'mode="{mode}", coordinate_transformation_mode="{origin}"{more}'
    return model_of(f"(float[{shape}] x) => (y) {{ y = Resize<{attributes}>({inputs}) }}", **given)


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_scales_that_give_no_whole_size(mode, origin):
    sizes = [{"x": rand(1, 16, h, w)} for h, w in [(7, 9), (10, 4)]]
    check(resize("1,16,7,9", mode, origin, scales=[1, 1, 1.7, 0.6]))
    check(resize("1,16,h,w", mode, origin, scales=[1, 1, 1.7, 0.6]), *sizes)


@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
def test_nearest_at_ratios_where_interp_picks_other_pixels(rounding):
    check(resize("1,16,14,26", "nearest", "asymmetric", f', nearest_mode="{rounding}"', sizes=[1, 16, 46, 22]))


@pytest.mark.parametrize("more", [", antialias=1", ", antialias=1, exclude_outside=1", ", cubic_coeff_a=-0.5"])
def test_filters(more):
    model = resize("1,16,h,w", "cubic", more=more, sizes=[1, 16, 5, 6])
    check(model, {"x": rand(1, 16, 17, 4)}, {"x": rand(1, 16, 5, 31)})


@pytest.mark.parametrize(
    ("shape", "scales"),
    [("2,16,7", [1, 1, 3]), ("2,16,3,4,5", [1, 1, 2, 2, 2]), ("2,4,5,16", [1, 2, 2, 1]), ("1,16,4,5", [1, 1, 2, 1])],
)
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_every_layout_reaches_interp(shape, scales, mode):
    made = layers(check(resize(shape, mode, scales=np.float32(scales))))
    assert set(made) - {"Reshape", "Permute"} == {"Interp"}


@pytest.mark.parametrize(("mode", "scale"), [("nearest", 2.0), ("linear", 2.0), ("cubic", 4.0), ("linear", 0.5)])
def test_open_sizes_reach_interp(mode, scale):
    model = resize("1,16,h,w", mode, scales=[1, 1, scale, scale])
    made = layers(check(model, {"x": rand(1, 16, 7, 8)}, {"x": rand(1, 16, 4, 13)}))
    assert set(made) - {"Crop"} == {"Interp"}


def test_a_long_axis_is_gathered():
    assert "Gemm" not in layers(check(resize("1,16,700", "linear", "asymmetric", sizes=[1, 16, 900])))


def test_an_old_export_takes_its_size_from_another_tensor():
    model = model_of(
        """(float[1,16,h,w] x, float[1,16,p,q] other) => (y) {
            old = Shape(x)
            new = Shape(other)
            a = Cast<to=1>(new)
            b = Cast<to=1>(old)
            scales = Div(a, b)
            y = Upsample<mode="nearest">(x, scales) }""",
        opset=9,
    )
    assert layers(check(model, {"x": rand(1, 16, 4, 8), "other": rand(1, 16, 7, 20)})).count("Interp") == 1


def test_opset_10_rounds_up_when_it_shrinks():
    check(model_of("(float[1,16,4,7] x) => (y) { y = Resize(x, scales) }", opset=10, scales=[1, 1, 0.6, 0.6]))


def test_the_region_to_crop_can_be_an_input():
    model = model_of(
        """(float[1,16,5,6] x, float[4] roi) => (y) {
            y = Resize<mode="linear", coordinate_transformation_mode="tf_crop_and_resize", axes=[2,3],
                extrapolation_value=7.0>(x, roi, , sizes) }""",
        sizes=[4, 9],
    )
    check(model, {"x": rand(1, 16, 5, 6), "roi": np.float32([0.1, -0.2, 0.8, 1.1])})


def test_scales_may_be_an_input():
    model = model_of("(float[1,16,4,4] x, float[4] scales) => (y) { y = Resize(x, , scales) }")
    check(model, *({"x": rand(1, 16, 4, 4), "scales": np.float32([1, 1, *s])} for s in ([2, 3], [1.5, 0.5])))
