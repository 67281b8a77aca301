"""Layers that must stay in fp32 while the runtime stores other blobs in 16 bits."""

import numpy as np
from support import check, layers, model_of

BF16 = {"use_bf16_storage": True}


def test_an_integer_layer_can_follow_a_16_bit_layer():
    model = model_of("""(float[1,16,4,4] x, int64[1,16,4,4] n) => (y, z) {
        z = Relu(x)
        whole = Cast<to=7>(z)
        y = Add(whole, n) }""")
    x = np.arange(-128, 128, dtype=np.float32).reshape(1, 16, 4, 4)
    conversion = check(model, {"x": x, "n": np.full(x.shape, 1001)}, ncnn_options=BF16)
    assert layers(conversion).count("Squeeze") == 1
