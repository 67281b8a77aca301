"""Users' rules whose `match` or `replace` is one of pnnx's own pattern graphs."""

import textwrap

import pytest
from support.command import command


def block(*lines):
    """A pattern graph with its header, indented as the body of a clause."""
    operands = sum(int(line.split()[3]) for line in lines)
    return textwrap.indent("\n".join(["", "7767517", f"{len(lines)} {operands}", *lines]), "    ")


def unary(*lines):
    return block("pnnx.Input in 0 1 x", *lines, "pnnx.Output out 1 0 y")


def checked(tmp_path, stage, *clauses, name="mine"):
    path = tmp_path / "rules.pnnxir"
    path.write_text("\n  ".join([f"stage {stage}\nrule {name}", *clauses]) + "\n")
    return command("patterns", "check", path)


RULES = {
    "numbered operands": (
        "optimize",
        "match" + block("pnnx.Input in 0 1 0", "F.relu a 1 1 0 1", "F.relu b 1 1 1 2", "pnnx.Output out 1 0 2"),
        "replace" + unary("F.relu relu 1 1 x y"),
        'example **{"0": rand(4)}',
    ),
    "all other parameters": (
        "optimize",
        "match"
        + block(
            "pnnx.Input in 0 1 x", "nn.MaxPool2d pool 1 2 x y i return_indices=True %*=%*", "pnnx.Output out 1 0 y"
        ),
        "replace" + unary("F.max_pool2d pool 1 1 x y %*=%*"),
        "example x=rand(1,2,6,6), kernel_size=[3,2], stride=2",
        "reject live=i",
    ),
    "a shape, list items and a wildcard": (
        "optimize",
        "match" + unary("F.avg_pool2d pool 1 1 x y kernel_size=(%h,%w) stride=* #x=(1,?,%h,%w)f32"),
        "replace y = torch.mean(x, [2, 3], True)",
        "example x=rand(1,2,3,4), h=3, w=4",
        "reject h=2",
    ),
    "weights": (
        "optimize",
        "match" + unary("nn.Linear fc 1 1 x y in_features=* out_features=* bias=True @weight @bias"),
        "replace" + unary("nn.Linear again 1 1 x y @weight=%fc.weight @bias=%fc.bias"),
        "example x=rand(2,4), **{'fc.weight': rand(3,4), 'fc.bias': rand(3)}",
    ),
    "named inputs": (
        "optimize",
        "match"
        + block(
            "pnnx.Input in 0 1 x",
            "pnnx.Input kernel 0 1 w",
            "F.conv1d conv 2 1 x w y $input=x $weight=w bias=None stride=(1) padding=(0) dilation=(1) groups=1",
            "pnnx.Output out 1 0 y",
        ),
        "when dim(w, 2) == 1",
        "replace y = Tensor.reshape(w, shape(w)[:2]) @ x",
        "example x=rand(1,4,5), w=rand(3,4,1)",
    ),
    "two outputs": (
        "optimize",
        "match"
        + block(
            "pnnx.Input in 0 1 x",
            "F.max_pool1d pool 1 2 x y i kernel_size=%k stride=None return_indices=True",
            "pnnx.Output out 2 0 y i",
        ),
        "replace"
        + block(
            "pnnx.Input in 0 1 x",
            "F.max_pool1d pool 1 2 x y i kernel_size=%k stride=%k return_indices=True",
            "pnnx.Output out 2 0 y i",
        ),
        "example x=rand(1,2,6), k=[2]",
    ),
    "a layer by ids, from a let": (
        "lower",
        "match" + unary("F.leaky_relu act 1 1 x y negative_slope=%x"),
        "let slope = x*1.0",
        "replace" + unary("ReLU relu 1 1 x y 0=%slope"),
        "example x=0.25, **{'operand x': rand(4,4)}",
    ),
    "an ONNX node with no prefix": (
        "raise",
        "match" + unary("LeakyRelu act 1 1 x y alpha=%alpha"),
        "replace y = F.relu(x) - alpha*F.relu(-x)",
        "example x=rand(4,4), alpha=0.25",
    ),
}


@pytest.mark.parametrize("feature", RULES)
def test_rule_holds(tmp_path, feature):
    status, text = checked(tmp_path, *RULES[feature])
    assert status == 0 and "1 rule(s) passed" in text, text


def test_the_check_finds_where_the_plain_pooling_mapping_is_wrong(tmp_path):
    match = "match" + unary("F.avg_pool1d pool 1 1 x y kernel_size=(%k) stride=None ceil_mode=True")
    replace = "replace" + unary("Pooling1D pool 1 1 x y 0=1 1=%k 2=%k 5=0 6=1")
    assert checked(tmp_path, "lower", match, replace, "example x=rand(2,6), k=3").status == 0
    status, text = checked(tmp_path, "lower", match, replace, "example x=rand(2,7), k=3")
    assert status == 1 and "y changes" in text, text


def test_an_unknown_capture_gets_its_line_and_a_suggestion(tmp_path):
    match = "match" + unary("F.elu act 1 1 x y alpha=%alpha")
    status, text = checked(tmp_path, "lower", match, "replace" + unary("ELU act 1 1 x y 0=%alpah"))
    assert status == 1 and "rules.pnnxir:13" in text and "'alpha'" in text, text


def test_a_rule_may_have_the_name_of_a_built_in_one(tmp_path):
    clauses = ["match y = onnx.Shape(x)", "when rank(x) == 2", "replace y = array(shape(x))"]
    status, text = checked(tmp_path, "raise", *clauses, "example x=rand(2,3)", "reject x=rand(2)", name="raise_shape")
    assert status == 0, text
