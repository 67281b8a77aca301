"""What ncnn copies on each run is small, and comes late."""

import numpy as np
import pytest
from support.checks import check, check_exactly, layers
from support.models import model_of, rand, random_feeds


def stored(conversion):
    return [layer.params["data"].size for layer in conversion.graph if layer.type == "ncnn.MemoryData"]


@pytest.mark.parametrize("reader", ["Concat<axis=1>(x, e)", "Sub(e, x)", "Max(x, e)"])
@pytest.mark.parametrize("unit", [(1, 16, 1, 1), (1, 1, 20, 1), (1, 16, 1, 24), (1, 1, 1, 1)])
def test_an_expanded_constant_is_stored_without_its_repeats(reader, unit):
    text = f"(float[1,16,20,24] x) => (y) {{ e = Expand(c, s)  y = {reader} }}"
    assert sum(stored(check_exactly(model_of(text, c=rand(*unit), s=[1, 16, 20, 24])))) <= np.prod(unit)


def test_a_constant_that_gives_the_result_its_shape_is_repeated():
    text = "(float[1,16,1,24] x) => (y) { e = Expand(c, s)  y = Add(x, e) }"
    assert "Tile" in layers(check(model_of(text, c=rand(1, 16, 1, 24), s=[1, 16, 20, 24])))


@pytest.mark.parametrize("equal", [True, False])
def test_equal_constants_are_stored_once(equal):
    first, second = rand(1, 64, 128), rand(1, 64, 128)
    second[0, 0, 1] += not equal
    text = "(float[1,64,128] x) => (y) { a = Add(x, c)  b = Tanh(a)  y = Add(b, d) }"
    assert len(stored(check(model_of(text, c=first, d=second)))) == (1 if equal else 2)


def test_constants_are_not_held_from_the_start():
    text = "(float[1,16,8] x) => (y) { a = Tanh(x)  b = Sub(c, a)  e = Tanh(b)  y = Mul(d, e) }"
    found = layers(check(model_of(text, c=3 + rand(1, 16, 8) ** 2, d=rand(1, 16, 8))))
    assert found == ["TanH", "MemoryData", "BinaryOp"] * 2


def test_a_table_of_positions_is_read_in_place():
    text = "(float[1,n,64] x) => (y) { s = Shape<start=1, end=2>(x)  e = Slice(c, zero, s, one)  y = Add(x, e) }"
    model = model_of(text, c=rand(1, 5000, 64), zero=[0], one=[1])
    assert max(stored(check_exactly(model, *(random_feeds(model, n=n) for n in (1, 37, 5000))))) == 5000
