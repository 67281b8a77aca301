"""Random operators, as ncnn computes them."""

import math

import numpy as np
import pytest
from support.checks import run_conversion
from support.command import command
from support.models import model_of, rand, saved

import pnnx_py

LIKE = "(float[16,n] x) => (y) {{ y = {}(x) }}"


def drawn(model, shape, *seed, **options):
    inputs = [np.zeros(shape, np.float32), *np.int32(seed)[:, None]]
    return run_conversion(pnnx_py.convert(model, seed_input=bool(seed), **options), inputs, [shape])[0]


def distance(samples, distribution):
    """Kolmogorov and Smirnov's statistic, which chance takes past 2 once in a thousand times."""
    wanted = np.vectorize(distribution)(np.sort(samples, None))
    return np.abs(wanted - np.arange(samples.size) / samples.size).max() * samples.size**0.5


def test_distributions():
    uniform = drawn(model_of(LIKE.format("RandomUniformLike<low=2.0, high=6.0>")), (16, 8000))
    assert distance(uniform, lambda x: (x - 2) / 4) < 2 and 2 <= uniform.min() <= uniform.max() <= 6
    normal = drawn(model_of(LIKE.format("RandomNormalLike<mean=1.0, scale=3.0>")), (16, 8000))
    assert distance(normal, lambda x: (1 + math.erf((x - 1) / 3 / 2**0.5)) / 2) < 2


def test_a_minute_of_noise_is_white():
    """A period or a tone would be a peak. Chance gives about log(n), or 14, times the mean power."""
    noise = drawn(model_of("(float[n] x) => (y) { y = RandomNormalLike(x) }"), (60 * 22050,))
    assert (abs(np.fft.rfft(noise)) ** 2).max() < 20 * noise.size


def test_rows_nodes_and_seeds_are_unrelated():
    model = model_of("(float[16,n] x) => (a, b) { a = RandomNormalLike(x) b = RandomNormalLike(x) }")
    conversion, x = pnnx_py.convert(model, seed_input=True), np.zeros((16, 10_000), np.float32)
    runs = [run_conversion(conversion, [x, np.array([seed])], [x.shape] * 2) for seed in (0, 1, 4096, -1, 10**9)]
    related = np.corrcoef(np.reshape(runs, (-1, 10_000)))
    assert np.abs(related - np.eye(len(related))).max() < 0.05


def test_a_seed_gives_the_same_numbers_fixed_or_fed_and_at_any_size():
    model = model_of(LIKE.format("RandomUniformLike"))
    fed = drawn(model, (16, 40), 123_456)
    np.testing.assert_array_equal(drawn(model, (16, 30), seed=123_456), fed[:, :30])
    np.testing.assert_array_equal(drawn(model, (16, 40), seed=123_456, input_shapes={"x": [16, 40]}), fed)


ALL = """(float[16,n] x) => (y, coins, classes) {
    a = RandomNormalLike<scale=2.0>(x)  b = RandomUniform<shape=[16,1], low=-1.0, seed=5.0>()
    c = RandomNormal<shape=[1], mean=3.0>()  noisy = Sum(x, a, b, c)  d = RandomUniformLike(noisy)  y = Mul(noisy, d)
    p = Sigmoid(x)  coins = Bernoulli(p)  classes = Multinomial<sample_size=5>(y) }"""


@pytest.mark.parametrize(("flag", "line"), [("--seed=9", "from the seed 9"), ("--seed-input", "the input 'seed'")])
def test_verification_gives_both_runtimes_the_same_draws(tmp_path, flag, line):
    path = saved(model_of(ALL), tmp_path)
    status, text = command("convert", path, "--input-shape=16,n", flag, "--verify", "--check-passes")
    assert status == 0 and line in text and "unstable" not in text, text
    np.save(tmp_path / "x.npy", rand(16, 7))
    assert command("verify", path, "--sample", tmp_path / "x.npy").status == 0


def test_each_step_of_a_loop_draws_anew():
    model = model_of(
        """(float[16] x) => (y) { y = Loop<body = step (int64 n, bool go) => (bool on, float[16] z) {
            on = Identity(go)  z = RandomUniformLike<seed=1.0>(x) }>(steps, "") }""",
        steps=2,
    )
    conversion = pnnx_py.convert(model)
    [(first, second)] = run_conversion(conversion, [rand(16)], [(2, 16)])
    assert (first != second).all()
    with pytest.raises(pnnx_py.RunError, match="inside a subgraph"):
        pnnx_py.verify(model, conversion)


@pytest.mark.parametrize("options", [{"seed": -1}, {"seed": 2**24}, {"seed": 0.5}, {"seed": 1, "seed_input": True}])
def test_seeds_that_do_not_fit(options):
    with pytest.raises(pnnx_py.OptionError, match="seed"):
        pnnx_py.convert(model_of(LIKE.format("RandomUniformLike")), **options)
