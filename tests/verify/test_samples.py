"""Samples as people have them: folders, photos, and files with something wrong."""

import numpy as np
import pytest
from PIL import Image
from support.command import command
from support.models import model_of, rand, saved

from pnnx_py import ModelError, OptionError
from pnnx_py._verify.model.samples import Samples

ORANGE = (250, 120, 10)


def manifest(shape, dtype="float32", assumes=(), **sizes):
    entry = {"name": "x", "blob": "in0", "dtype": dtype, "shape": shape}
    return {"inputs": [entry], "assumes": assumes, "sample_sizes": [sizes]}


def fed(path, *arguments, **sizes):
    return Samples([path], manifest(*arguments, **sizes))[0].feeds["x"]


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (1000, 500), ORANGE).save(tmp_path / "a.png")
    return tmp_path / "a.png"


@pytest.mark.parametrize(
    ("shape", "axis"), [([1, 3, 8, 6], 1), ([1, 8, 6, 3], 3), ([3, 8, 6], 0), ([8, 6, 3], 2), ([2, 3, 8, 6], 1)]
)
def test_a_photo_takes_the_inputs_layout(photo, shape, axis):
    pixels = fed(photo, shape, "int32")
    assert list(pixels.shape) == shape and (np.moveaxis(pixels, axis, -1) == ORANGE).all()
    np.testing.assert_allclose(fed(photo, shape), pixels / 255, rtol=1e-6)


@pytest.mark.parametrize("shape", [[1, 1, 8, 6], [1, 8, 6, 1], [1, 8, 6], [8, 6]])
def test_a_grey_input_gets_the_luminance(photo, shape):
    np.testing.assert_array_equal(fed(photo, shape, "int32"), np.full(shape, 146))


@pytest.mark.parametrize(
    ("image", "colour"),
    [
        (Image.new("L", (9, 9), 77), (77, 77, 77)),
        (Image.new("I;16", (9, 9), 77 * 257), (77, 77, 77)),
        (Image.new("LA", (9, 9), (77, 10)), (77, 77, 77)),
        (Image.new("RGBA", (9, 9), (*ORANGE, 0)), ORANGE),
        (Image.new("RGB", (9, 9), ORANGE).quantize(), ORANGE),
    ],
)
def test_every_mode_gives_rgb(tmp_path, image, colour):
    image.save(tmp_path / "a.PNG")
    assert (fed(tmp_path, [1, 4, 4, 3], "int32") == colour).all()


def test_a_photo_is_turned_upright(tmp_path):
    exif, sideways = Image.Exif(), np.zeros((16, 32), np.uint8)
    exif[0x0112], sideways[:, :16] = 6, 255  # turned clockwise, the left half is on top
    Image.fromarray(sideways).save(tmp_path / "a.JPG", exif=exif)
    pixels = fed(tmp_path, [1, 1, "h", "w"], h=4, w=4)[0, 0]
    assert pixels.shape == (32, 16) and pixels[:16].min() > 0.9 and pixels[16:].max() < 0.1


@pytest.mark.parametrize(
    ("shape", "assumes", "wanted"),
    [
        (["n", 3, "h", "w"], [], (1, 3, 320, 640)),
        (["n", 3, "h", "w"], ["h % 48 == 0", "w <= 500", "n >= 2"], (2, 3, 336, 500)),
        ([1, 3, "h", "w"], ["h == w"], (1, 3, 320, 320)),
        ([1, 3, 48, "w"], [], (1, 3, 48, 96)),
    ],
)
def test_open_sizes_keep_the_proportions_as_far_as_the_model_allows(photo, shape, assumes, wanted):
    assert fed(photo, shape, assumes=assumes, n=4, h=48, w=48).shape == wanted


def test_the_summary_says_what_became_of_a_folder(tmp_path, photo):
    model = saved(model_of("(float[1,3,8,6] x) => (y) { y = Conv(x, w) }", w=rand(16, 3, 3, 3)), tmp_path / "out")
    for stray in ("Thumbs.db", "._a.png"):
        (tmp_path / stray).write_text("no photo")
    status, text = command("convert", model, "--sample", tmp_path, "--verify")
    assert status == 0 and "left out 'Thumbs.db':" in text, text
    assert "1 photo(s) for 'x' were stretched to 6×8, and divided by 255" in text


def test_a_folder_of_folders(tmp_path):
    for name in ("cats", "dogs", ".cache"):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "0.npy", rand(4))
    assert len(Samples([tmp_path], manifest([4]))) == 2


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((0, 4)), "in a.npy, 'x' is empty"),
        (np.ones((4, 3)), r"in a.npy, 'x' has the shape \[4, 3\]"),
        (np.ones((3, 4)), "a.npy has the sizes n=3, but the model needs n % 2 == 0"),
        *((np.array([[1, 2, 3, bad]] * 2), "in a.npy, 'x' is not finite") for bad in (np.nan, -np.inf, 1e300)),
    ],
)
def test_a_bad_array_is_named(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(OptionError, match=message):
        fed(tmp_path, ["n", 4], assumes=["n % 2 == 0"])


def test_a_mask_may_hold_minus_infinity():
    assert fed(np.array([0, -np.inf]), [2])[1] == -np.inf


@pytest.mark.parametrize("length", [0, 100])
def test_a_damaged_photo_is_named(photo, length):
    photo.write_bytes(photo.read_bytes()[:length])
    with pytest.raises(OptionError, match=r"cannot read .*a\.png"):
        fed(photo, [1, 3, 8, 8])


def test_samples_must_differ_for_calibration():
    Samples([np.zeros(4), rand(4)], manifest([4])).check_varied()
    Samples([rand(4)], manifest([4])).check_varied()
    for arrays, message in (([rand(4), rand(4)], "all alike"), ([np.zeros(4), np.ones(4)], "blank")):
        with pytest.raises(OptionError, match=f"'sample 0', 'sample 1' are {message}"):
            Samples(arrays, manifest([4])).check_varied()


def test_an_assumption_is_only_arithmetic():
    with pytest.raises(ModelError, match="damaged"):
        fed(rand(4), ["n"], assumes=["n.real == 4"])
