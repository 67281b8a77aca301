"""Steps of several nodes, spelled as exporters do and with small deviations: what fusion must get right or leave."""

import math

import numpy as np

from .arithmetic import activation
from .draft import need, step
from .layers import convolution, linear, pool
from .movement import END


def _affine(g, x):
    for _ in range(g.between(0, 2)):
        x = g.op(g.pick("Mul", "Add", "Sub"), *g.shuffled([x, g.weight_for(x)]), rounds=True)
    return x


@step(5)
def dressed_layer(g, x):
    x = _affine(g, x)
    if x.rank > 2 and g.chance(0.4):
        amounts = [g.between(0, 2) * (axis > 1) for _ in range(2) for axis in range(x.rank)]
        x = _affine(g, g.op("Pad", x, amounts, g.pick(None, None, 1.5), mode=g.pick("constant", "constant", "edge")))
    y = _affine(g, g.pick(convolution, convolution, linear, pool)(g, x))
    return [y, activation(g, y)][g.pick(0, 1, 1) :]


@step(2)
def branches(g, x):
    need(x.rank == 4)
    channels, stride, depthwise = g.fixed(x, 1), g.pick(1, 1, 2), g.chance(0.4)

    def branch(size):
        weight = g.normal(channels, 1 if depthwise else channels, size, size) / size / math.sqrt(channels)
        window = {"pads": [size // 2] * 4, "strides": [stride] * 2, "group": channels if depthwise else 1}
        return _affine(g, g.op("Conv", x, weight, g.pick(None, g.normal(channels)), **window, rounds=True))

    total = g.op("Add", branch(3), branch(g.pick(1, 3, 5)), rounds=True)
    return g.op("Add", total, _affine(g, x), rounds=True) if stride == 1 and g.chance(0.5) else total


def _rotated(g, x):
    half = g.fixed(x, -1) // 2
    low, high = g.op("Slice", x, [0], [half], [-1]), g.op("Slice", x, [half], [END], [-1])
    turned = g.op("Concat", g.op("Neg", high), low, axis=-1)
    angles = g.source([*g.pick([], [1, 1], x.shape[:2]), g.pick(1, x.shape[2], x.shape[2]), g.pick(half, 2 * half)])
    angles = angles if angles.shape[-1] > half else g.op("Concat", angles, angles, axis=-1)
    terms = [g.op("Mul", part, g.op(kind, angles, rounds=True)) for part, kind in ((x, "Cos"), (turned, "Sin"))]
    return g.op("Add", *terms, rounds=True)


@step(4)
def attention(g, x):
    need(x.rank == 3)
    heads, width, features = g.pick(1, 2, 4), g.pick(2, 4, 16), g.fixed(x, 2)
    memory = g.pick(x, x, g.input([x.shape[0], g.size(), features]))

    def projected(source):
        flat = _affine(g, g.op("MatMul", source, g.normal(features, heads * width) / features, rounds=True))
        return g.op("Transpose", g.op("Reshape", flat, [0, 0, heads, width]), perm=[0, 2, 1, 3])

    q, k, v = map(projected, (x, memory, memory))
    q, k = [_rotated(g, part) for part in (q, k)] if g.chance(0.3) else (q, k)
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 1, 3, 2]), rounds=True)
    scores = g.op(g.pick("Mul", "Div"), scores, g.pick(0.5, 2.0, -1.0))
    mask = g.source(g.narrowed(scores.shape))
    if g.chance(0.6):
        scores = g.op("Add", scores, mask) if g.chance(0.6) else g.op("Where", g.op("Less", mask, 0.5), scores, -100.0)
    mixed = g.op("MatMul", g.op("Softmax", scores, axis=g.pick(-1, -1, -1, 2), rounds=True), v, rounds=True)
    return g.op("Reshape", g.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])


@step(1)
def spelled_out_gelu(g, x):
    gate = g.op("Add", g.op("Erf", g.op("Div", x, g.pick(1.4142135, 1.4142135, 1.5)), rounds=True), 1.0)
    first, second, third = g.shuffled([x, gate, g.constant(0.5)])
    return g.op("Mul", g.op("Mul", first, second), third, rounds=True)


@step(1)
def unit_length(g, x):
    length = g.with_axes("ReduceL2", x, g.axes(x), 18, rounds=True)
    return g.op("Div", x, g.op(g.pick("Max", "Add"), length, g.pick(1e-6, 0.5)), rounds=True)


@step(2)
def recurrent(g, x):
    need(all(value.size for value in x.values))  # onnxruntime aborts
    need(x.rank == 3 and isinstance(x.shape[1], int))
    kind, gates = g.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction = g.pick("forward", "reverse", "bidirectional")
    sides, hidden, features = 1 + (direction == "bidirectional"), g.pick(3, 16), g.fixed(x, 2)
    weights = [g.normal(sides, gates * hidden, size) / size for size in (features, hidden)]
    bias, state = g.pick(None, g.normal(sides, 2 * gates * hidden)), g.pick(None, g.source([sides, x.shape[1], hidden]))
    options = {"hidden_size": hidden, "direction": direction} | ({"linear_before_reset": 1} if kind == "GRU" else {})
    return g.op(kind, x, *weights, bias, None, state, outputs=2, **options, rounds=True)


@step(1)
def einsum(g, x):
    letters, shared = "abcdef"[: x.rank], g.shuffled(range(x.rank))[: g.between(1, x.rank)]
    other = g.source([*(x.shape[a] for a in shared), g.size()])
    kept = "".join(g.shuffled([letter for letter in letters + "z" if g.chance(0.7)]))
    return g.op("Einsum", x, other, equation=f"{letters},{''.join(letters[a] for a in shared)}z->{kept}", rounds=True)


@step(1)
def scatter(g, x):
    a = g.axis(x) % x.rank
    if g.chance(0.5):
        rows = np.array(g.shuffled(range(x.least(0)))[: g.between(1, 3)])
        return g.op("ScatterND", x, rows[:, None], g.source([len(rows), *x.shape[1:]]))
    shape = [*x.shape[:a], 1, *x.shape[a + 1 :]]
    return g.op("ScatterElements", x, g.indices(shape, x.least(a)), g.source(shape), axis=a)


@step(1)
def grid_sample(g, x):
    need(x.rank == 4)
    grid = g.op("Sin", g.source([x.shape[0], g.size(), g.pick(g.size(), x.shape[3]), 2]), rounds=True)
    options = {"padding_mode": g.pick("zeros", "border", "reflection"), "align_corners": g.pick(0, 1)}
    return g.op("GridSample", x, g.op("Mul", grid, 1.2), **options, rounds=True)
