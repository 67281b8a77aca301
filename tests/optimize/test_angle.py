"""The formula that PyTorch exports for atan2 gives atan2's own value."""

import numpy as np
import pytest
from support.models import model_of, rand
from support.runtimes import runtime_named

import pnnx_py

WINDOW = np.hanning(21)[:20]
PHASE = model_of(
    """(float[1,n,1] x) => (y) {
        spectrum = STFT(x, hop, window)  re = Gather<axis=3>(spectrum, first)  im = Gather<axis=3>(spectrum, second)
        ratio = Div(im, re)  above = Greater(im, zero)  left = Less(re, zero)  slope = Atan(ratio)
        more = Add(slope, pi)  less = Sub(slope, pi)  turned = Where(above, more, less)
        y = Where(left, turned, slope) }""",
    hop=5,
    window=WINDOW,
    first=0,
    second=1,
    zero=0.0,
    pi=np.pi,
)


@pytest.mark.parametrize("name", ["host", "arm"])
def test_the_real_bins_of_a_spectrum_have_a_phase_of_0_or_pi(name):
    x = rand(1, 100, 1)
    want = np.angle(np.fft.rfft(np.lib.stride_tricks.sliding_window_view(x.ravel(), 20)[::5] * WINDOW))
    assert (want[:, [0, 10]] == np.pi).any(axis=0).all()
    runtime_named(name).assert_computes(pnnx_py.convert(PHASE), [x], [want[None]])


@pytest.mark.parametrize("drift", [0, 0.006])
def test_verify_blames_the_comparison_and_not_the_transform(tmp_path, drift):
    """In a whole voice, rounding has just passed the tolerance by the time it reaches the transform."""
    param, weights, *_ = pnnx_py.convert(PHASE).save(tmp_path)
    (np.fromfile(weights, np.float32) * np.float32(1 + drift)).tofile(weights)
    first, _, *rest = pnnx_py.verify(PHASE, param, samples=rand(1, 100, 1)).findings
    assert "first diverging layer: BinaryOp 'y_" in first
    assert any("Greater 'above' compares 34 of 187 pairs" in line for line in rest)
    assert not any("Less" in line for line in rest)
    assert any("smaller errors start at Convolution" in line for line in rest) == bool(drift)
