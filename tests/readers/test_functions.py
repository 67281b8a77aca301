"""The model's own functions and its subgraphs, with attributes and initializers in all their forms."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.checks import assert_computes, check
from support.models import model_of, rand, saved

import pnnx_py

X = rand(2, 16)


def with_functions(nodes, *functions, domain="own"):
    """A function may start with further keys of its header, up to a `|`."""
    imports = f'opset_import: ["": 21, "{domain}": 1]'
    text = f"<ir_version: 10, {imports}> test (float[2,16] x) => (float[2,16] y) {{ {nodes} }}"
    for function in functions:
        keys, _, rest = function.rpartition("|")
        text += f'\n<domain: "{domain}", {keys} {imports}> {rest}'
    return onnx.parser.parse_model(text)


def computes(model, want):
    assert_computes(pnnx_py.convert(model), [X], [want])


def sparse(name=""):
    values, indices = numpy_helper.from_array(np.float32([2, 3]), name), numpy_helper.from_array(np.int64([1, 5]))
    return helper.make_sparse_tensor(values, indices, [16])


DENSE = np.float32([0, 2, 0, 0, 0, 3, *[0] * 10])


def test_overloads_are_different_functions():
    first, second = 'overload: "a", | F (x) => (y) { y = Relu(x) }', 'overload: "b", | F (x) => (y) { y = Neg(x) }'
    model = with_functions("a = own.F:a(x) b = own.F:b(a) y = own.F(b)", first, second, "F (x) => (y) { y = Exp(x) }")
    computes(model, np.exp(-np.maximum(X, 0)))


def test_two_functions_of_one_name_are_refused():
    with pytest.raises(pnnx_py.ModelError, match="two different functions"):
        pnnx_py.convert(with_functions("y = own.F(x)", "F (x) => (y) { y = Abs(x) }", "F (x) => (y) { y = Neg(x) }"))


@pytest.mark.parametrize("name", ["to", "dtype", "captured", "self", "name", "lambda", "axes"])
@pytest.mark.parametrize("given", [True, False], ids=["given", "default"])
def test_the_name_of_an_attribute_means_nothing(name, given):
    body = f"(x) => (y) {{ c = Constant<value_int: int = @{name}>() f = Cast<to=1>(c) y = Mul(x, f) }}"
    call = f"y = own.F<{name}=11>(x)" if given else "y = own.F(x)"
    computes(with_functions(call, f"F <{name}: int = 10> {body}"), X * (11 if given else 10))


@pytest.mark.parametrize(("domain", "name"), [("F", "relu"), ("torch", "abs"), ("onnx", "Relu"), ("pnnx", "Output")])
def test_a_function_may_have_the_name_of_one_of_our_operators(domain, name):
    computes(with_functions(f"y = {domain}.{name}(x)", f"{name} (x) => (y) {{ y = Neg(x) }}", domain=domain), -X)


def test_a_number_becomes_a_type_where_a_cast_takes_it():
    function = "F <kind> (x) => (y) { t = Cast<to: int = @kind>(x) y = Cast<to=1>(t) }"
    computes(with_functions("y = own.F<kind=6>(x)", function), np.trunc(X))


@pytest.mark.parametrize("given", [True, False], ids=["given", "default"])
@pytest.mark.parametrize(
    ("attribute", "kind", "value"),
    [
        ("value", "tensor", numpy_helper.from_array(DENSE)),
        ("sparse_value", "sparse_tensor", sparse()),
        ("value_floats", "floats", DENSE.tolist()),
    ],
    ids=["tensor", "sparse", "floats"],
)
def test_a_constant_takes_its_value_from_an_attribute(attribute, kind, value, given):
    function = f"F (x) => (y) {{ c = Constant<{attribute}: {kind} = @w>() y = Mul(x, c) }}"
    model = with_functions("y = own.F(x)", function)
    (model.graph.node[0].attribute if given else model.functions[0].attribute_proto).append(
        helper.make_attribute("w", value)
    )
    computes(model, X * DENSE)


def test_an_empty_list_and_an_attribute_that_is_not_given():
    function = """F <axes, slope> (x) => (y) {
        a = Constant<value_ints: ints = @axes>()
        t = ReduceSum<noop_with_empty_axes=1>(x, a)
        y = LeakyRelu<alpha: float = @slope>(t) }"""
    model = with_functions("y = own.F(x)", function)
    model.graph.node[0].attribute.append(helper.make_attribute("axes", [], attr_type=onnx.AttributeProto.INTS))
    computes(model, np.maximum(X, X / 100))


def test_an_attribute_reaches_into_nested_subgraphs():
    inner = """If(c) <then_branch = p () => (float[2,16] u) { u = LeakyRelu<alpha: float = @slope>(x) },
        else_branch = q () => (float[2,16] v) { v = Abs(x) }>"""
    function = f"""F <slope> (x) => (y) {{
        c = Constant<value = bool {{1}}>()
        y = If(c) <then_branch = p () => (float[2,16] a) {{ a = {inner} }},
                   else_branch = q () => (float[2,16] b) {{ b = Neg(x) }}> }}"""
    check(with_functions("y = own.F<slope=0.5>(x)", function))


def test_a_subgraph_given_to_a_function_reads_the_tensors_of_its_caller():
    choose = """Choose <branch> (x, spare) => (y) {
        t = Exp(x)
        c = Constant<value = bool {1}>()
        r = If(c) <then_branch: graph = @branch, else_branch = q () => (float[2,16] b) { b = Neg(t) }>
        y = Add(r, t) }"""
    hand_on = "HandOn <g> (x) => (y) { t = Neg(x) y = own.Choose<branch: graph = @g>(t) }"
    call = "t = Abs(x) y = own.HandOn<g = p () => (float[2,16] a) { a = Mul(t, x) }>(x)"
    computes(with_functions(call, choose, hand_on), abs(X) * X + np.exp(-X))


def test_external_data_in_a_function(tmp_path):
    model = with_functions("y = own.F(x)", "F (x) => (y) { c = Constant<value = float {0}>() y = Mul(x, c) }")
    tensor = model.functions[0].node[0].attribute[0].t
    tensor.CopyFrom(onnx.TensorProto(dims=[16], data_type=tensor.FLOAT, data_location=tensor.EXTERNAL))
    tensor.external_data.add(key="location", value="data")
    (tmp_path / "data").write_bytes(DENSE.tobytes())
    computes(saved(model, tmp_path), X * DENSE)


def test_an_attribute_of_the_wrong_type_is_named():
    function = "F <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }"
    with pytest.raises(pnnx_py.PnnxError, match="'slope' is not of the type"):
        pnnx_py.convert(with_functions('y = own.F<slope="steep">(x)', function))


def looping(more_inputs=""):
    return model_of(
        f"""(float[2,16] x) => (y) {{
            y = Loop(two, go, x) <body = step (int64 n, bool going, float[2,16] v {more_inputs})
                => (bool further, float[2,16] u) {{ further = Identity(going) t = Mul(v, w) u = Add(t, x) }}> }}""",
        two=2,
        go=True,
    )


@pytest.mark.parametrize("form", ["plain", "listed as an input", "sparse", "external", "hiding an outer one"])
def test_initializers_of_a_subgraph(form, tmp_path):
    model = looping(", float[16] w" * (form == "listed as an input"))
    body = model.graph.node[0].attribute[0].g
    if form == "sparse":
        body.sparse_initializer.append(sparse("w"))
    else:
        body.initializer.append(numpy_helper.from_array(DENSE, "w"))
    if form == "hiding an outer one":
        model.graph.initializer.append(numpy_helper.from_array(-DENSE, "w"))
    path = saved(model, tmp_path, save_as_external_data=form == "external", size_threshold=0)
    computes(path, (X * DENSE + X) * DENSE + X)


def test_an_initializer_gives_way_to_what_the_loop_feeds():
    model = looping()
    weights = [numpy_helper.from_array(DENSE, "w"), numpy_helper.from_array(0 * X, "v")]
    model.graph.node[0].attribute[0].g.initializer.extend(weights)
    computes(model, (X * DENSE + X) * DENSE + X)


def test_a_loop_may_count_its_steps_in_a_vector():
    """As PyTorch exports `tensor_split` at given positions."""
    text = """(float[16,7] x) => (a, b) {
        none = SequenceEmpty()
        parts = Loop(two, go, none) <body = step (int64[1] n, bool going, seq(float[?,?]) s)
            => (bool further, seq(float[?,?]) t) {
            next = Add(n, one)
            start = Gather(cuts, n)
            end = Gather(cuts, next)
            part = Slice(x, start, end, axes)
            t = SequenceInsert(s, part)
            further = Identity(go) }>
        a = SequenceAt(parts, zero)
        b = SequenceAt(parts, one) }"""
    check(model_of(text, two=[2], go=True, zero=0, one=1, axes=[1], cuts=[0, 1, 3]))


def test_an_opset_from_the_future_gets_a_note():
    text = "(float[16] x) => (y) { y = Relu(x) }"
    assert not pnnx_py.convert(model_of(text, 21)).graph.notes
    assert "opset 99" in pnnx_py.convert(model_of(text, 99)).graph.notes[0]
