"""An open size of 1 broadcasts where the model says Expand."""

import pytest
from support.checks import check, evaluated, layers
from support.models import model_of, rand

import pnnx_py

# As video matting is exported: the state's axes have the names of the frame's, though not their sizes.
MATTING = """(float[batch,16,height,width] x, float[batch,channels,height,width] state) => (y) {
    small = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)  target = Shape(small)
    whole = Expand(state, target)  y = Add(whole, small) }"""


@pytest.mark.parametrize("shapes", [{}, {"x": [1, 16, 8, 12]}])
def test_the_first_state_is_one_number_and_later_ones_are_whole(shapes):
    states = [(1, 1, 1, 1), (1, 16, 4, 6), (1, 16, 1, 1), (1, 1, 4, 1)]
    feeds = [{"x": rand(1, 16, 8, 12), "state": rand(*shape)} for shape in states]
    conversion = check(model := model_of(MATTING), *feeds, input_shapes=shapes)
    assert "channels in (1, 16)" in (assumes := conversion.manifest["assumes"])
    assert all(evaluated(claim, sizes) for claim in assumes for sizes in conversion.manifest["sample_sizes"])
    assert pnnx_py.verify(model, conversion)


def test_a_size_that_turns_out_to_be_the_target_is_not_stretched():
    text = "(float[16,n] x, float[16,m] b) => (y) { s = Shape(x) e = Expand(b, s) t = Add(x, b) y = Add(t, e) }"
    shapes = {"x": [16, "n"], "b": [16, "m"]}
    conversion = check(model_of(text), {"x": rand(16, 5), "b": rand(16, 5, seed=1)}, input_shapes=shapes)
    assert "Interp" not in layers(conversion) and len(conversion.manifest["assumes"]) == 1
