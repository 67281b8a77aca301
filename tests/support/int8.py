"""Small models that gain from int8, samples for them, and their error on a runtime."""

import numpy as np

from pnnx_py._verify.noise import Noise
from pnnx_py._verify.runtimes import run_onnx

from .models import model_of, rand
from .runtimes import runtime_named


def weight(*shape, seed=0):
    return rand(*shape, seed=seed) / np.sqrt(np.prod(shape[1:]), dtype=np.float32)


def named(model):
    """Each node gets the name of its result."""
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def cnn(size=12, **weights):
    """A chain of three convolutions, and a fourth that reads a residual sum."""
    text = f"""(float[1,64,{size},{size}] x) => (y) {{
        a = Conv<pads=[1,1,1,1]>(x, wa, bias)  ra = Relu(a)
        b = Conv<pads=[1,1,1,1]>(ra, wb, bias)  rb = Relu(b)
        c = Conv(rb, wc)  sum = Add(c, x)  rs = Relu(sum)
        y = Conv<strides=[2,2], pads=[1,1,1,1]>(rs, wy)
    }}"""
    shapes = {"wa": (64, 64, 3, 3), "wb": (128, 64, 3, 3), "wc": (64, 128, 1, 1), "wy": (64, 64, 3, 3)}
    drawn = {name: weight(*shape, seed=n) for n, (name, shape) in enumerate(shapes.items())}
    return named(model_of(text.replace("wb, bias", "wb"), **drawn | {"bias": rand(64)} | weights))


def encoder():
    text = """(int64[n] ids) => (y) {
        rows = Gather(table, ids)  bent = Tanh(rows)
        up = MatMul(bent, wa)  biased = Add(up, bias)  t = Tanh(biased)  y = MatMul(t, wb)
    }"""
    table = rand(600, 128) * np.logspace(-2, 0, 600, dtype=np.float32)[:, None]
    return named(model_of(text, table=table, wa=weight(256, 128).T, bias=rand(256) / 100, wb=weight(160, 256).T))


def images(count, start=0, shape=(1, 64, 12, 12)):
    return [{"x": rand(*shape, seed=100 + start + n)} for n in range(count)]


def sentences(count, start=0):
    return [{"ids": np.random.default_rng(start + n).integers(0, 600, 20 + n % 7)} for n in range(count)]


def error_of(conversion, model, feeds, runtime="host"):
    noise = Noise()
    for feed in feeds:
        want = run_onnx(model.SerializeToString(), feed)
        noise.add(runtime_named(runtime).run(conversion, feed.values(), [x.shape for x in want]), want)
    return noise.error


def in_int8(conversion):
    return [layer["node"] for layer in conversion.manifest["int8"]["layers"] if layer["int8"]]
