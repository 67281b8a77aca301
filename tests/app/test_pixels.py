"""`--mean`, `--std` and `--swap-rb`: the blob takes what `from_pixels` gives."""

import json

import ncnn
import numpy as np
import pytest
from support.checks import assert_close, layers
from support.command import command, pnnx
from support.models import model_of, rand, saved
from support.runtimes import runtime_named

import pnnx_py
from pnnx_py._verify.runtimes import run_onnx

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
PHOTO = np.random.default_rng(0).integers(0, 256, (10, 12, 4), np.uint8)
PIXEL_TYPES = {1: "PIXEL_GRAY", 3: "PIXEL_RGB", 4: "PIXEL_RGBA"}
CONV = "y = Conv<pads=[1,1,1,1]>(t, w, b)"
TO_NCHW = "t = Transpose<perm=[0,3,1,2]>"


def network(declared, first="t = Identity(x)", conv=CONV, channels=3):
    weights = {"w": rand(16, channels, 3, 3), "b": rand(16), "s": 1 / 255}
    return model_of(f"({declared} x) => (y) {{ {first}\n {conv} }}", **weights)


def check_on_photo(model, folder, arrange, channels=3, **options):
    """Feeds a real `from_pixels` Mat. `arrange` makes the model's input of normalised [h,w,c] pixels."""
    conversion, photo = pnnx_py.convert(model, **options), np.ascontiguousarray(PHOTO[..., :channels])
    tensor = (photo - np.float32(options.get("mean", 0))) / np.float32(options.get("std", 1))
    tensor = tensor[..., [2, 1, 0, 3][:channels]] if options.get("swap_rb") else tensor
    want = run_onnx(model.SerializeToString(), {"x": np.ascontiguousarray(arrange(tensor))})[0]
    param, weights, *_ = conversion.save(folder)
    with ncnn.Net() as net:
        net.opt.use_fp16_storage = net.opt.use_bf16_storage = False
        assert not net.load_param(str(param)) and not net.load_model(str(weights))
        with net.create_extractor() as extractor:
            extractor.input(
                "in0", ncnn.Mat.from_pixels(photo, getattr(ncnn.Mat.PixelType, PIXEL_TYPES[channels]), 12, 10)
            )
            assert_close([np.array(extractor.extract("out0")[1]).reshape(want.shape)], [want])
    return conversion


def nchw(tensor):
    return tensor.transpose(2, 0, 1)[None]


@pytest.mark.parametrize("conv", [CONV, "y = Conv(t, w, b)"])
@pytest.mark.parametrize(
    ("options", "most_layers"),
    [
        ({"mean": MEAN, "std": STD}, 2),
        ({"mean": MEAN, "std": STD, "swap_rb": True}, 2),
        ({"mean": 127.5, "std": 127.5}, 2),
        ({"std": 255, "swap_rb": True}, 1),
        ({"swap_rb": True}, 1),
    ],
)
@pytest.mark.parametrize("last", [False, True])
def test_the_first_convolution_takes_all_but_the_shift(tmp_path, conv, options, most_layers, last):
    model = network("float[1,h,w,3]", f"{TO_NCHW}(x)", conv) if last else network("float[1,3,h,w]", conv=conv)
    conversion = check_on_photo(model, tmp_path, (lambda x: x[None]) if last else nchw, **options)
    assert sum(layer != "MemoryData" for layer in layers(conversion)) <= most_layers


@pytest.mark.parametrize(("dtype", "mean"), [("uint8", 0), ("int32", 0), ("int8", 128)])
@pytest.mark.parametrize("swap_rb", [False, True])
def test_an_integer_model_takes_floats_too(tmp_path, dtype, mean, swap_rb):
    model = network(f"{dtype}[1,10,12,3]", f"f = Cast<to=1>(x)\n m = Mul(f, s)\n {TO_NCHW}(m)")
    conversion = check_on_photo(model, tmp_path, lambda x: x[None].astype(dtype), mean=mean, swap_rb=swap_rb)
    assert conversion.manifest["inputs"][0]["dtype"] == "float32"
    assert mean or layers(conversion) == ["Convolution"]


@pytest.mark.parametrize(
    ("shape", "channels", "arrange"),
    [
        ("1,1,h,w", 1, nchw),
        ("1,h,w,1", 1, lambda x: x[None]),
        ("1,10,12", 1, lambda x: x[None, ..., 0]),
        ("10,12", 1, lambda x: x[..., 0]),
        ("3,h,w", 3, lambda x: nchw(x)[0]),
        ("10,12,3", 3, lambda x: x),
        ("1,1,3,h,w", 3, lambda x: nchw(x)[None]),
        ("1,4,h,w", 4, nchw),
        ("1,h,w,4", 4, lambda x: x[None]),
    ],
)
def test_every_form_of_image_is_a_mat_of_three_axes(tmp_path, shape, channels, arrange):
    model = model_of(f"(float[{shape}] x) => (y) {{ t = Softmax(x)\n y = Flatten<axis=0>(t) }}")
    options = {"mean": [*MEAN, 9][:channels], "std": 50, "swap_rb": channels > 1}
    conversion = check_on_photo(model, tmp_path, arrange, channels, **options)
    assert len(conversion.manifest["inputs"][0]["mat_axes"]) == 3


@pytest.mark.parametrize("conv", [CONV, "y = Conv(t, w, b)"])
def test_faint_weights_survive_fp16(conv):
    """Most weights would be below fp16's normal numbers, once they are divided by 255."""
    model = model_of(f"(float[1,3,10,12] t) => (y) {{ {conv} }}", w=rand(16, 3, 3, 3) / 100, b=np.zeros(16))
    pixels, arm = nchw(PHOTO[..., :3]).astype(np.float32), runtime_named("arm")
    want = run_onnx(model.SerializeToString(), {"t": (pixels - 120) / 255})
    arm.assert_computes(pnnx_py.convert(model, mean=120, std=255), [pixels], want)


def test_the_command_names_inputs_and_the_manifest_tells(tmp_path):
    text = "(float[1,3,h,w] left, uint8[1,h,w,3] right, float[1] k) => (y) {"
    text += f"f = Cast<to=1>(right)\n {TO_NCHW}(f)\n y = Sum(left, t, k) }}"
    flags = ["--mean", "left=1,2,3", "--std", "left=2", "--mean", "in1=0", "--swap-rb"]
    done = pnnx("convert", saved(model_of(text), tmp_path), *flags)
    left, right, k = json.loads((tmp_path / "model.ncnn.json").read_text())["inputs"]
    assert left["pixels"] == {"mean": [1, 2, 3], "std": [2, 2, 2], "swap_rb": True} and "pixels" not in k
    assert (right["dtype"], right["shape"], right["mat_axes"]) == ("float32", [1, "h", "w", 3], [[3], [1], [2]])
    assert "from_pixels" in done.stdout


def test_a_saved_graph_is_the_models_own(tmp_path):
    path = saved(network("uint8[1,10,12,3]", f"f = Cast<to=1>(x)\n {TO_NCHW}(f)"), tmp_path)
    assert not command("convert", path, "--swap-rb", "--save-ir").status
    first = (tmp_path / "model.ncnn.bin").read_bytes()
    assert pnnx_py.convert(tmp_path / "model.pnnx.param", swap_rb=True).save(tmp_path)[1].read_bytes() == first


def test_levels_for_pixels_up_to_one_get_a_note():
    notes = pnnx_py.convert(network("float[1,3,8,8]"), mean=[0.485, 0.456, 0.406], std=0.22).graph.notes
    assert any("multiply them by 255" in note for note in notes)


@pytest.mark.parametrize(
    ("inputs", "flags", "message"),
    [
        ("float[1,3,8,8] x", "--std 1,0,1", "cannot be 0"),
        ("float[1,3,8,8] x", "--mean 1,2", "one for each of 3 or 4 channels"),
        ("float[1,3,8,8] x", "--mean nan", "finite"),
        ("float[1,3,8,8] x", "--mean red", "expected [NAME=]R,G,B"),
        ("float[1,3,8,8] x", "--mean 1 --mean 2", "twice"),
        ("float[1,3,8,8] x", "--mean 1 --mean x=2", "twice"),
        ("float[1,3,8,8] x", "--mean y=1", "no input 'y'"),
        ("float[1,3,8,8] x", "--mean 1,2,3 --std 1,2,3,4", "3 numbers in --mean, but 4"),
        ("float[1,1,8,8] x", "--mean 1,2,3", "no image of 3 channels"),
        ("float[1,1,8,8] x", "--swap-rb", "is grey"),
        ("float[1,784] x", "--std 255", "no image"),
        ("float[1,c,h,w] x", "--std 255", "fix its channels with --input-shape"),
        ("uint8[1,8,8,3] x", "--std 255", "needs only --mean 0"),
        ("int8[1,8,8,3] x", "--mean 0", "needs only --mean 128"),
        ("float[1,3,8,8] x, float[1,3,8,8] z", "--std 255", "say which input"),
    ],
)
def test_what_cannot_be_meant_is_refused(tmp_path, inputs, flags, message):
    outcome = command("convert", saved(model_of(f"({inputs}) => (y) {{ y = Abs(x) }}"), tmp_path), *flags.split())
    assert outcome.status and message in outcome.text
