"""Running files in a worker, here or through another Python."""

import dataclasses
import functools
import sys

import numpy as np
import pytest
from support.command import command
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py._verify.model.network import Network
from pnnx_py._verify.model.runner import Runner
from pnnx_py._verify.model.summaries import peak

X = rand(1, 16, 4, 4)
W = rand(16, 16, 1, 1)


def net():
    return model_of("(float[1,16,4,4] x) => (y) { a = Conv(x, w) y = Tanh(a) }", w=W)


def convolved(x):
    return np.einsum("oc,chw->ohw", W[..., 0, 0], x[0])


@pytest.fixture
def like_ssh(tmp_path):
    """Greets, joins its arguments for a shell, and starts somewhere else."""
    script = tmp_path / "login"
    script.write_text('#!/bin/sh\nprintf "Welcome\\nno newline"\nshift\ncd /\nexec sh -c "$*"\n')
    script.chmod(0o755)
    return f"{script} board {sys.executable}"


def above(mat, limit):
    return np.sum(mat > limit)


@pytest.mark.parametrize("far", [False, True])
def test_blobs_summaries_and_variants_come_from_one_process(tmp_path, like_ssh, far):
    conversion = pnnx_py.convert(net())
    param, weights, *_ = conversion.save(tmp_path)
    (other := tmp_path / "other.param").write_text(param.read_text().replace("TanH", "AbsVal"))
    with Runner(like_ssh if far else None) as runner:
        network = Network(param, weights, conversion.manifest, runner)
        inner, last = network.makers
        summaries = {last: functools.partial(above, limit=0), inner: peak}
        results = list(network.stream({"x": X}, [last, inner], summaries))
        assert [result.shape for result in results] == [(16, 4, 4)] * 2
        assert [result.value for result in results] == pytest.approx([abs(convolved(X)).max(), above(convolved(X), 0)])
        process = runner._process
        next(network.stream({"x": X}, network.makers))  # the rest of this run is never read
        for variant, function in ((dataclasses.replace(network, param=other), np.abs), (network, np.tanh)):
            np.testing.assert_allclose(variant.outputs({"x": -X})[last], function(convolved(-X)), atol=1e-4)
        assert runner._process is process


def test_what_the_far_side_prints_does_no_harm(tmp_path, like_ssh, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import ncnn, os\nextract = ncnn.Extractor.extract\n"
        "ncnn.Extractor.extract = lambda *a, **k: os.write(1, b'\\xff' * 99999) and extract(*a, **k)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    status, text = command("convert", saved(net(), tmp_path), "--verify", "--python", like_ssh)
    assert status == 0 and "matches" in text, text


@pytest.mark.parametrize(
    ("python", "message"),
    [
        ("no-such-python", "cannot start no-such-python"),
        (f"{sys.executable} -I -S", "No module named 'numpy'"),
        ("true", "it must start a Python 3"),
        ("'", "No closing quotation"),
    ],
)
def test_a_python_that_does_not_work_is_no_mismatch(tmp_path, python, message):
    status, text = command("convert", saved(net(), tmp_path), "--verify", "--python", python)
    assert status == 1 and message in text and not list(tmp_path.glob("*ncnn*")), text


def test_samples_of_every_kind_protect_the_same_layers(tmp_path):
    pipeline, large = pnnx_py.Pipeline(), X * 1e4
    (tmp_path / "folder").mkdir()
    np.save(tmp_path / "folder/a.npy", X)
    np.savez(tmp_path / "folder/b.npz", x=large)
    kinds = [large, [X, large[0]], {"x": large}, iter([{"in0": large}]), tmp_path / "folder", f"x={tmp_path}/folder"]
    for samples, pinned in [(X, False), *((kind, True) for kind in kinds)]:
        param = pnnx_py.convert(net(), samples=samples, pipeline=pipeline).save(tmp_path)[0]
        assert (" 31=" in param.read_text()) == pinned
