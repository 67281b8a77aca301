"""Merged decoders, whose input `use_cache_branch` chooses between the first step and the later ones."""

import runpy
from itertools import islice

import numpy as np
import pytest
from support.checks import assert_close, check, layers
from support.decoders import WIDTH, WORDS, logits_of, merged, other_inputs
from support.models import rand

import pnnx_py

TEXT = np.random.default_rng(0).integers(0, WORDS, 9).tolist()
MASKED, TRACED_WITH_ONE_TOKEN = merged(), merged(later_shift="", more=["own_shares", "cross_shares"])


def script_of(model, folder, **options):
    conversion = pnnx_py.convert(model, kv_cache=True, precision="fp32", **options)
    return conversion, runpy.run_path(str(conversion.save(folder)[-1]))


def node_in(model, branch, type_):
    [graph] = (attribute.g for attribute in model.graph.node[0].attribute if attribute.name == branch)
    return next(node for node in graph.node if node.op_type == type_)


def test_without_the_flag_the_input_chooses():
    def feeds(ids, past, is_later):
        lengths = {"old_k": past, "old_v": past, "enc_k": 9, "enc_v": 9}
        pasts = {name: rand(1, 2, n, 16, seed=seed) for seed, (name, n) in enumerate(lengths.items())}
        return {"input_ids": np.array([ids]), **other_inputs(MASKED), **pasts, "use_cache_branch": np.array([is_later])}

    conversion = check(MASKED, feeds(TEXT[:4], 1, False), feeds(TEXT[:1], 4, True), feeds(TEXT[:2], 7, True))
    assert any("--kv-cache" in note for note in conversion.graph.notes)
    assert conversion.source_nodes > 20


def test_the_encoders_keys_are_computed_once_and_the_weights_stored_once(tmp_path):
    conversion, script = script_of(MASKED, tmp_path)
    assert sum(type_ in ("Gemm", "InnerProduct") for type_ in layers(conversion)) == 6
    decoder = script["Decoder"](script["load"](), **other_inputs(MASKED))
    decoder.feed(TEXT[:3])
    decoder._keep("in1", np.full((9, WIDTH), np.nan))
    assert_close([decoder.feed(TEXT[3:4])], [logits_of(MASKED, TEXT[:4])[3:]])
    with pytest.raises(ValueError, match=r"takes \['states'\]"):
        script["generate"]([1])


@pytest.mark.parametrize("all_logits", [False, True])
def test_later_steps_without_a_mask_take_one_token_each(all_logits, tmp_path):
    conversion, script = script_of(model := TRACED_WITH_ONE_TOKEN, tmp_path, all_logits=all_logits)
    logits = script["Decoder"](script["load"](), **other_inputs(model)).feed(TEXT)
    assert_close([logits], [logits_of(model, TEXT)[0 if all_logits else -1 :]])
    with pytest.raises(ValueError, match=r"must have the shape \[1, 1\]"):
        script["run"](script["load"](), input_ids=[TEXT], **other_inputs(model))
    assert pnnx_py.verify(model, conversion)
    assert pnnx_py.verify(model, conversion, samples=[{"input_ids": np.array([TEXT]), **other_inputs(model)}])


def test_ending_at_the_logits_drops_the_attention_maps_and_keeps_the_caches():
    model = merged(more=["own_shares"])
    for n, output in enumerate(model.graph.output[1:5], 1):
        output.name = model.graph.node[0].output[n] = f"present.{n}"
    conversion = pnnx_py.convert(model, kv_cache=True, end_at="logits")
    assert [output["name"] for output in conversion.manifest["outputs"]] == ["logits"]
    assert layers(conversion).count("SDPA") == 2 and pnnx_py.verify(model, conversion)


def test_verify_sees_the_later_steps():
    """The first step's mask hides the past, which a text of one token would not show."""
    model = merged(later_shift="")
    node_in(model, "else_branch", "Greater").op_type = "Less"
    assert not pnnx_py.verify(model, pnnx_py.convert(model, kv_cache=True)).matches


def test_generate_takes_the_encoders_result(tmp_path):
    _, script = script_of(model := TRACED_WITH_ONE_TOKEN, tmp_path)
    tokens = list(islice(script["generate"](TEXT[:3], **other_inputs(model)), 8))
    assert tokens == logits_of(model, TEXT[:3] + tokens)[2:-1].argmax(1).tolist()


@pytest.mark.parametrize("kv_cache", [False, True])
def test_a_refusal_names_the_node_inside_the_branch(kv_cache):
    node = node_in(model := merged(), "then_branch", "Softmax")
    node.op_type, node.domain, node.name = "Sparsemax", "com.microsoft", "inner"
    with pytest.raises(pnnx_py.UnsupportedError, match="Sparsemax: 'inner'"):
        pnnx_py.convert(model, kv_cache=kv_cache)
