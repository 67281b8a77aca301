"""What ncnn cannot express is refused with the true reason, and with no other."""

import pytest
from support.command import command
from support.models import model_of, rand, saved

import pnnx_py


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ("like = Constant<value = float8e5m2 {0}>() y = CastLike(x, like)", "nothing like float8"),
        ("y = Shape<start=1>(x)", "no empty tensors"),
    ],
)
def test_reason(nodes, reason):
    with pytest.raises(pnnx_py.UnsupportedError) as error:
        pnnx_py.convert(model_of(f"(float[1] x) => (y) {{ {nodes} }}"))
    [(_, _, [given])] = error.value.refusals
    assert reason in given


@pytest.mark.parametrize("equation", ["ij,jk", "ijk->i", "ij->ii", "ij->k", "i1->i", "......"])
def test_einsum_with_a_wrong_equation(equation):
    with pytest.raises(pnnx_py.ShapeError, match="does not fit"):
        pnnx_py.convert(model_of(f'(float[3,4] x) => (y) {{ y = Einsum<equation="{equation}">(x) }}'))


def refused(model, **options):
    with pytest.raises(pnnx_py.UnsupportedError) as error:
        pnnx_py.convert(model, **options)
    return error.value


def test_obstacles_behind_one_another_and_in_later_stages_come_at_once(tmp_path):
    rules = tmp_path / "rules.pnnxir"
    rules.write_text("stage lower\nrule unwritable\n  match y = F.sigmoid(x)\n  replace y = ncnn.ReLU(x, slope=inf)")
    text = """(float[16,n] x, float[1,1,4097,4096] big, int64[1,3] i) => (y, z) <float[16,n] a> {
        a = com.example.Odd(x)  b = Dropout(a, half, yes)  c = CumProd(b, one)  y = Sigmoid(c)
        flat = Flatten(big)  z = GatherElements<axis=1>(flat, i) }"""
    error = refused(model_of(text, 26, half=0.5, yes=True, one=1), pipeline=pnnx_py.Pipeline(rules))
    assert {refusal.node for refusal in error.refusals} >= {"a", "b", "y", "z"}


def test_a_wrong_annotation_is_no_obstacle():
    text = "(float[16] x) => (y) <float[5] a> { a = com.example.Odd(x)  y = Add(a, x) }"
    assert [refusal.node for refusal in refused(model_of(text)).refusals] == ["a"]


RELU_RNN = 'r = RNN<hidden_size=4, activations=["Relu"]>(x, w, w)'


def test_sizes_are_explained_and_advice_says_which_nodes_it_serves():
    model = model_of(f"(float[unk__368,1,4] x) => (y) {{ {RELU_RNN} y = com.example.Odd(r) }}", w=rand(1, 4, 4))
    text = str(refused(model, input_shapes={"x": ["unk__368", 1, 4]}))
    assert "Here unk__368 is axis 0 of 'x'." in text and "Of these, 'r' can be converted if" in text, text


def test_no_flag_is_advised_where_fixing_every_size_does_not_help():
    text = "(float[n,16] x) => (y) { s = SplitToSequence(x)  y = Identity(s) }"
    assert "The model converts" not in str(refused(model_of(text)))


def test_an_open_batch_is_named_as_the_cause():
    text = "(float[t,n,4] x, float[1,n,4] h) => (y) { y = GRU<hidden_size=4, linear_before_reset=1>(x, w, w, , , h) }"
    error = refused(model_of(text, w=rand(1, 12, 4)), input_shapes={"x": ["t", "n", 4]})
    assert "both open" in str(error) and "variant" not in str(error) and error.is_remedied


def test_a_setting_that_stands_in_the_way_is_advised_as_a_value(tmp_path):
    text = """(float[1,16,4,4] x, bool flag, float gain) => (y) {
        t = If(flag) <then_branch = a () => (p) { p = Relu(x) }, else_branch = b () => (q) { q = Flatten(x) }>
        y = Mul(t, gain) }"""
    status, output = command("convert", path := saved(model_of(text), tmp_path))
    assert status == 1 and output.splitlines()[-1] == "  --input-value flag=1", output
    assert command("convert", path, *output.splitlines()[-1].split()).status == 0


def test_advice_shows_each_element_of_a_value():
    text = """(float[1,16,2,2] x, int64[1,16,2,2] at, int64[4] size) => (y) {
        y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(x, at, size) }"""
    assert str(refused(model_of(text))).endswith("in place of each 1, as in:\n  --input-value size=1,1,1,1")


def test_an_invalid_model_explains_its_sizes():
    with pytest.raises(pnnx_py.ShapeError, match="unk__7 is axis 0 of 'x'"):
        pnnx_py.convert(model_of("(float[unk__7] x) => (y) { t = Concat<axis=0>(x, x)  y = Add(t, x) }"))


def test_no_part_is_advised_that_is_only_a_lookup(tmp_path):
    nodes = "".join(f"a{n} = Abs(t{n})  t{n + 1} = com.example.Odd(a{n})\n" for n in range(20))
    model = model_of(f"(int64[4] ids) => (t20) {{ t0 = Gather(table, ids) {nodes} }}", table=rand(999, 16))
    assert "largest part" not in command("convert", saved(model, tmp_path)).text
