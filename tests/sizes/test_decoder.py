"""A decoder with past keys and values, grouped-query attention and rotary positions, run step by step."""

import numpy as np
from support.checks import assert_close, check, run_conversion
from support.models import model_of, rand

from pnnx_py._verify.runtimes import run_onnx

ROTATED = """
    {x}_all = MatMul(tokens, w{x})
    {x}_apart = Reshape({x}_all, heads)
    {x}_plain = Transpose<perm=[0,2,1,3]>({x}_apart)
    {x}_low, {x}_high = Split<axis=3, num_outputs=2>({x}_plain)
    {x}_minus = Neg({x}_high)
    {x}_turned = Concat<axis=3>({x}_minus, {x}_low)
    {x}_cos = Mul({x}_plain, cos)
    {x}_sin = Mul({x}_turned, sin)
    {x} = Add({x}_cos, {x}_sin)
"""
REPEATED = """
    {x}_apart = Unsqueeze({x}, two)
    {x}_twice = Expand({x}_apart, twice)
    {x}_repeated = Reshape({x}_twice, four_heads)
"""
DECODER = model_of(
    f"""(int64[1,seq] ids, int64[1,total] mask, float[1,2,past,16] old_keys, float[1,2,past,16] old_values)
        => (y, keys, values) {{
        tokens = Gather(table, ids)
        old_shape = Shape(old_keys)
        past = Gather(old_shape, second)
        seq = Size(ids)
        total = Add(past, seq)
        rows = Range(past, total, step)
        columns = Range(start, total, step)
        column = Unsqueeze(rows, one)
        places = Cast<to=1>(column)
        angles = Mul(places, rates)
        cos = Cos(angles)
        sin = Sin(angles)
        {ROTATED.format(x="q")}
        {ROTATED.format(x="k")}
        keys = Concat<axis=2>(old_keys, k)
        values = Concat<axis=2>(old_values, k_plain)
        {REPEATED.format(x="keys")}
        {REPEATED.format(x="values")}
        turned = Transpose<perm=[0,1,3,2]>(keys_repeated)
        scores = MatMul(q, turned)
        causal = LessOrEqual(columns, column)
        present = Cast<to=9>(mask)
        seen = And(causal, present)
        masked = Where(seen, scores, lowest)
        shares = Softmax(masked)
        y = MatMul(shares, values_repeated)
    }}""",
    table=rand(50, 32),
    wq=rand(32, 64) / 8,
    wk=rand(32, 32) / 8,
    rates=np.tile(0.5 ** np.arange(8), 2),
    start=0,
    step=1,
    second=2,
    one=[1],
    two=[2],
    lowest=-np.inf,
    heads=[0, 0, -1, 16],
    twice=[1, 1, 2, 1, 1],
    four_heads=[1, 4, -1, 16],
)


def feeds(ids, mask, keys, values):
    return {"ids": np.array([ids]), "mask": np.array([mask]), "old_keys": keys, "old_values": values}


def test_any_past_and_any_number_of_new_tokens():
    runs = [(1, 1), (1, 7), (16, 1), (5, 16)]
    conversion = check(
        DECODER, *[feeds(range(n), [1] * (n + m), rand(1, 2, m, 16), rand(1, 2, m, 16, seed=1)) for m, n in runs]
    )
    assert conversion.manifest["assumes"] == ["past+seq == total"]


def test_a_masked_slot_stands_in_for_an_empty_past():
    ids, empty, slot = [4, 9, 2, 30], np.zeros((1, 2, 0, 16), np.float32), np.zeros((1, 2, 1, 16), np.float32)
    want = run_onnx(DECODER.SerializeToString(), feeds(ids, [1] * 4, empty, empty))[0]
    conversion = check(DECODER, prompt := feeds(ids[:3], [0, 1, 1, 1], slot, slot))
    first, *past = run_conversion(conversion, prompt.values(), [(1, 4, 3, 16), *[(1, 2, 4, 16)] * 2])
    step = feeds(ids[3:], [0, 1, 1, 1, 1], *past)
    last, *_ = run_conversion(conversion, step.values(), [(1, 4, 1, 16), *[(1, 2, 5, 16)] * 2])
    assert_close([np.concatenate([first, last], axis=2)], [want])
