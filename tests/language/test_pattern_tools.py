"""The commands for pattern and pass authors, and plug-ins."""

import json
import os
import re
import tomllib
from pathlib import Path

import pytest
from support.command import command, pnnx
from support.models import model_of, rand, saved

import pnnx_py

EXAMPLES = Path(__file__).parents[2] / "examples"
RULES = """stage optimize

rule halve_tanh
  match
    t = torch.tanh(x)
    y = t * 0.5
  when dim(x, -1) == 16 else "its rows are not 16 long"
  replace y = F.sigmoid(2*x) - 0.5
"""


def test_passes_lists_the_pipeline():
    lines = pnnx("passes").stdout.splitlines()
    assert [line.split()[0] for line in lines] == pnnx_py.Pipeline().names
    assert [line.split()[1] == "required" for line in lines] == [step.required for step in pnnx_py.Pipeline()]
    assert all(step.description and step.description in line for step, line in zip(pnnx_py.Pipeline(), lines))


def test_a_pass_is_described_by_its_docstring():
    def soften(_):
        """Makes it leaky.

        And more.
        """

    assert pnnx_py.Pass("a", soften).description == "Makes it leaky."
    assert pnnx_py.Pass.from_match("b", "y = F.relu(x)", soften).description == "Makes it leaky."
    assert pnnx_py.Pass("c", lambda _: None).description == ""


def test_patterns_list_points_at_each_rule():
    lines = pnnx("patterns", "list", EXAMPLES / "custom_operator.pnnxir").stdout.splitlines()
    assert lines[0].split()[:2] == ["raise", "raise_star_relu"] and len(lines) > 200
    for line in lines:
        name, file, number = re.fullmatch(r"\w+ +(\w+) +(.*):(\d+)", line).groups()
        assert Path(file).read_text("utf-8").splitlines()[int(number) - 1].split()[:2] == ["rule", name]


def explained(tmp_path, text, factor=0.5, rules=RULES, run=command):
    (tmp_path / "own.pnnxir").write_text(rules)
    model = saved(model_of(text, k=factor), tmp_path)
    return run("patterns", "explain", "halve_tanh", model, "--patterns", tmp_path / "own.pnnxir")


def test_explain_shows_where_a_rule_fired_and_the_clause_that_declined(tmp_path):
    text = "(float[16] a, float[8] b) => (y, z) { s = Tanh(a)  y = Mul(s, k)  t = Tanh(b)  z = Mul(t, k) }"
    said = explained(tmp_path, text, run=pnnx).stdout
    assert "fired at 1 node(s)\n  Mul 'y'\nmissed 'z'" in said
    assert "own.pnnxir:7: dim(x, -1) == 16" in said and "its rows are not 16 long" in said
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "own.pnnxir"]


@pytest.mark.parametrize(
    ("body", "factor", "why"),
    [
        ("(y) { t = Tanh(x)  y = Mul(t, k) }", 0.25, "expects the number 0.5, but finds the number 0.25"),
        ("(y) { t = Sin(x)  y = Mul(k, t) }", 0.5, "expects torch.tanh, but finds torch.sin"),
        ("(y, t) { t = Tanh(x)  y = Mul(t, k) }", 0.5, "has another reader"),
        ("(y) { y = Tanh(x) }", 0.5, "no operator of the type"),
    ],
)
def test_explain_shows_the_nearest_miss(tmp_path, body, factor, why):
    said = explained(tmp_path, f"(float[16] x) => {body}", factor).text
    assert "fired at 0 node(s)" in said and why in said


def test_explain_says_when_an_earlier_rule_won(tmp_path):
    rules = RULES.replace("halve_tanh", "earlier") + RULES.replace("F.sigmoid(2*x) - 0.5", "x")
    rules = rules.replace("F.sigmoid(2*x)", "F.sigmoid(x + x)")
    said = explained(tmp_path, "(float[16] x) => (y) { t = Tanh(x)  y = Mul(t, k) }", rules=rules).text
    assert "an earlier rule took the node" in said


def test_explain_follows_a_rule_into_a_refusal(tmp_path):
    model = saved(
        model_of("(float[1,16,4,4] x) => (y) { a = Conv(x, w)  y = com.example.Odd(a) }", w=rand(8, 16, 1, 1)), tmp_path
    )
    said = command("patterns", "explain", "raise_conv", model).text
    assert "stops early, at 'y'" in said and "fired at 1 node(s)" in said
    assert "did you mean 'raise_conv'" in command("patterns", "explain", "raise_con", model).text


def installed(folder, target):
    """An environment in which a distribution with this entry point is found, as pip would leave it."""
    (info := folder / "site" / "plugin-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[pnnx_py.plugins]\nplugin = {target}\n")
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [info.parent, EXAMPLES / "plugin"]))}


def test_a_plug_in_adds_an_operator_rules_a_pass_and_a_layer(tmp_path):
    project = tomllib.loads((EXAMPLES / "plugin" / "pyproject.toml").read_text())["project"]
    env = installed(tmp_path, project["entry-points"]["pnnx_py.plugins"]["star_relu"])
    done = pnnx("convert", EXAMPLES / "custom_operator.onnx", "--output-dir", tmp_path, env=env)
    assert "1 StarRelu operator(s)" in done.stdout and "register the custom layer(s) StarRelu" in done.stdout
    [layer] = re.findall(r"^StarRelu .* 0=(\S+) 1=(\S+)$", (tmp_path / "custom_operator.ncnn.param").read_text(), re.M)
    assert list(map(float, layer)) == pytest.approx([0.9, -0.45])
    assert json.loads((tmp_path / "custom_operator.ncnn.json").read_text())["custom_layers"] == ["StarRelu"]


def printed_with_plug_in(folder, source):
    env = installed(folder, "own:register")
    (folder / "site" / "own.py").write_text(source)
    return pnnx("convert", EXAMPLES / "classifier.onnx", "--output-dir", folder, "--quiet", env=env).stdout


def test_a_plug_in_gets_its_modules_as_in_plain_python(tmp_path):
    source = (
        "import csv, numpy\n"
        "def register(pipeline):\n"
        "    csv.Sniffer = 'patched'\n"
        "    print('reader' in dir(csv), bool(numpy.zeros.__doc__), csv.reader and csv.Sniffer)\n"
    )
    assert printed_with_plug_in(tmp_path, source) == "True True patched\n"


def test_the_quick_start_and_end_lose_nothing_of_a_plug_in(tmp_path):
    source = (
        "import atexit, onnx, random\n"
        "def register(pipeline):\n"
        "    print(onnx.checker.check_model.__name__, random.choice([7]))\n"
        "    atexit.register(print, 'at exit')\n"
    )
    assert printed_with_plug_in(tmp_path, source) == "check_model 7\nat exit\n"


def test_a_broken_plug_in_is_named(tmp_path):
    assert "plug-in gone:register failed" in pnnx("passes", status=1, env=installed(tmp_path, "gone:register")).stderr


def test_a_custom_layer_cannot_replace_a_stock_one():
    with pytest.raises(pnnx_py.OptionError, match="a name of its own"):
        pnnx_py.define_custom_layer("Convolution", lambda x: x)
