"""RNN, GRU and LSTM: on ncnn's own layers where those fit, and unrolled where not."""

import numpy as np
import pytest
from support.checks import assert_close, check, layers, run_conversion
from support.models import model_of, rand, random_feeds

import pnnx_py
from pnnx_py._verify.runtimes import run_onnx

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
HIDDEN = 16


def recurrent(kind, steps=4, batch=1, direction="bidirectional", attributes="", lengths="", layout=0, finals=True):
    """With all initial states as inputs. `lengths` names an input of sequence lengths."""
    ways, rows = 1 + (direction == "bidirectional"), GATES[kind] * HIDDEN
    states = ["h", "c"][: 1 + (kind == "LSTM")]
    x, state = (f"{batch},{n}" if layout else f"{n},{batch}" for n in (steps, ways))
    inputs = [f"float[{x},8] x", *(f"float[{state},{HIDDEN}] {name}" for name in states)]
    inputs += [f"int32[{batch}] {lengths}"] * bool(lengths)
    outputs = ", ".join(["y", *(f"last_{name}" for name in states if finals)])
    if kind == "GRU" and "linear_before_reset" not in attributes:
        attributes += ", linear_before_reset=1"
    return model_of(
        f"""({", ".join(inputs)}) => ({outputs}) {{
            {outputs} = {kind}<hidden_size={HIDDEN}, direction="{direction}", layout={layout} {attributes}>
                (x, w, r, b, "{lengths}", {", ".join(states)}) }}""",
        w=rand(ways, rows, 8),
        r=rand(ways, rows, HIDDEN) / 4,
        b=rand(ways, 2 * rows),
    )


@pytest.mark.parametrize("kind", GATES)
def test_one_layer_serves_every_length(kind):
    model = recurrent(kind, steps="time")
    conversion = check(model, *(random_feeds(model, time=time) for time in (1, 7, 16)))
    assert layers(conversion).count(kind) == 1


@pytest.mark.parametrize("kind", GATES)
def test_unread_states_leave_no_blob(kind):
    conversion = check(recurrent(kind, finals=False))
    assert all(blob.readers for layer in conversion.graph for blob in layer.outputs)


@pytest.mark.parametrize("kind", GATES)
@pytest.mark.parametrize("batch", [3, 5], ids=["layers", "unrolled"])
def test_batch_first_layout(kind, batch):
    """onnxruntime has no layout=1, so the same weights are run steps first."""
    model = recurrent(kind, batch=batch)
    feeds = random_feeds(model)
    want = [np.moveaxis(y, -2, 0) for y in run_onnx(model.SerializeToString(), feeds)]
    conversion = pnnx_py.convert(recurrent(kind, batch=batch, layout=1))
    got = run_conversion(conversion, [x.swapaxes(0, 1) for x in feeds.values()], [y.shape for y in want])
    assert_close(got, want)
    assert layers(conversion).count(kind) == (3 if batch == 3 else 0)


def test_weights_that_are_inputs():
    inputs = "float[3,1,8] x, float[1,48,8] w, float[1,48,16] r, float[1,96] b"
    check(model_of(f"({inputs}) => (y) {{ y = GRU<hidden_size=16, linear_before_reset=1>(x, w, r, b) }}"))


def test_open_batch_is_unrolled():
    model = recurrent("LSTM", steps=2, batch="n", direction="forward")
    shapes = {"x": [2, "n", 8], "h": [1, "n", HIDDEN], "c": [1, "n", HIDDEN]}
    check(model, random_feeds(model, n=1), random_feeds(model, n=16), input_shapes=shapes)


@pytest.mark.parametrize("kind", GATES)
def test_sequences_of_different_lengths(kind):
    model = recurrent(kind, steps=3, batch=3, lengths="lengths")
    check(model, random_feeds(model) | {"lengths": np.array([3, 1, 2], np.int32)})


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("RNN", ', activations=["Relu", "Relu"]'),
        ("GRU", ", linear_before_reset=0"),
        ("GRU", ', activations=["HardSigmoid", "Softsign", "Sigmoid", "Elu"], activation_alpha=[0.3, 0.7]'),
        (
            "LSTM",
            ', activations=["Sigmoid", "ScaledTanh", "Affine", "Sigmoid", "LeakyRelu", "Softplus"], '
            "activation_alpha=[1.5, 0.5, 0.1], activation_beta=[0.7, 0.2]",
        ),
    ],
)
def test_variants_without_a_layer(kind, attributes):
    assert kind not in layers(check(recurrent(kind, steps=2, attributes=attributes)))


@pytest.mark.parametrize(("steps", "reason"), [("time", "--input-shape"), (5000, "past the limit")])
def test_what_cannot_be_unrolled_is_refused(steps, reason):
    with pytest.raises(pnnx_py.UnsupportedError, match=reason):
        pnnx_py.convert(recurrent("GRU", steps=steps, attributes=", linear_before_reset=0"))


def test_long_unrolling_stores_its_weight_once(tmp_path):
    model = model_of(
        '(float[20,1,8] x) => (y) { y = RNN<hidden_size=512, activations=["Relu"]>(x, w, r, b) }',
        w=rand(1, 512, 8),
        r=rand(1, 512, 512) / 32,
        b=rand(1, 1024),
    )
    _, weights, *_ = check(model).save(tmp_path)
    assert weights.stat().st_size < 1.1 * 4 * 512 * 512


def looped_gru(steps, step="one", mix="z"):
    """As Keras exports a GRU."""
    return model_of(
        f"""(float[{steps},2,8] x, float[2,16] h0) => (y, last) {{
            length = Shape<end=1>(x)
            count = Squeeze(length)
            go = Less(zero, count)
            end, last, y = Loop(count, go, zero, h0) <body = cell (int64 n, bool was, int64 t, float[2,16] h)
                    => (bool going, int64 next, float[2,16] new, float[2,16] out) {{
                next = Add(t, {step})
                after = Add(n, one)
                going = Less(after, count)
                entry = Gather(x, t)
                fed = Gemm(entry, w, wb)
                kept = Gemm(h, u, ub)
                fz, fr, fn = Split<axis=1, num_outputs=3>(fed)
                kz, kr, kn = Split<axis=1, num_outputs=3>(kept)
                sz = Add(fz, kz)
                sr = Add(fr, kr)
                z = Sigmoid(sz)
                r = Sigmoid(sr)
                scaled = Mul(r, kn)
                sn = Add(fn, scaled)
                candidate = Tanh(sn)
                rest = Sub(unit, {mix})
                old = Mul(z, h)
                fresh = Mul(rest, candidate)
                new = Add(old, fresh)
                out = Identity(new)
            }}>
        }}""",
        zero=0,
        one=1,
        unit=1.0,
        wb=rand(48),
        ub=rand(48, seed=1),
        w=rand(8, 48),
        u=rand(16, 48) / 4,
    )


@pytest.mark.parametrize("steps", ["n", 3])
def test_a_loop_around_a_gru_cell_becomes_the_layer(steps):
    model = looped_gru(steps)
    feeds = [random_feeds(model, n=n) for n in (1, 5)]
    assert "GRU" in layers(check(model, *feeds, input_shapes={"x": [steps, 2, 8]}))


@pytest.mark.parametrize("change", [{"step": "zero"}, {"mix": "r"}])
def test_a_loop_that_only_resembles_a_gru_is_unrolled(change):
    assert "GRU" not in layers(check(looped_gru(3, **change)))


@pytest.mark.parametrize(("op", "gates"), [("LSTM<", 4), ("GRU<linear_before_reset=1,", 3)])
@pytest.mark.parametrize("lengths", ["", ", lengths"])
def test_an_open_batch_at_an_open_length(op, gates, lengths):
    text = f"""(float[t,n,8] x, int32[n] lengths) => (y, h) {{
        y, h = {op} direction="bidirectional", hidden_size=16>(x, w, r, b{lengths}) }}"""
    model = model_of(text, w=rand(2, 16 * gates, 8), r=rand(2, 16 * gates, 16) / 4, b=rand(2, 32 * gates))
    feeds = [{"x": rand(t, len(ns), 8), "lengths": np.int32(ns)} for t, ns in [(5, [5, 2, 4]), (1, [1]), (3, [1] * 17)]]
    check(model, *feeds, input_shapes={"x": ["t", "n", 8]})
