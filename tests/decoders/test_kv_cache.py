"""`--kv-cache`: the generated script against onnxruntime, which gets the whole text at once."""

import gc
import json
import runpy
from itertools import islice

import numpy as np
import pytest
from support import decoders
from support.checks import assert_close, check
from support.decoders import FORMS, POSITIONS, WORDS, logits_of, other_inputs
from support.models import model_of, rand, saved

import pnnx_py

TEXT = np.random.default_rng(0).integers(0, WORDS, POSITIONS).tolist()


def script_of(model, folder, **options):
    conversion = pnnx_py.convert(model, kv_cache=True, **options)
    return conversion, runpy.run_path(str(conversion.save(folder)[-1]))


def fed(script, model, *ends):
    decoder = script["Decoder"](script["load"](), **other_inputs(model))
    return np.concatenate([decoder.feed(TEXT[start:end]) for start, end in zip((0, *ends), ends)])


@pytest.mark.parametrize("form", FORMS)
def test_a_prompt_single_tokens_and_more_text(form, tmp_path):
    conversion, script = script_of(model := FORMS[form](), tmp_path, precision="fp32")
    ends = [1, 6, 7, 8, 150, 151]
    assert_close([fed(script, model, *ends)], [logits_of(model, TEXT[:151])[np.subtract(ends, 1)]])
    copied = form == "grouped_softcap_sinks"
    assert [bool(pair["zeros"]) for pair in conversion.manifest["state"]] == [copied] * 2
    assert [entry["name"] for entry in conversion.manifest["inputs"][1:]] == list(other_inputs(model))
    assert bool(conversion.manifest["decoder"]["chunk"]) != copied
    assert pnnx_py.verify(model, conversion)


def test_generate_is_greedy_and_loads_the_net_once(tmp_path):
    _, script = script_of(model := FORMS["spelled_out"](), tmp_path)
    first = list(islice(script["generate"](TEXT[:5], threads=1), 12))
    assert first == logits_of(model, TEXT[:5] + first)[4:-1].argmax(1).tolist()
    (tmp_path / "model.ncnn.bin").unlink()
    one, other = script["generate"](np.array([TEXT[:5]]), threads=1), script["generate"](TEXT[:9], threads=1)
    assert [token for token, _ in islice(zip(one, other), 12)] == first
    del one, other
    gc.collect()


def test_all_logits(tmp_path):
    conversion, script = script_of(model := FORMS["grouped"](), tmp_path, all_logits=True)
    assert_close([fed(script, model, 140, 141)], [logits_of(model, TEXT[:141])])
    assert_close(script["run"](script["load"](), input_ids=[TEXT[:7]]), [logits_of(model, TEXT[:7])[None]])
    assert pnnx_py.verify(model, conversion)


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    return script_of(FORMS["contrib_attention"](), tmp_path_factory.mktemp("limited"))[1]


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ([], "the prompt is empty"),
        ([*TEXT, 0], f"{POSITIONS + 1} tokens, and the model {POSITIONS} positions"),
        ([3, WORDS], f"there is no token {WORDS}"),
        ([-1], "there is no token -1"),
        ([1.5], "cannot hold 1.5"),
        ([[1, 2], [3, 4]], "one text"),
        ("Hello", "one text"),
    ],
)
def test_a_bad_prompt_is_refused(limited, prompt, message):
    with pytest.raises(ValueError, match=message):
        limited["generate"](prompt)


def test_generation_ends_with_the_positions(limited):
    assert len(list(limited["generate"](TEXT[:-3]))) == 4


def test_computed_positions_end_where_the_configuration_says(tmp_path):
    path = saved(FORMS["spelled_out"](), tmp_path)
    assert pnnx_py.convert(path, kv_cache=True).manifest["decoder"]["max_length"] is None
    (tmp_path / "config.json").write_text(json.dumps({"max_position_embeddings": 99}))
    assert pnnx_py.convert(path, kv_cache=True).manifest["decoder"]["max_length"] == 99


def test_a_prompt_stays_whole_if_tokens_see_later_ones(tmp_path):
    conversion, script = script_of(model := decoders.spelled_out(shift="unseen"), tmp_path, all_logits=True)
    assert conversion.manifest["decoder"]["chunk"] is None
    assert_close([fed(script, model, 150)], [logits_of(model, TEXT[:150])])


def test_embeddings_in_place_of_ids(tmp_path):
    model = decoders.decoder(
        f"float[batch,n,64] x, {decoders.PASTS}",
        """q = MatMul(x, wq) k = MatMul(x, wk) v = MatMul(x, wv)
        logits, keys, values = Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(q, k, v, "", old_k, old_v)""",
        opset=23,
    )
    conversion, script = script_of(model, tmp_path)
    assert pnnx_py.verify(model, conversion)
    assert script["Decoder"](script["load"]()).feed(rand(1, 5, 64)).shape == (1, 64)
    with pytest.raises(ValueError, match="feed those to a Decoder"):
        script["generate"]([1])


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (model_of("(float[1,n,16] x) => (y) { y = Relu(x) }"), {}, "finds no input"),
        (decoders.spelled_out(present="Neg(all_k)"), {}, "no output is 'd' with the new tokens appended"),
        (decoders.spelled_out(present="Transpose<perm=[1,0,2,3]>(all_k)"), {}, "no output is 'd'"),
        (decoders.grouped(), {"input_shapes": {"input_ids": [2, "n"]}}, "the tokens of one text"),
    ],
    ids=["no past", "changed", "moved", "batch"],
)
def test_what_is_no_cache_is_refused(model, options, message):
    with pytest.raises(pnnx_py.OptionError, match=message):
        pnnx_py.convert(model, kv_cache=True, **options)


@pytest.mark.parametrize("form", ["grouped_rotary_window", "grouped_packed_int4"])
def test_without_the_flag_a_short_sample_is_appended_at_its_own_end(form):
    def feeds(ids, mask, past):
        old = {"old_k": rand(1, 2, past, 16), "old_v": rand(1, 2, past, 16, seed=1)}
        return {"input_ids": np.array([ids]), "attention_mask": np.array([mask]), **old}

    runs = feeds([3, 4], [1] * 7, 5), feeds([3], [1, 1, 1, 0, 0], 4), feeds([3], [1] * 4, 9)
    assert any("--kv-cache" in note for note in check(FORMS[form](), *runs, int8=False).graph.notes)


def test_the_width_of_a_head_may_be_left_open(tmp_path):
    model = FORMS["grouped"]()
    for past in model.graph.input[-2:]:
        past.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    _, script = script_of(model, tmp_path, precision="fp32")
    assert_close([fed(script, model, 5, 6)], [logits_of(FORMS["grouped"](), TEXT[:6])[4:]])
