"""`--cpp` with `--kv-cache`: the header's `Decoder`, against onnxruntime on the whole text."""

from pathlib import Path

import numpy as np
import pytest
from support.checks import assert_close
from support.command import pnnx
from support.cpp import counting, results_of, tensor
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py._verify.runtimes import run_onnx

POSITIONS = 160
LAYER = """
    p = Gather(places, position_ids)
    x = Add(embeddings, p)
    {heads}
    keys = Concat<axis=2>(past_keys, k)
    values = Concat<axis=2>(past_values, v)
    length = Shape<start=2, end=3>(keys)
    end = Squeeze(length)
    all = Range(zero, end, one)
    own = Reshape(position_ids, column)
    causal = LessOrEqual(all, own)
    a = Attention(q, keys, values, causal)
    b = Attention(q, mk, mk)
    c = Add(a, b)
    t = Transpose<perm=[0,2,1,3]>(c)
    r = Reshape(t, joined)
    logits = MatMul(r, head)"""


def decoder(tokens, lookup=""):
    """One layer, which attends to its past and to `memory`."""
    heads = "".join(
        f"{y}0 = MatMul({x}, w{y})\n {y}1 = Reshape({y}0, split)\n {y} = Transpose<perm=[0,2,1,3]>({y}1)\n"
        for y, x in {"q": "x", "k": "x", "v": "x", "mk": "memory"}.items()
    )
    weights = {f"w{y}": rand(32, 32, seed=n) / 20 for n, y in enumerate(["q", "k", "v", "mk"])}
    weights |= {"places": rand(POSITIONS, 32) * 4, "head": rand(32, 40), **({"table": rand(40, 32)} if lookup else {})}
    weights |= {"split": [1, -1, 2, 16], "joined": [1, -1, 32], "column": [-1, 1], "zero": 0, "one": 1}
    pasts = "float[1,2,past,16] past_keys, float[1,2,past,16] past_values"
    inputs = f"{tokens}, int64[1,n] position_ids, float[1,m,32] memory, {pasts}"
    body = LAYER.format(heads=heads)
    return model_of(f"({inputs}) => (logits, keys, values) {{ {lookup} {body} }}", 23, **weights)


TEXT = decoder("int64[1,n] input_ids", "embeddings = Gather(table, input_ids)")
EMBEDDED = decoder("float[1,n,32] embeddings")
PROMPT = counting(150).astype(int).tolist()


def logits(model, tokens):
    feeds = {model.graph.input[0].name: np.array([tokens]), "position_ids": np.arange(len(tokens))[None]}
    feeds |= dict.fromkeys(["past_keys", "past_values"], np.zeros((1, 2, 0, 16), np.float32))
    return run_onnx(model.SerializeToString(), feeds | {"memory": counting(1, 5, 32)})[0][0]


def greedy(tokens, count):
    for _ in range(count):
        tokens = [*tokens, logits(TEXT, tokens)[-1].argmax()]
    return tokens[-count:]


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoder")
    pnnx("convert", saved(TEXT, folder, "text.onnx"), "--kv-cache", "--cpp")
    pnnx_py.convert(EMBEDDED, kv_cache=True, all_logits=True).save(folder, "embedded", cpp=True)
    return results_of(Path(__file__).with_name("decoder.cpp"), folder)


@pytest.mark.parametrize(
    ("label", "tokens"),
    [("long prompt", PROMPT), ("short prompt", [3, 1, 4]), ("step", [*PROMPT, 9]), ("run", [3, 1, 4])],
)
def test_two_texts_keep_their_own_pasts(printed, label, tokens):
    assert_close([tensor(printed[label]).reshape(1, -1)], [logits(TEXT, tokens)[-1:]])


def test_generate_stops_when_told_or_at_the_last_position(printed):
    assert tensor(printed["eight"]).tolist() == greedy([3, 1, 4, 1], 8)
    assert tensor(printed["to the end"]).tolist() == greedy([*PROMPT, 9, *PROMPT[:7]], 3)


def test_embeddings_give_a_row_each(printed):
    assert_close([tensor(printed["all logits"])], [logits(EMBEDDED, counting(130, 32))])


@pytest.mark.parametrize(
    ("label", "error"),
    [
        ("not loaded", "the model is not loaded"),
        ("no context", "the input memory must have the shape [1, m, 32], not []"),
        ("empty", "the prompt is empty"),
        ("unknown", "there is no token 40; the ids go from 0 to 39"),
        ("negative", "there is no token -1"),
        ("too long", f"it has 161 tokens, and the model {POSITIONS} positions"),
        ("part of a token", "each token takes 32 numbers"),
    ],
)
def test_a_wrong_call_is_named(printed, label, error):
    assert error in printed[label]
