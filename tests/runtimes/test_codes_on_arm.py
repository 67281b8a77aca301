"""Rounding to codes splits floats by a large factor, which overflows in fp16."""

import numpy as np
import pytest
from support.models import model_of, rand

CODES = {
    "8 bits": "q = QuantizeLinear(t, s, z)  y = Cast <to=1> (q)",
    "4 bits": "q = QuantizeLinear <output_dtype=22> (t, s)  y = DequantizeLinear(q, s)",
    "a zero point": "q, scale, zero = DynamicQuantizeLinear(t)  y = Cast <to=1> (zero)",
}


@pytest.mark.parametrize("kind", CODES)
def test_codes_are_right(arm, kind):
    x, w = np.rint(8 * rand(16, 8)), np.eye(8)[::-1]  # fp16 holds their product exactly
    model = model_of(f"(float[16,8] x) => (y) {{ t = MatMul(x, w)  {CODES[kind]} }}", w=w, s=0.7, z=np.uint8(120))
    arm.check(model, {"x": x})
