"""Everything in `examples/` that needs no compiler does what it says."""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import onnx
from support.checks import assert_close, run_files
from support.command import pnnx
from support.models import rand

from pnnx_py._cli import cli
from pnnx_py._verify.runtimes import run_onnx

EXAMPLES = Path(__file__).parents[2] / "examples"
IMAGE = rand(1, 3, 32, 32)


def run_converted(folder, stem, image):
    manifest = json.loads((folder / f"{stem}.ncnn.json").read_text())
    return run_files(folder / f"{stem}.ncnn.param", folder / f"{stem}.ncnn.bin", manifest, [image])


def tensor_of(stem, name):
    """What onnxruntime computes for a tensor, from the nodes up to it."""
    model = onnx.load(EXAMPLES / f"{stem}.onnx")
    del model.graph.node[[node.output[0] for node in model.graph.node].index(name) + 1 :]
    model.graph.output[0].CopyFrom(onnx.ValueInfoProto(name=name))
    return run_onnx(model.SerializeToString(), {"image": IMAGE})[0][0]


def test_the_models_are_those_that_the_script_builds():
    built = runpy.run_path(EXAMPLES / "make_models.py")["MODELS"]
    assert built == [onnx.load(path) for path in sorted(EXAMPLES.glob("*.onnx"))]


def test_the_classifier_converts_and_verifies(tmp_path):
    pnnx("convert", EXAMPLES / "classifier.onnx", "--verify", "--output-dir", tmp_path)
    assert_close(run_converted(tmp_path, "classifier", IMAGE), [tensor_of("classifier", "probabilities")])


def test_the_custom_pattern(tmp_path):
    rules = EXAMPLES / "custom_operator.pnnxir"
    assert "1 rule(s) passed" in pnnx("patterns", "check", rules).stdout
    pnnx("convert", EXAMPLES / "custom_operator.onnx", "--patterns", rules, "--output-dir", tmp_path)
    want = 0.9 * np.maximum(tensor_of("custom_operator", "a"), 0) ** 2 - 0.45
    assert_close(run_converted(tmp_path, "custom_operator", IMAGE), [want])


def test_the_custom_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["custom_pass.py", str(tmp_path)])
    runpy.run_path(str(EXAMPLES / "custom_pass.py"))
    assert_close(run_converted(tmp_path, "classifier_bgr", IMAGE[:, ::-1]), [tensor_of("classifier", "logits")])


def test_the_code_in_the_api_page(tmp_path, monkeypatch, capsys):
    page, names = (EXAMPLES.parent / "docs/api.md").read_text("utf-8"), {}
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall("```python(.*?)```", page, re.DOTALL)), names)
    assert "stem (1, 8, 32, 32)" in capsys.readouterr().out and all(path.exists() for path in names["paths"])
    assert names["conversion"].graph.fired["soften"] == 1


def test_the_commands_and_the_rule_in_the_readme(tmp_path):
    page = (EXAMPLES.parent / "README.md").read_text("utf-8")
    commands = re.findall(r"^pnnx-py (convert|inspect|verify) ([^#\n]*)", page, re.MULTILINE)
    assert commands and all(
        cli.commands[name].make_context(name, shlex.split(words)).params for name, words in commands
    )
    (tmp_path / "rule.pnnxir").write_text(re.search("```\n(stage .*?)```", page, re.DOTALL)[1])
    assert "1 rule(s) passed" in pnnx("patterns", "check", tmp_path / "rule.pnnxir").stdout
