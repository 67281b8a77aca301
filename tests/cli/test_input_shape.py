"""`--input-shape`, and the refusals that ask for it."""

import json
import shlex

import pytest
from support.command import command
from support.models import model_of, saved

IMAGE = "(float[batch,3,height,width] image) => (y) { y = Relu(image) }"
TEXT = "(float[batch,length] ids, float[batch,length] mask) => (y) { y = Mul(ids, mask) }"


@pytest.fixture
def convert(tmp_path):
    def run(text, *shapes, flags=(), **weights):
        words = [word for shape in shapes for word in ("--input-shape", shape)]
        status, output = command("convert", saved(model_of(text, **weights), tmp_path), *words, *flags)
        manifest = tmp_path / "model.ncnn.json"
        assert manifest.exists() == (status == 0), output
        inputs = json.loads(manifest.read_text())["inputs"] if manifest.exists() else []
        return status, output, [port["shape"] for port in inputs]

    return run


@pytest.mark.parametrize(
    ("text", "given", "shapes"),
    [
        (IMAGE, [], [[1, 3, "height", "width"]]),
        (IMAGE, ["image=2,3,32,w"], [[2, 3, 32, "w"]]),
        (IMAGE, ["n,3,side,side"], [["n", 3, "side", "side"]]),
        (IMAGE, ["[1, 3, 8, 8]"], [[1, 3, 8, 8]]),
        (TEXT, ["ids=2,n"], [[2, "n"], [2, "n"]]),
        ("(float[length,16] x) => (y) { y = Relu(x) }", [], [["length", 16]]),
        ("(float[length,batch,16] x) => (y) { y = Relu(x) }", [], [["length", 1, 16]]),
        ("(float[?,3,?,?] x) => (y) { y = Relu(x) }", [], [[1, 3, "x_2", "x_3"]]),
        ("(float[] x) => (y) { y = Relu(x) }", ["x=1,n"], [[1, "n"]]),
    ],
)
def test_numbers_fix_axes_and_names_leave_them_open(convert, text, given, shapes):
    assert convert(text, *given)[::2] == (0, shapes)


def test_a_batch_is_taken_as_1_with_a_note(convert):
    assert "batch axis of 'image' is taken as 1" in convert(IMAGE)[1]
    assert "batch axis" not in convert(IMAGE, "1,3,h,w")[1]


@pytest.mark.parametrize(
    ("text", "given", "status", "message"),
    [
        (IMAGE, ["images=1,3,8,8"], 1, "no input 'images', only 'image'; did you mean 'image'?"),
        (IMAGE, ["image=3,8,8"], 1, "has 4 axes"),
        (IMAGE, ["image=1,4,8,8"], 1, "axis 1 of 'image' is fixed at 3"),
        (IMAGE, ["image=1,3,-1,8"], 1, "a name leaves an axis open"),
        (IMAGE, ["image=1,3,0,8"], 1, "ncnn has no empty tensors"),
        (IMAGE, ["image=1,3,8,8", "image=1,3,9,9"], 2, "two shapes for 'image'"),
        (IMAGE, ["image=1,3,8,8", "1,3,9,9"], 1, "two shapes for 'image'"),
        (TEXT, ["1,8"], 1, "say which one the shape is for"),
        (TEXT, ["ids=1,8", "mask=1,9"], 1, "8 against 9"),
        ("(float[] x) => (y) { y = Relu(x) }", [], 1, "has no shape"),
    ],
)
def test_a_shape_that_does_not_fit_is_explained(convert, text, given, status, message):
    code, output, _ = convert(text, *given)
    assert code == status and message in output, output


def test_the_summary_states_the_assumptions(convert):
    assert "assumes h % 2 == 0" in convert("(float[1,4,h,8] x) => (y) { y = SpaceToDepth<blocksize=2>(x) }")[1]


def test_a_refusal_gives_the_flag_that_fixes_only_the_axis_in_the_way(convert):
    text = """(float[1,h,w] x, float[1,1,w] bias) => (y) {
        [parts] s = SplitToSequence<axis=1>(x)
        first = SequenceAt(s, zero)
        y = Add(first, bias)
    }"""
    status, output, _ = convert(text, zero=0)
    assert status == 1 and "'parts'" in output and "axis 1 of 'x' (h) is fixed" in output, output
    flags = shlex.split(next(line for line in output.splitlines() if line.startswith("  --input-shape")))
    assert convert(text, flags=flags, zero=0)[::2] == (0, [[1, 64, "w"], [1, 1, "w"]])


def test_no_size_is_blamed_for_an_operator_that_never_converts(convert):
    status, output, _ = convert("(float[1,n] x) => (y) { y = com.example.Odd(x) }")
    assert status == 1 and "--input-shape" not in output


def test_the_summary_keeps_a_long_name_of_a_size(convert):
    name = "p2o_DynamicDimension_1_of_the_image"
    assert f"[3, {name}]" in convert(f"(float[1,3,{name}] x) => (y) {{ y = Relu(x) }}")[1]
