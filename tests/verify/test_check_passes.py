"""`--check-passes` names a planted rule, whatever its stage."""

import pytest
from support.command import command
from support.models import model_of, rand, saved

MODEL = """(float[1,16,h,w] x) => (y) {
    [first] a = Conv(x, v)
    [squash] b = Sigmoid(a)
    c = Transpose<perm=[0,1,3,2]>(b)
    y = Conv(c, v) }"""
WRONG = {
    "raise": "match y = onnx.Sigmoid(x)\n  replace y = torch.tanh(x)",
    "optimize": "match y = F.sigmoid(x)\n  replace y = torch.tanh(x)",
    "lower": "match y = F.sigmoid(x)\n  replace y = ncnn.TanH(x)",
    "finish": "match y = ncnn.Sigmoid(x)\n  replace y = ncnn.TanH(x)",
}


@pytest.fixture
def model(tmp_path):
    return saved(model_of(MODEL, v=rand(16, 16, 1, 1) / 4), tmp_path)


@pytest.mark.parametrize("stage", WRONG)
def test_a_wrong_rule_is_named(model, tmp_path, stage):
    (tmp_path / "mine.pnnxir").write_text(f"stage {stage}\n\nrule planted\n  {WRONG[stage]}\n")
    status, text = command("convert", model, "--patterns", tmp_path / "mine.pnnxir", "--check-passes")
    assert status == 3 and "the rule planted" in text and "mine.pnnxir:3" in text and "Sigmoid 'squash'" in text, text
    assert stage == "optimize" or f"the pass {stage} changes 'y'" in text
    assert not list(tmp_path.glob("*ncnn*"))


def test_verify_names_the_layer_that_a_wrong_rule_made(model, tmp_path):
    (tmp_path / "mine.pnnxir").write_text(f"stage lower\n\nrule planted\n  {WRONG['lower']}\n")
    status, text = command("convert", model, "--patterns", tmp_path / "mine.pnnxir", "--verify")
    assert status == 3 and "first diverging layer: TanH" in text and "node(s) Sigmoid 'squash'" in text, text


def test_the_built_in_passes_change_nothing(model):
    status, text = command("convert", model, "--check-passes")
    assert status == 0 and "no pass changes the numbers" in text
