"""ONNX's own Attention and RotaryEmbedding."""

import numpy as np
import pytest
from support.checks import assert_close, check, layers, run_conversion
from support.models import model_of, rand, random_feeds

import pnnx_py


@pytest.mark.parametrize("opset", [23, 24])
def test_attention_with_a_cache_at_open_lengths(opset):
    model = model_of(
        """(float[1,4,steps,16] q, float[1,2,steps,16] k, float[1,2,steps,16] v,
            float[1,2,past,16] past_k, float[1,2,past,16] past_v) => (y, all_k, all_v) {
            y, all_k, all_v = Attention<is_causal=1>(q, k, v, "", past_k, past_v) }""",
        opset=opset,
    )
    conversion = check(model, random_feeds(model, steps=1, past=7), random_feeds(model, steps=5, past=2))
    assert "SDPA" in layers(conversion)


@pytest.mark.parametrize("attributes", ["", "<softcap=2.0>"], ids=["rule", "function body"])
def test_attention_gives_zeros_for_a_query_that_sees_nothing(attributes):
    text = f"(float[1,2,4,16] x, bool[4,4] mask) => (y) {{ y = Attention{attributes}(x, x, x, mask) }}"
    model = model_of(text, opset=23)
    check(model, random_feeds(model) | {"mask": np.tri(4, k=-1, dtype=bool)})


@pytest.mark.parametrize(("opset", "seen"), [(23, 4), (24, 1)])
def test_narrow_mask_means_what_the_opset_says(opset, seen):
    """It is broadcast in opset 23, and padded with -inf from 24 on."""
    text = "(float[1,2,4,16] v) => (y) { y = Attention(q, q, v, mask) }"
    model, v = model_of(text, opset, q=np.zeros((1, 2, 4, 16)), mask=np.zeros((4, 1))), rand(1, 2, 4, 16)
    want = np.broadcast_to(v[:, :, :seen].mean(2, keepdims=True), v.shape)
    assert_close(run_conversion(pnnx_py.convert(model), [v], [v.shape]), [want])


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding_at_open_lengths(interleaved):
    model = model_of(
        f"""(float[1,steps,64] x, float[1,steps,4] cos, float[1,steps,4] sin) => (y) {{
            y = RotaryEmbedding<num_heads=4, rotary_embedding_dim=8, interleaved={interleaved}>(x, cos, sin) }}""",
        opset=23,
    )
    check(model, random_feeds(model, steps=1), random_feeds(model, steps=6))
