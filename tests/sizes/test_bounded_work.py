"""Small models that would take unbounded time or memory, were it not for a limit."""

import numpy as np
import pytest
from support.checks import check, layers
from support.models import model_of, random_feeds

import pnnx_py
from pnnx_py import _limits


def chain(step, count, shape="1,4,h,w", **weights):
    """`step` reads `$x` and writes `$y`, and its other results start with `$t`."""
    steps = [step.replace("$x", f"x{n}").replace("$y", f"x{n + 1}").replace("$t", f"t{n}") for n in range(count)]
    return model_of(f"(float[{shape}] x0) => (x{count}) {{ {' '.join(steps)} }}", **weights)


@pytest.mark.parametrize(
    ("step", "weights"),
    [
        ("$t = MaxPool<kernel_shape=[2,2], strides=[3,3]>($x) $y = Resize($t, , s)", {"s": [1, 1, 3.5, 3.5]}),
        ("$t = Slice($x, a, b, c) $y = Concat<axis=2>($t, $t)", {"a": [-700], "b": [-1], "c": [2]}),
    ],
)
def test_a_formula_that_keeps_growing_is_refused_with_a_way_out(step, weights):
    with pytest.raises(pnnx_py.UnsupportedError, match=r"(?s)grown past the limit.*--input-shape x0=1,4,"):
        pnnx_py.convert(chain(step, 20, **weights))


def test_a_refusal_shows_only_the_start_of_a_long_formula():
    step = """$ta = Slice($x, a, b, c) $tb = MaxPool<kernel_shape=[2,2], strides=[2,2]>($ta) $tc = Resize($tb, , s)
        $td = MaxPool<kernel_shape=[2,2], strides=[3,3], ceil_mode=1>($tc) $y = Resize($td, , s)"""
    with pytest.raises(pnnx_py.UnsupportedError, match=r"gives \S{80}\.\.\.: it would be too long") as refusal:
        pnnx_py.convert(chain(step, 3, a=[0], b=[500], c=[2], s=[1, 1, 2.5, 2.5]))
    assert max(map(len, str(refusal.value).splitlines())) < 300


def test_a_refusal_shows_a_long_name_whole(tmp_path):
    name = "/".join(["StatefulPartitionedCall"] * 8)
    (tmp_path / "mine.pnnxir").write_text(f'stage raise\nrule mine\n  match y = my.Op(x)\n  refuse "end at {name}"')
    model = chain("$y = my.Op($x)", 1)
    with pytest.raises(pnnx_py.UnsupportedError, match=name):
        pnnx_py.convert(model, pipeline=pnnx_py.Pipeline(tmp_path))


@pytest.mark.parametrize("shape", ["length,1", "3,1"])
def test_a_size_that_is_squared_again_and_again_is_refused(shape):
    step = "$t = Transpose($x) $ta = MatMul($x, $t) $tb = Pad($ta, p) $y = Reshape($tb, s)"
    with pytest.raises(pnnx_py.PnnxError, match="past the limit"):
        pnnx_py.convert(chain(step, 12, shape, p=[0, 1, 0, 0], s=[-1, 1]))


def test_unpadded_convolutions_leave_one_assumption_for_each_axis():
    model = chain("$y = Conv($x, w)", 12, w=np.full((4, 4, 3, 3), 0.03))
    assert check(model, random_feeds(model, h=25, w=31)).manifest["assumes"] == ["h >= 25", "w >= 25"]


def test_the_parts_of_a_split_are_rejoined_in_one_rewrite():
    parts = ", ".join(f"p{n}" for n in range(50))
    text = f"(float[100,4] x) => (y) {{ {parts} = Split<num_outputs=50>(x) y = Concat<axis=0>({parts}, x) }}"
    assert check(model_of(text)).graph.fired["rejoin_slices"] == 1


def test_a_long_range_is_refused():
    model = model_of("(float[1] x) => (y) { r = Range(a, b, c) y = Add(x, r) }", a=0.0, b=2.5e8, c=1.0)
    with pytest.raises(pnnx_py.LimitError, match="elements in a range: 250,000,000"):
        pnnx_py.convert(model)


def test_a_long_fourier_transform_is_refused():
    with pytest.raises(pnnx_py.LimitError, match="bytes in an array"):
        pnnx_py.convert(model_of("(float[1,16000,1] x) => (y) { y = DFT(x) }"))


def test_a_product_that_is_too_much_work_to_fold_is_left_to_ncnn(monkeypatch):
    monkeypatch.setattr(_limits, "FOLDING_WORK", 1000)
    table = np.arange(256).reshape(16, 16) % 7
    model = model_of("(int64[16,16] x) => (y) { t = MatMul(a, a) y = Add(x, t) }", a=table)
    assert {"Gemm", "MatMul", "InnerProduct"} & set(layers(check(model)))
