"""`--ncnn-version`, on the real wheels of older releases.

Each is looked for in the folder `$OLD_NCNN/RELEASE`, where `.ci/run` puts it.
"""

import os
import re
from pathlib import Path

import pytest
from command import command
from support import check, layers, model_of, rand, random_feeds, saved

import pnnx_py

RELEASES = [20250503, 20260526]
# Each output needs something that 20250503 lacks or gets wrong, if lowered the usual way.
MODEL = """(float[2,16,3,5] x, float[16,n] open)
    => (erf, norm, rows_norm, summed, flipped, tiled, sign, soft, cropped) {
    erf = Erf(x)
    norm = LayerNormalization(x, gamma)
    matrix = Flatten<axis=3>(x)
    rows_norm = LayerNormalization(matrix, gamma)
    summed = CumSum(x, two)
    flipped = Slice(x, last, before_first, last, last)
    tiled = Tile(x, repeats)
    sign = Sign(x)
    soft = Softplus(x)
    rows = Shape<start=1>(open)
    half = Div(rows, two)
    cropped = Slice(open, half, rows, last) }"""


def model():
    return model_of(MODEL, gamma=rand(5), two=2, last=[-1], before_first=[-9], repeats=[1, 2, 1, 1])


@pytest.fixture(params=RELEASES)
def release(request, monkeypatch):
    """ncnn runs in a process of its own, which then finds the old wheel first."""
    folder = Path(os.environ.get("OLD_NCNN", ""), str(request.param))
    if not folder.is_dir():
        pytest.skip(f"needs: pip install --no-deps --target $OLD_NCNN/{request.param} ncnn==1.0.{request.param}")
    monkeypatch.setenv("PYTHONPATH", str(folder.resolve()))
    return request.param


def test_the_result_is_right_on_the_release_asked_for(release, tmp_path):
    status, text = command("convert", saved(model(), tmp_path), "--ncnn-version", release, "--verify")
    assert status == 0 and f"ncnn 1.0.{release}" in text, text
    assert float(re.search(r"'rows_norm' +\S+ +(\S+)", text)[1]) < 1e-5


def test_the_usual_result_is_right_exactly_from_the_release_that_it_states(release, tmp_path):
    status, text = command("convert", saved(model(), tmp_path), "--verify")
    assert "needs ncnn 20260526 or newer" in text and status == (0 if release >= 20260526 else 3), text


def test_a_newer_layer_gives_way_to_older_ones():
    flip = model_of("(float[16,5] x) => (y) { y = Slice(x, last, end, last, last) }", last=[-1], end=[-9])
    newest, older = pnnx_py.convert(flip), pnnx_py.convert(flip, ncnn_version=20250503)
    assert (layers(newest), newest.manifest["ncnn_version"]) == (["Flip"], 20250916)
    assert "Flip" not in layers(older) and older.manifest["ncnn_version"] == 20241226


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_doubling_an_open_size_needs_no_shape_expression(mode):
    model = model_of(f'(float[1,16,h,w] x) => (y) {{ y = Resize<mode="{mode}">(x, , by) }}', by=[1.0, 1, 2, 4])
    assert layers(check(model, random_feeds(model, h=3, w=5), ncnn_version=20241226)) == ["Interp"]


def test_what_has_no_older_form_is_refused():
    swap = model_of("(float[16,h,w] x) => (y) { s = Shape(x) t = Gather(s, i) [swap] y = Reshape(x, t) }", i=[0, 2, 1])
    with pytest.raises(pnnx_py.UnsupportedError, match=r"(?s)'swap'.*open size needs ncnn 20250428, but"):
        pnnx_py.convert(swap, ncnn_version=20241226)


@pytest.mark.parametrize(("date", "message"), [(2025, "is a date"), (20251301, "is a date"), (20200101, "too old")])
def test_a_release_is_a_date_that_is_supported(date, message):
    with pytest.raises(pnnx_py.OptionError, match=message):
        pnnx_py.convert(model(), ncnn_version=date)
