"""Users' own pattern files: where they apply, and what a mistake in one gets."""

import re

import numpy as np
import pytest
from support.checks import assert_computes, check, layers
from support.command import command, pnnx
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py import PassError, PatternError, Pipeline, UnsupportedError

X = rand(1, 16, 6)
RELU = "(float[1,16,6] x) => (y) { y = Relu(x) }"


@pytest.fixture
def rules(tmp_path):
    def pipeline_of(text):
        (tmp_path / "rules.pnnxir").write_text(text)
        return Pipeline(tmp_path / "rules.pnnxir")

    return pipeline_of


def assert_gives(model, pipeline, want):
    assert_computes(pnnx_py.convert(model, pipeline=pipeline), [X], [want])


@pytest.mark.parametrize(
    ("stage", "match", "replacement"),
    [
        ("raise", "onnx.Relu(x)", "-x"),
        ("optimize", "F.relu(x)", "-x"),
        ("decompose", "F.relu(x)", "-x"),
        ("lower", "F.relu(x)", "ncnn.UnaryOp(x, op_type=1)"),
        ("finish", "ncnn.ReLU(x)", "ncnn.UnaryOp(x, op_type=1)"),
    ],
)
def test_users_rules_come_before_the_built_in_ones(rules, stage, match, replacement):
    pipeline = rules(f"stage {stage}\nrule mine\n  match y = {match}\n  replace y = {replacement}")
    assert_gives(model_of(RELU), pipeline, -X)
    pipeline.remove("mine")
    assert_gives(model_of(RELU), pipeline, np.maximum(X, 0))


def test_an_operator_named_in_a_comment_is_no_part_of_the_match(rules):
    pipeline = rules("stage optimize\nrule mine\n  match y = F.relu(x)\n  # not y = F.gelu(x)\n  replace y = -x")
    assert_gives(model_of(RELU), pipeline, -X)


def test_a_custom_domain_with_several_results_and_a_guard(rules):
    pipeline = rules("""stage raise
rule halves
  match low, high = com.example.Halves(x, axis=a)
  when dim(x, a) % 2 == 0 else f"axis {a} is odd"
  replace
    low = Tensor.slice(x, a, 0, dim(x, a) // 2)
    high = Tensor.slice(x, a, dim(x, a) // 2, dim(x, a))""")
    text = "(float[1,16,6] x) => (y) {{ a, b = com.example.Halves<axis={}>(x)\n y = Sub(a, b) }}"
    assert_gives(model_of(text.format(2)), pipeline, X[..., :3] - X[..., 3:])
    with pytest.raises(UnsupportedError, match="halves: axis 0 is odd"):
        pnnx_py.convert(model_of(text.format(0)), pipeline=pipeline)


def test_a_rule_may_take_a_custom_node_together_with_a_standard_one(rules):
    pipeline = rules("stage raise\nrule both\n  match y = onnx.Neg(com.example.Negate(x))\n  replace y = x*1.0")
    assert_gives(model_of("(float[1,16,6] x) => (y) { t = com.example.Negate(x)\n y = Neg(t) }"), pipeline, X)


def test_pnnx_graphs_match_and_replace(rules):
    pipeline = rules("""stage lower
rule mine
  match
    7767517
    3 2
    pnnx.Input   input  0 1 input
    F.avg_pool1d op_0   1 1 input out kernel_size=(%k) stride=(%s) padding=(0,0) ceil_mode=False count_include_pad=*
    pnnx.Output  output 1 0 out
  replace
    7767517
    3 2
    pnnx.Input  input  0 1 input
    Pooling1D   op_0   1 1 input out 0=1 1=%k 2=%s 5=1
    pnnx.Output output 1 0 out""")
    model = model_of("(float[1,16,6] x) => (y) { y = AveragePool<kernel_shape=[2], strides=[2]>(x) }")
    conversion = check(model, pipeline=pipeline)
    assert conversion.graph.fired["mine"] == 1 and layers(conversion) == ["Pooling1D"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("  macth y = F.relu(x)", "3: unknown clause 'macth'; did you mean 'match'?"),
        ("match y = F.relu(x)", "3: expected stage, rule or define, found 'match'; indent"),
        ("  match y = F.relu(x\n  replace y = x", "3: '(' was never closed"),
        (
            "  match y = F.softmax(x, dims=1)\n  replace y = x",
            "3: F.softmax has no parameter 'dims'; did you mean 'dim'",
        ),
        ("  match y = F.relu(x)\n  replace y = F.rellu(x)", "4: unknown function or operator 'F.rellu'; did you mean"),
        ("  match y = F.relu(input)\n  replace y = inptu", "4: the name 'inptu' is not bound; did you mean 'input'?"),
        ("  match y = F.relu(x)\n  when rnak(x)\n  replace y = x", "4: unknown function or operator 'rnak'; did you"),
        ("  match y = F.relu(x)\n  replace z = x", "4: the replacement must redefine one of y"),
        ("  match y = F.relu(x)", "2: the rule mine needs a `replace`"),
        ("  match y = F.relu(x)\n  replace y = x.__class__", "4: unknown function or operator"),
        ("  match y = F.relu(x)\n  when shape(x)[7]\n  replace y = x", "4: IndexError"),
        ("  match y = " + "+".join(["(x*x*x*x)"] * 20) + "\n  replace y = x", "3: the match is past the limit"),
        ("#" * (1 << 20), "1: the file is past the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_gets_its_file_and_line(rules, tmp_path, body, message):
    with pytest.raises(PatternError, match=re.escape(f"{tmp_path / 'rules.pnnxir'}:{message}")):
        pnnx_py.convert(model_of(RELU), pipeline=rules(f"stage optimize\nrule mine\n{body}"))


@pytest.mark.parametrize(
    ("replacement", "message"),
    [
        ("F.relu(-x)", "never settle.*mine .*rules.pnnxir:2"),
        ('x + "s"', "rules.pnnxir:2.*not the text 's'"),
        ('F.leaky_relu(x, "s")', "rules.pnnxir:2.*not the text 's'"),
        ("Tensor.reshape(x, [96])", "rules.pnnxir:2.*shape"),
    ],
)
def test_a_rule_that_goes_wrong_is_named(rules, replacement, message):
    pipeline = rules(f"stage optimize\nrule mine\n  match y = F.relu(x)\n  replace y = {replacement}")
    with pytest.raises(PassError, match=message):
        pnnx_py.convert(model_of(RELU), pipeline=pipeline)


def test_a_rule_for_an_output_that_the_node_lacks_is_passed_over(rules):
    pipeline = rules(
        "stage raise\nrule mine\n  match _, i = onnx.MaxPool(x, **pool)\n  when dim(i, 1) == 16\n  replace i = i + 0"
    )
    check(model_of("(float[1,16,6] x) => (y) { y = MaxPool<kernel_shape=[2]>(x) }"), pipeline=pipeline)


def test_the_command_reads_folders_and_warns_of_a_match_that_can_never_fire(tmp_path):
    (folder := tmp_path / "rules/nested").mkdir(parents=True)
    (folder / "a.pnnxir").write_text("stage optimize\nrule mine\n  match y = F.rellu(x)\n  replace y = x")
    warning = pnnx("convert", saved(model_of(RELU), tmp_path), "--patterns", folder.parent).stderr
    assert warning == f"warning: {folder / 'a.pnnxir'}:3: unknown operator 'F.rellu'; did you mean 'F.relu'?\n"


def test_the_command_reports_a_mistake_and_writes_nothing(tmp_path):
    (rules := tmp_path / "a.pnnxir").write_text("stage optimise")
    error = pnnx("convert", saved(model_of(RELU), tmp_path), "--patterns", rules, status=1).stderr
    assert error.startswith(f"error: {rules}:1: ") and "did you mean 'optimize'?" in error
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("meaning", "layer"),
    [
        ("torch.abs(x)", "AbsVal(x)"),
        ("F.softplus(x)", "Softplus(x)"),
        ("F.elu(x)", "CELU(x)"),
        ("F.elu(x, alpha=0.5)*2", "SELU(x, alpha=0.5, scale=2)"),
        ("x*3", "Dropout(x, scale=3)"),
        ("x - x*3", "Eltwise(x, x, op_type=1, coeffs=[1, -3])"),
        ("x*2 + 1", "Scale(x, scale_data=2*ones(16), bias_data=ones(16))"),
    ],
)
def test_users_rules_may_choose_layers_that_the_built_in_ones_do_not(tmp_path, meaning, layer):
    rule = f"rule own\n  match y = {meaning}\n  replace y = ncnn.{layer}\n  example x=rand(16,3,5)"
    (tmp_path / "own.pnnxir").write_text(f"stage lower\n{rule}")
    assert "1 rule(s) passed 1 example(s); 0 failed" in command("patterns", "check", tmp_path).text
