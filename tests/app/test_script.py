"""The usage script: what it takes, what it gives and what it refuses."""

import re
import runpy

import numpy as np
import pytest
from support.checks import assert_close
from support.models import model_of, rand

import pnnx_py

SKIP = """(float[1,16,h,w] x) => (y) {
    p = MaxPool<kernel_shape=[4,4], strides=[4,4]>(x)
    u = Resize<mode="nearest">(p, , scales)
    y = Add(x, u) }"""


def runner(model, folder, **options):
    script = runpy.run_path(str(pnnx_py.convert(model, **options).save(folder)[3]))
    net = script["load"]()
    return lambda *arrays, **named: script["run"](net, *arrays, **named)


def test_inputs_come_in_order_or_by_name_and_in_either_shape(tmp_path):
    run = runner(model_of('(float[1,16,n] "a.0", float[1,16,1] b) => (y) { y = Sub("a.0", b) }'), tmp_path)
    a, b = rand(1, 16, 5), rand(1, 16, 1)
    for outputs in (run(a[0], b[0]), run(in1=b[0], in0=a[0])):
        assert_close(outputs, [(a - b)[0]])
    for outputs in (run(a, b), run(a[0], b), run({"b": b, "a.0": a}), run(a, b=b), run(**{"a.0": a[0], "b": b[0]})):
        assert_close(outputs, [a - b])
        assert outputs["y"] is outputs[0]
    for arrays, named in [((a,), {}), ((a, b, b), {}), ((a,), {"c": b}), ((a, b), {"b": b})]:
        with pytest.raises(ValueError, match=r"takes the inputs \['a.0', 'b'\]"):
            run(*arrays, **named)


@pytest.mark.parametrize(
    ("declared", "shape", "options"),
    [
        ("", (), {}),
        ("[1,h,w,16]", (1, 3, 5, 16), {"channels_first": ["x", "y"]}),
        ("[h,w,c]", (3, 5, 16), {"channels_first": ["x"]}),
        ("[2,n,3,m,2,2]", (2, 5, 3, 4, 2, 2), {}),
        ("[2,1,n,1,3,2]", (2, 1, 5, 1, 3, 2), {}),
    ],
)
def test_tensors_of_any_layout_keep_the_shapes_of_the_model(tmp_path, declared, shape, options):
    run = runner(model_of(f"(float{declared} x) => (y) {{ y = Neg(x) }}"), tmp_path, **options)
    assert_close(run(x=rand(*shape)), [-rand(*shape)])


def test_a_broken_assumption_is_named(tmp_path):
    run = runner(model_of(SKIP, scales=[1.0, 1, 4, 4]), tmp_path)
    assert run(rand(1, 16, 8, 12))[0].shape == (1, 16, 8, 12)
    for x in (rand(1, 16, 8, 13), rand(16, 8, 13)):
        with pytest.raises(ValueError, match="the model assumes w % 4 == 0, but h = 8, w = 13"):
            run(x)


def test_an_assumption_may_round_as_floats_do(tmp_path):
    text = '(float[1,1,1,n] x, float[1,1,1,m] z) => (y) { r = Resize<mode="nearest">(x, , s)\n y = Add(r, z) }'
    run = runner(model_of(text, s=[1, 1, 1, 0.7]), tmp_path)
    assert run(rand(1, 1, 1, 10), rand(1, 1, 1, 7))[0].shape == (1, 1, 1, 7)
    with pytest.raises(ValueError, match=r"assumes .*mul\(n,0.7\)"):
        run(rand(1, 1, 1, 10), rand(1, 1, 1, 6))


@pytest.mark.parametrize(
    ("x", "ids", "message"),
    [
        (rand(5, 16), [1] * 5, "'x' must have the shape [1, 16, n] or [16, n], not [5, 16]"),
        (rand(2, 16, 5), [1] * 5, "not [2, 16, 5]"),
        (rand(16, 5), [1] * 4, "'ids' must have the shape [n], not [4]; n is 5 in an earlier input"),
        (rand(16, 0), [], "ncnn has no empty tensors"),
        (rand(16, 1), [0.5], "'ids' takes uint8, which cannot hold 0.5"),
        (rand(16, 1), [256], "cannot hold 256"),
        (rand(16, 1), [np.nan], "cannot hold nan"),
        (rand(16, 1) * 1j, [1], "'x' takes float32, not complex64"),
        ("photo.jpg", [1], "'x' takes float32, not <U9"),
    ],
)
def test_wrong_shapes_and_types_are_refused(tmp_path, x, ids, message):
    run = runner(model_of("(float[1,16,n] x, uint8[n] ids) => (y) { f = Cast<to=1>(ids)\n y = Add(x, f) }"), tmp_path)
    with pytest.raises(ValueError, match=re.escape(message)):
        run(x, ids)


@pytest.mark.parametrize("count", [0, 2])
def test_an_output_with_a_count_has_its_true_length(tmp_path, count):
    conversion = pnnx_py.convert(model_of("(float[1,n,4] x, float[1] k) => (y, c) { y = Neg(x)\n c = Abs(k) }"))
    conversion.manifest["outputs"][0]["count"] = {"blob": "out1", "axis": 1}
    script, x = runpy.run_path(str(conversion.save(tmp_path)[3])), rand(1, 2, 4)
    np.testing.assert_array_equal(script["run"](script["load"](), x, [count])[0], -x[:, :count], strict=True)
    np.testing.assert_array_equal(script["run"](script["load"](), x[0], [count])[0], -x[0, :count], strict=True)
