"""What `convert` and `inspect` print and write."""

import importlib.metadata
import json
import os
import pty
import re
import runpy
import subprocess
import sys

import click
import numpy as np
import pytest
from support.checks import assert_close, check
from support.command import COMMAND, pnnx
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py._cli import cli

CLASSIFIER = """(float[batch,3,h,w] image) => (scores) {
    [conv] c = Conv(image, w, b)
    [same] r = Relu(c)
    [same] p = GlobalAveragePool(r)
    f = Flatten(p)
    scores = MatMul(f, m) }"""


def classifier():
    return model_of(CLASSIFIER, w=rand(16, 3, 3, 3), b=rand(16), m=rand(16, 10))


def test_convert_ends_with_a_summary_and_shows_no_progress_in_a_pipe(tmp_path):
    done = pnnx("convert", saved(classifier(), tmp_path), "--blob-name", "in0=data", "--blob-name", "scores=output")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    layers = (tmp_path / "model.ncnn.param").read_text().split()[1]
    for ending in (".ncnn.param", ".ncnn.bin", ".ncnn.json", "_ncnn.py"):
        assert f"wrote {(path := tmp_path / f'model{ending}')} ({path.stat().st_size:,} bytes)" in lines
    assert "input data float32 [3, h, w] 'image'" in lines and "output output float32 [10] 'scores'" in lines
    assert f"5 node(s) in, {layers} layer(s) out" in done.stdout
    assert "assumes h" in done.stdout and "batch axis of 'image' is taken as 1" in done.stdout
    assert not done.stderr


@pytest.mark.parametrize("quiet", [False, True])
def test_progress_shows_on_a_terminal_unless_quiet(tmp_path, quiet):
    screen, terminal = pty.openpty()
    arguments = [COMMAND, "convert", saved(classifier(), tmp_path), *["--quiet"] * quiet]
    subprocess.run(arguments, stdout=terminal, stderr=terminal, check=True)
    os.write(terminal, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
    assert shown == b"$" if quiet else b"] layout" in shown and b" \rwrote" in shown


def test_odd_paths_and_names_reach_a_script_that_runs(tmp_path):
    model, name = classifier(), '"""\nraise SystemExit(9) # {0} \\ 图'
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    stem = "my 'model' \"v2\" {0} 模型.v1"
    path = saved(model, tmp_path / "新 folder", f"{stem}.onnx")
    pnnx("convert", path, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    script = [sys.executable, path.with_name(f"{stem}_ncnn.py")]
    done = subprocess.run(script, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("(10,)") and not done.stderr


@pytest.mark.parametrize(
    ("text", "inputs", "outputs"),
    [
        ("(float[1,16,4] x) => (y) { y = Neg(x) }", [rand(16, 4)], [-rand(16, 4)]),
        ("(float[1,n] x) => (y, x) { y = Neg(x) }", [rand(7)], [-rand(7), rand(7)]),
        ("(int64[1,n] x, bool[1] unread) => (y) { y = Neg(x) }", [np.arange(5), [True]], [-np.arange(5)]),
        ("(float x) => (y) { y = Neg(x) }", [[2.0]], [np.array([-2.0])]),
        ("() => (y) { y = Constant<value_floats=[1.0,2.0]>() }", [], [np.array([1.0, 2.0])]),
    ],
)
def test_the_usage_script_runs_and_can_be_imported(tmp_path, capfd, text, inputs, outputs):
    *_, path = pnnx_py.convert(model_of(text), blob_names={"out0": "a'b\"#{0}"}).save(tmp_path)
    script = runpy.run_path(str(path), run_name="__main__")
    printed = capfd.readouterr()
    assert printed.out.startswith("(") and not printed.err
    assert_close(script["run"](script["load"](), *inputs), outputs)


def test_blobs_may_keep_the_names_of_the_model_or_clash_with_inner_ones():
    def blobs(**options):
        manifest = check(model_of("(float[16] x) => (y) { t = Abs(x)\n y = Sin(t) }"), **options).manifest
        return [entry["blob"] for entry in manifest["inputs"] + manifest["outputs"]]

    assert blobs(keep_names=True) == ["x", "y"]
    assert blobs(keep_names=True, blob_names={"x": "数据"}) == ["数据", "y"]
    assert blobs(blob_names={"in0": "0", "out0": "in0"}) == ["0", "in0"]


def test_an_output_that_repeats_a_name_gets_a_suffix():
    manifest = check(model_of("(float[16] x) => (x, x_out) { x_out = Abs(x) }"), keep_names=True).manifest
    assert [entry["blob"] for entry in manifest["inputs"] + manifest["outputs"]] == ["x", "x_out_out", "x_out"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blob_names": {"x": "two words"}}, "not one word"),
        ({"blob_names": {"x": ""}}, "not one word"),
        ({"blob_names": {"x": "字" * 86}}, "255 bytes"),
        ({"blob_names": {"z": "data"}}, "no input or output 'z'"),
        ({"blob_names": {"x": "y"}}, "'y' would name 2 blobs; name it with --blob-name in0=NAME"),
    ],
)
def test_blob_names_that_ncnn_cannot_take(options, message):
    with pytest.raises(pnnx_py.OptionError, match=message):
        pnnx_py.convert(model_of("(float[16] x) => (x) {}"), **options)


def test_inspect_counts_each_node(tmp_path):
    report = json.loads(pnnx("inspect", saved(classifier(), tmp_path), "--input-shape=1,3,10,10", "--json").stdout)
    assert report["inputs"] == [{"name": "image", "dtype": "float32", "shape": [1, 3, 10, 10]}]
    assert [(n["type"], n["outputs"][0]["shape"], n["parameters"], n["flops"]) for n in report["nodes"]] == [
        ("Conv", [1, 16, 8, 8], 16 * 27 + 16, 2 * 27 * 1024),
        ("Relu", [1, 16, 8, 8], 0, 1024),
        ("GlobalAveragePool", [1, 16, 1, 1], 0, 1024),
        ("Flatten", [1, 16], 0, 0),
        ("MatMul", [1, 10], 160, 320),
    ]
    assert (report["parameters"], report["flops"], report["converts"]) == (608, 56 * 1024 + 320, True)
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]


def test_inspect_says_what_blocks_a_model(tmp_path):
    model = classifier()
    model.graph.node[3].domain = "com.example"
    text = pnnx("inspect", path := saved(model, tmp_path)).stdout
    assert "[1, 16, h-2, w-2]" in text and "FLOPs are counted at h=" in text and "com.example.Flatten: 'f'" in text
    assert text.endswith(f"pnnx-py convert {path} --end-at p\n")
    report = json.loads(pnnx("inspect", path, "--json").stdout)
    assert not report["converts"] and report["outputs"][0]["shape"] is None
    assert [(blocker["type"], blocker["node"]) for blocker in report["blockers"]] == [("com.example.Flatten", "f")]


def test_a_usage_error_has_status_2():
    assert "NAME=BLOB" in pnnx("convert", "model.onnx", "--blob-name", "data", status=2).stderr


def test_version():
    assert pnnx("--version").stdout == f"pnnx-py {importlib.metadata.version('pnnx-py')}\n"


def test_completion():
    words = {"_PNNX_PY_COMPLETE": "bash_complete", "COMP_WORDS": "pnnx-py convert --disable-pass si", "COMP_CWORD": "3"}
    assert "plain,simplify" in pnnx(env=os.environ | words).stdout.split()


def commands(command=cli):
    return [command, *(inner for child in getattr(command, "commands", {}).values() for inner in commands(child))]


@pytest.mark.parametrize("command", commands(), ids=lambda command: command.name)
def test_each_help_has_an_example_that_parses(command):
    words, named = re.search("Example: pnnx-py (.*)", command.help)[1].split(), cli
    while isinstance(named, click.Group):
        named = named.commands[words.pop(0)]
    assert named in commands(command) and len(named.make_context(named.name, words).params) >= len(named.params)


def test_channels_first_and_kept_names_reach_the_manifest(tmp_path):
    model = model_of("(float[1,8,6,3] pixels) => (planes) { planes = Transpose<perm=[0,3,1,2]>(pixels) }")
    pnnx("convert", saved(model, tmp_path), "--channels-first", "pixels", "--keep-names", "--verify")
    [pixels] = json.loads((tmp_path / "model.ncnn.json").read_text())["inputs"]
    assert (pixels["blob"], pixels["mat_axes"]) == ("pixels", [[3], [1], [2]])
    assert "Permute" not in (tmp_path / "model.ncnn.param").read_text()


def test_a_plain_conversion_does_not_load_what_it_does_not_use(tmp_path):
    model = saved(model_of("(float[1,16] x) => (y) { y = Relu(x) }"), tmp_path)
    command = [sys.executable, "-X", "importtime", "-m", "pnnx_py", "convert", model]
    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "pnnx_py._ir.graph" in imported
    assert imported.isdisjoint({"pnnx_py._verify.model.runner", "pnnx_py._quantise.stage", "numpy.random", "hashlib"})
