"""Branches, loops, sequences and function bodies, as whole models."""

import onnx.parser
import pytest
from support.checks import check, layers
from support.models import model_of, rand, random_feeds

import pnnx_py


def branching(condition, yes, no, x="float[2,16] x"):
    return model_of(
        f"""({x}) => (y) {{
            {condition}
            y = If(c) <then_branch = yes () => (float[?,?] a) {{ {yes} }},
                       else_branch = no () => (float[?,?] b) {{ {no} }}> }}""",
        zero=0.0,
        two=2,
    )


POSITIVE = "least = ReduceMin<keepdims=0>(x) c = Greater(least, zero)"


def test_condition_on_a_shape_is_settled_at_conversion():
    model = branching("n = Shape<end=1>(x) c = Equal(n, two)", "a = Relu(x)", "b = RandomNormalLike(x)")
    assert layers(check(model)) == ["ReLU"]


def test_nan_in_the_branch_not_taken_stays_there():
    x = rand(2, 16)
    check(branching(POSITIVE, "a = Sqrt(x)", "b = Neg(x)"), {"x": x}, {"x": abs(x)})


def test_branches_of_different_shapes_are_refused():
    with pytest.raises(pnnx_py.UnsupportedError, match=r"\(2, 16\) or \(16, 2\)"):
        pnnx_py.convert(branching(POSITIVE, "a = Abs(x)", "b = Transpose(x)"))


def test_branch_that_holds_at_some_sizes_only_is_refused():
    model = branching(POSITIVE, "t = Transpose(x) a = Add(x, t)", "b = Neg(x)", x="float[length,16] x")
    with pytest.raises(pnnx_py.UnsupportedError, match="length == 16"):
        pnnx_py.convert(model)


def looping(stop, most="most", outputs="y", inputs="", trips=6):
    """Doubles x, and adds the step's number."""
    return model_of(
        f"""(float[16] x {inputs}) => ({outputs}) {{
            y, trace = Loop("{most}", go, x) <body = step (int64 n, bool going, float[16] v)
                => (bool further, float[16] w, float[16] seen) {{
                count = Cast<to=1>(n)
                w = Sum(v, v, count)
                seen = Identity(w)
                {stop} }}> }}""",
        most=trips,
        go=True,
        two=2,
        bound=20.0,
    )


WHILE_SMALL = "top = ReduceMax<keepdims=0>(w) further = Less(top, bound)"


@pytest.mark.parametrize("most", ["most", ""])
def test_loop_stops_when_its_condition_folds(most):
    conversion = check(looping("further = Less(n, two)", most, "y, trace"))
    assert conversion.manifest["outputs"][1]["shape"] == [3, 16]


def test_loop_stops_at_run_time_within_its_trip_count():
    check(looping(WHILE_SMALL), *({"x": abs(rand(16)) * scale} for scale in (-9, 1, 30)))


def test_loop_that_never_runs_gives_its_inputs():
    check(looping("further = Identity(going)", trips=0))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (looping(WHILE_SMALL, outputs="trace"), "length of its scan outputs"),
        (looping(WHILE_SMALL, most=""), "no trip count"),
        (looping(WHILE_SMALL, most="given", inputs=", int64 given"), "known only at run time"),
        (looping("further = Identity(going)", trips=10**9), "past the limit"),
    ],
    ids=["scan output", "unbounded", "trip count", "too long"],
)
def test_loop_that_cannot_be_unrolled_is_refused(model, reason):
    with pytest.raises(pnnx_py.UnsupportedError, match=reason):
        pnnx_py.convert(model)


def test_nested_subgraphs_read_outer_tensors_and_build_a_sequence():
    model = model_of(
        """(float[3,steps,16] x) => (y) {
            rows = SplitToSequence<keepdims=0>(x)
            count = SequenceLength(rows)
            empty = SequenceEmpty()
            results = Loop(count, "", empty) <body = step (int64 n, bool going, seq(float[?,?]) done)
                => (bool further, seq(float[?,?]) more) {
                further = Identity(going)
                first = Less(n, one)
                row = If(first) <then_branch = yes () => (float[?,?] a) { a = SequenceAt(rows, n) },
                                 else_branch = no () => (float[?,?] b) {
                                    before = SequenceAt(done, last)
                                    own = SequenceAt(rows, n)
                                    b = Mul(before, own) }>
                more = SequenceInsert(done, row) }>
            y = ConcatFromSequence<axis=1, new_axis=1>(results) }""",
        one=1,
        last=-1,
    )
    check(model, random_feeds(model, steps=1), random_feeds(model, steps=5))


def test_sequence_as_an_output_is_refused():
    with pytest.raises(pnnx_py.UnsupportedError, match="gives only tensors"):
        pnnx_py.convert(model_of("(float[3,16] x) => (y) { y = SplitToSequence(x) }"))


def test_empty_optional_chooses_a_branch():
    empty = onnx.helper.make_attribute("type", onnx.helper.make_tensor_type_proto(1, [2, 16]))
    model = branching("o = Optional() c = OptionalHasElement(o)", "a = OptionalGetElement(o)", "b = Neg(x)")
    model.graph.node[0].attribute.append(empty)
    check(model)


def test_functions_of_the_model_nest_and_pass_attributes_on():
    header = '<domain: "own", opset_import: ["": 21, "own": 1]>'
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 21, "own": 1]> test (float[2,16] x) => (float[2,16] y) {{
            t = own.Twice<slope=0.5>(x)
            y = own.Leak(t) }}
        {header} Leak <slope: float = 0.25> (x) => (y) {{ y = LeakyRelu<alpha: float = @slope>(x) }}
        {header} Twice <slope> (x) => (y) {{
            t = own.Leak<slope: float = @slope>(x)
            y = own.Leak<slope: float = @slope>(t) }}"""
    )
    check(model)


def test_recursive_function_is_refused():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 21, "own": 1]> test (float[16] x) => (y) { y = own.Again(x) }
        <domain: "own", opset_import: ["own": 1]> Again (x) => (y) { y = own.Again(x) }"""
    )
    with pytest.raises(pnnx_py.LimitError, match="nested functions"):
        pnnx_py.convert(model)
