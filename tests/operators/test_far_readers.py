"""What rules ask of a tensor is answered however far away the cause lies, and for a plug-in's operators too."""

import numpy as np
import pytest
from support.checks import check_exactly
from support.models import model_of

import pnnx_py
from pnnx_py import Descriptor, Span, Trait
from pnnx_py._analysis.ranges import span
from pnnx_py._analysis.uses import feeds_step
from pnnx_py._ir.schema import SCHEMAS


def negations(count):
    return " ".join(f"t{n + 1} = Neg(t{n})" for n in range(count))


@pytest.mark.parametrize("count", [70, 3000])
def test_a_quotient_is_exact_however_late_it_is_rounded(count):
    model = model_of(
        f"(float[16,8] a, float[16,8] b) => (y) {{ t0 = Div(a, b) {negations(count)} y = Floor(t{count}) }}"
    )
    divisors = np.arange(1, 129, dtype=np.float32).reshape(16, 8)
    check_exactly(model, {"a": divisors * 3, "b": divisors})


def test_positions_are_known_not_to_be_negative_far_behind_their_source():
    text = f"(float[16,8] x) => (y) {{ t0 = ArgMax<axis=1>(x) {negations(40)} y = GatherElements<axis=1>(x, t40) }}"
    graph = pnnx_py.load(model_of(text))
    [gather] = [operator for operator in graph if operator.type == "torch.gather"]
    assert span(graph, gather.operands[1]).low == 0
    check_exactly(model_of(text))


@pytest.fixture
def define():
    def defined(**facts):
        pnnx_py.define_operator("example.halve", lambda x: Descriptor(x.dtype, x.shape), **facts)(lambda x: x / 2)
        graph = pnnx_py.Graph()
        x = graph.add("F.sigmoid", graph.add_input("x", [16]))
        graph.add_output("y", y := graph.add("example.halve", x))
        return feeds_step(graph, x), span(graph, y)[:2]

    yield defined
    del SCHEMAS["example.halve"]


def test_an_operator_that_declares_nothing_may_do_anything(define):
    assert define() == (True, (-np.inf, np.inf))


def test_an_operator_that_declares_its_traits_is_analysed(define):
    assert define(traits=Trait.LINEAR, span=lambda x: Span(x.low / 2, x.high / 2)) == (False, (0, 0.5))
