"""pnnx's own command lines, through the installed command."""

import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from support.checks import assert_close, run_files
from support.command import command, pnnx
from support.models import model_of, rand, saved

from pnnx_py._verify.runtimes import run_onnx

NET = """(float[n,16,h,w] image, int64[1] shift) => (y) {
    c = Conv<pads=[1,1,1,1]>(image, weight)
    s = Cast<to=1>(shift)
    y = Add(c, s) }"""
SHAPES = "inputshape=[1,16,8,8]f32,[1]i64"


def net():
    return model_of(NET, weight=rand(16, 16, 3, 3))


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return saved(net(), tmp_path, "my-net.onnx")


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def input_shape(manifest):
    return json.loads(manifest.read_text())["inputs"][0]["shape"]


def test_the_defaults_and_file_names_are_pnnxs(model, tmp_path):
    pnnx(model.name, SHAPES)
    endings = [".ncnn.bin", ".ncnn.json", ".ncnn.param", ".pnnx.bin", ".pnnx.param", "_ncnn.py"]
    assert names(tmp_path) == ["my-net.onnx", *(f"my_net{ending}" for ending in endings)]
    assert (tmp_path / "my_net.ncnn.bin").stat().st_size < 3 * 16 * 16 * 9  # fp16
    assert input_shape(tmp_path / "my_net.ncnn.json") == [1, 16, 8, 8]


def test_axes_that_differ_stay_open_and_paths_are_followed(model, tmp_path):
    paths = ["ncnnparam=a/n.param", "ncnnbin=b/n.bin", "ncnnpy=c/n.py", f"pnnxparam={os.devnull}"]
    pnnx(model, SHAPES, "inputshape2=[1,16,12,12],[1]", "fp16=0", "optlevel=0", *paths, f"pnnxbin={os.devnull}")
    assert names(tmp_path) == ["a", "b", "c", "my-net.onnx"] and not os.path.isfile(os.devnull)  # noqa: PTH113
    manifest, feeds = json.loads((tmp_path / "a/n.json").read_text()), [rand(1, 16, 5, 9), np.array([3])]
    got = run_files(tmp_path / "a/n.param", tmp_path / "b/n.bin", manifest, feeds)
    assert_close([got[0][None]], run_onnx(net().SerializeToString(), dict(zip(["image", "shift"], feeds))))
    subprocess.run([sys.executable, "c/n.py"], check=True, capture_output=True)


def test_npy_files_give_the_shapes(model, tmp_path):
    for name, array in {"a": rand(2, 16, 8, 8), "b": rand(2, 16, 8, 6), "s": np.array([1])}.items():
        np.save(name, array)
    outcome = command(model, "input=a.npy,s.npy", "input2=b.npy,s.npy", "device=gpu", "pnnxpy=x.py")
    assert outcome.status == 0 and "device has no effect" in outcome.text and "pnnxpy has no effect" in outcome.text
    assert input_shape(tmp_path / "my_net.ncnn.json") == [2, 16, 8, "in0_3"]


def test_a_pnnx_param_is_converted_and_left_alone(model, tmp_path):
    assert command(model, SHAPES).status == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (tmp_path / "my_net.ncnn.bin").unlink()
    assert command("my_net.pnnx.param").status == 0
    assert all(
        path.read_bytes() == data for path, data in before.items() if ".pnnx." in path.name or path.suffix == ".bin"
    )


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("moduleop=models.Focus", 2, "moduleop is not served"),
        ("customop=a.so", 2, "customop is not served"),
        ("inputshapes=[1]", 2, "did you mean 'inputshape'"),
        ("fp16", 2, "expected KEY=VALUE"),
        ("fp16=yes", 2, "fp16 must be 0 or 1"),
        ("inputshape=1,16,8,8", 2, r"expected inputshape=[1,3,224,224]f32"),
        ("inputshape=[1,16,8,8]x64", 2, "expected inputshape="),
        ("inputshape=[1] input=a.npy", 2, "either inputshape or input"),
        (f"{SHAPES} inputshape2=[1,16,8]", 2, "the same numbers of inputs and of axes"),
        ("inputshape=[1,16,8,8]", 1, "the model has the inputs 'image', 'shift'"),
        (f"{SHAPES},[2]", 1, "more shapes than inputs"),
        ("inputshape=[1,16,8,8],[1]f32", 1, "'shift' is int64 in the model, not float32"),
        ("inputshape=[1,3,8,8],[1]", 1, "axis 1 of 'image' is fixed at 16"),
        ("input=my-net.onnx", 1, "as a .npy file"),
        ("ncnnparam=same ncnnbin=./same", 1, "it would replace another output"),
        ("ncnnbin=my-net.onnx", 1, "it would replace the model"),
        ("pnnxbin=.", 1, "it is a folder"),
    ],
)
def test_a_refusal_writes_nothing(model, tmp_path, words, status, message):
    outcome = command(model, *words.split())
    assert outcome.status == status and message in outcome.text
    assert names(tmp_path) == ["my-net.onnx"]


def test_a_checkpoint_is_not_torchscript(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", "")
    assert "is a checkpoint" in pnnx(tmp_path / "model.pt", "inputshape=[1,3,8,8]", status=1).stderr


def test_a_misspelt_command_is_not_taken_for_a_model():
    assert command("convret").status == 2
