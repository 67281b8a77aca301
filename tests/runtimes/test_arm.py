"""ncnn for ARM, with the options of an app that sets none."""

import numpy as np
from support.models import model_of, rand


def test_it_computes_in_fp16(arm):
    x = rand(1, 16, 4, 4)
    conversion = arm.check(model_of("(float[1,16,4,4] x) => (y) { y = Abs(x) }"), {"x": x})
    np.testing.assert_array_equal(arm.run(conversion, [x], [x.shape])[0], np.abs(x).astype(np.float16))
    assert arm.runner.machine == "aarch64"
