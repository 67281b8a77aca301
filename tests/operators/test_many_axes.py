"""Operators on more axes than a Mat has, which broadcast in every way."""

import numpy as np
import pytest
from support.checks import check
from support.models import model_of, rand


@pytest.mark.parametrize("type_", ["float", "int32"])
@pytest.mark.parametrize("constant", [False, True])
def test_where_that_broadcasts_in_seven_ways(type_, constant):
    condition = "" if constant else ", bool[2,1,3,1,2,1,3] c"
    inputs = f"{type_}[1,8,3,1,1,2,3] a, {type_}[4,2,2,3] b {condition}"
    weights = {"c": rand(2, 1, 3, 1, 2, 1, 3) > 0} if constant else {}
    check(model_of(f"({inputs}) => (y) {{ y = Where(c, a, b) }}", **weights))


@pytest.mark.parametrize(
    "node",
    [
        "MatMul(a, b)",
        "Max(a, b, a)",
        "Pow(a, b)",
        "PRelu(s, b)",
        "Pad(a, pads)",
        'Pad<mode="edge">(s, pads)',
        "Slice(s, ones, ends)",
        "Slice(s, back, start, every, back)",
        "Tile(a, twice)",
        "Expand(a, shape)",
        "ReduceSum(s, odd)",
        "Trilu(s)",
        "CumSum(s, one)",
        "GatherElements<axis=2>(s, i)",
        'ScatterElements<axis=2, reduction="add">(s, i, s)',
        "Gather<axis=2>(s, j)",
        "ArgMax<axis=2>(s)",
        'Einsum<equation="abcdef,abcdfg->gbadce">(s, s)',
    ],
)
def test_six_axes(node):
    shape = [2, 4, 3, 2, 3, 3]
    weights = {"pads": [1] * 12, "ones": [1] * 6, "ends": [9] * 6, "back": [-1] * 6, "start": [-9] * 6, "one": 1}
    weights |= {"every": range(6), "twice": [2] * 6, "shape": shape, "odd": [1, 3, 5]}
    weights |= {"i": np.int64(rand(*shape) > 0), "j": [[0, 2], [1, 1]]}
    inputs = "float[2,1,3,1,3,3] a, float[1,4,3,2,3,3] b"
    check(model_of(f"({inputs}) => (y) {{ s = Add(a, b) y = {node} }}", **weights))
