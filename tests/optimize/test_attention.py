"""Attention and rotary embedding, as exporters spell them out, become SDPA and RotaryEmbed."""

import numpy as np
import pytest
from support.checks import check, layers
from support.models import model_of, rand, random_feeds

import pnnx_py

LOWEST = np.finfo(np.float32).min
CONSTANTS = {"root": 0.5, "scale": 0.25, "zero": 0.0, "lowest": LOWEST, "never": -np.inf, "billion": -1e9}
TURN = "kt = Transpose<perm=[0,1,3,2]>(k)"
GUARD = "nan = IsNaN(p) g = Where(nan, zero, p) y = MatMul(g, v)"


def attention(body, more="", key_heads=4, **weights):
    inputs = f"float[2,4,t,16] q, float[2,{key_heads},s,16] k, float[2,{key_heads},s,16] v{more}"
    used = {name: value for name, value in CONSTANTS.items() if name in body}
    return model_of(f"({inputs}) => (y) {{ {body} }}", **used, **weights)


def without(*rules):
    pipeline = pnnx_py.Pipeline()
    for rule in rules:
        pipeline.remove(rule)
    return pipeline


def check_at_two_sizes(model, **options):
    """A boolean mask hides the whole of one row."""
    feeds = [random_feeds(model, t=5, s=7), random_feeds(model, t=32, s=16)]
    for feed in feeds:
        if "keep" in feed:
            feed["keep"][..., 0] = True
            feed["keep"][1, 0, 0] = False
    return layers(check(model, *feeds, **options))


SCORES = {
    "scaled query": f"{TURN} a = Mul(q, scale) s = MatMul(a, kt)",
    "scaled key": "b = Mul(k, scale) kt = Transpose<perm=[0,1,3,2]>(b) s = MatMul(q, kt)",
    "both scaled": f"{TURN} a = Mul(q, root) b = Mul(kt, root) s = MatMul(a, b)",
    "scaled scores": f"{TURN} r = MatMul(q, kt) s = Div(r, root)",
}


@pytest.mark.parametrize("name", SCORES)
def test_scale_goes_into_the_layer(name):
    found = check_at_two_sizes(attention(f"{SCORES[name]} p = Softmax(s) y = MatMul(p, v)"))
    assert set(found) - {"Reshape", "Permute", "ShuffleChannel"} == {"SDPA"}


MASKS = {
    "added": (", float[2,1,1,s] m", "u = Add(s, m) p = Softmax(u) y = MatMul(p, v)"),
    "two added": (", float[t,s] m, float[4,1,s] n", "u = Add(s, m) w = Add(u, n) p = Softmax(w) y = MatMul(p, v)"),
    "filled": (", bool[2,1,t,s] keep", "u = Where(keep, s, lowest) p = Softmax(u) y = MatMul(p, v)"),
    "filled with less": (", bool[2,1,1,s] keep", "u = Where(keep, s, billion) p = Softmax(u) y = MatMul(p, v)"),
    "guarded": (", bool[2,1,t,s] keep", f"m = Where(keep, zero, never) u = Add(s, m) p = Softmax(u) {GUARD}"),
    "guarded fill": (", bool[2,1,t,s] keep", f"u = Where(keep, s, never) p = Softmax(u) {GUARD}"),
    "guarded in vain": (", bool[2,1,1,s] keep", f"m = Where(keep, zero, lowest) u = Add(s, m) p = Softmax(u) {GUARD}"),
}


@pytest.mark.parametrize("disabled", [[], ["lower_attention"], ["fuse_attention"]])
@pytest.mark.parametrize("name", MASKS)
def test_masks_keep_their_meaning_on_hidden_rows(name, disabled):
    inputs, body = MASKS[name]
    found = check_at_two_sizes(attention(f"{SCORES['both scaled']} {body}", inputs), pipeline=without(*disabled))
    assert ("SDPA" in found, "Softmax" in found) == (not disabled, bool(disabled))


@pytest.mark.parametrize("disabled", [[], ["lower_attention"]])
def test_grouped_queries_share_keys_and_values(disabled):
    repeat = "{0}1 = Unsqueeze({0}, two) {0}2 = Expand({0}1, twice) {0}3 = Reshape({0}2, heads) "
    body = "kt = Transpose<perm=[0,1,3,2]>(k3) s = MatMul(q, kt) p = Softmax(s) y = MatMul(p, v3)"
    shapes = {"two": [2], "twice": [1, 1, 2, 1, 1], "heads": [2, 4, -1, 16]}
    model = attention(repeat.format("k") + repeat.format("v") + body, key_heads=2, **shapes)
    assert "Tile" not in check_at_two_sizes(model, pipeline=without(*disabled))


def test_weights_that_are_an_output_too_are_computed():
    body = f"{TURN} s = MatMul(q, kt) p = Softmax(s) y = MatMul(p, k)"
    text = f"(float[1,2,5,8] q, float[1,2,5,8] k) => (y, p) {{ {body} }}"
    assert "SDPA" not in layers(check(model_of(text)))


def test_window_masks_are_added_between_reshapes():
    body = (
        f"{TURN} s = MatMul(q, kt) b = Add(s, bias) w = Reshape(b, windows) m = Add(w, mask) u = Reshape(m, heads) "
        "p = Softmax(u) y = MatMul(p, k)"
    )
    weights = {"bias": rand(1, 3, 9, 9), "mask": rand(1, 4, 1, 9, 9), "windows": [2, 4, 3, 9, 9], "heads": [8, 3, 9, 9]}
    assert "SDPA" in layers(check(model_of(f"(float[8,3,9,16] q, float[8,3,9,16] k) => (y) {{ {body} }}", **weights)))


def rotary(tables, tokens="t", **weights):
    body = (
        f"{tables} low = Slice(x, at0, at16, last) high = Slice(x, at16, at32, last) minus = Neg(high) "
        "turned = Concat<axis=-1>(minus, low) a = Mul(x, c) b = Mul(turned, s) y = Add(a, b)"
    )
    bounds = {"at0": [0], "at16": [16], "at32": [32], "last": [-1]}
    return model_of(f"(float[2,4,{tokens},32] x, float[1,{tokens},16] f) => (y) {{ {body} }}", **bounds, **weights)


@pytest.mark.parametrize("disabled", [[], ["lower_rotary"]])
def test_rotary_with_computed_tables(disabled):
    tables = "e = Concat<axis=-1>(f, f) c1 = Cos(e) s1 = Sin(e) c = Unsqueeze(c1, one) s = Unsqueeze(s1, one)"
    found = check_at_two_sizes(rotary(tables, one=[1]), pipeline=without(*disabled))
    assert ("RotaryEmbed" in found) == (not disabled)


@pytest.mark.parametrize("same_halves", [True, False])
def test_stored_tables_must_turn_both_halves_alike(same_halves):
    angles = np.tile(rand(6, 16), 2) if same_halves else rand(6, 32)
    model = rotary("", 6, c=np.cos(angles), s=np.sin(angles))
    assert ("RotaryEmbed" in layers(check(model))) == same_halves


def test_older_ncnn_gets_plain_products():
    model = attention(f"{SCORES['scaled query']} p = Softmax(s) y = MatMul(p, v)")
    assert "SDPA" not in check_at_two_sizes(model, ncnn_version=20250503)
