"""What ncnn cannot express is refused with the true reason, and with no other."""

import pytest
from support.models import model_of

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
