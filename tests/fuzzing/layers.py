"""Steps with windows or weights."""

import math

import numpy as np

from .draft import need, step


def _window(g, x, dilated=True):
    n = x.rank - 2
    need(1 <= n <= 3)
    window = {"kernel_shape": [g.pick(1, 2, 3, 3) for _ in range(n)], "strides": [g.pick(1, 1, 2, 3) for _ in range(n)]}
    if g.chance(0.2):
        need(all(k >= s for k, s in zip(*window.values())))  # onnxruntime pads by a negative amount otherwise
        return window | {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER")}
    dilations = [g.pick(1, 1, 1, 2) if dilated else 1 for _ in range(n)]
    pads = [g.between(0, k - 1) for k in window["kernel_shape"] * 2]
    spans = [d * (k - 1) + 1 for d, k in zip(dilations, window["kernel_shape"])]
    need(all(x.least(2 + a) + pads[a] + pads[n + a] >= spans[a] and x.least(2 + a) >= dilations[a] for a in range(n)))
    return window | {"pads": pads} | ({"dilations": dilations} if max(dilations) > 1 else {})


@step(8)
def convolution(g, x):
    window, channels = _window(g, x), g.fixed(x, 1)
    groups = g.pick(1, 1, channels, 2 - channels % 2)
    inner, outer = channels // groups, g.pick(1, 2) if groups > 2 else g.pick(1, 3, 4, 8, 16)
    kind, shape = g.pick(*[("Conv", [groups * outer, inner])] * 3, ("ConvTranspose", [channels, outer]))
    weight = g.normal(*shape, *window["kernel_shape"]) / math.sqrt(inner * math.prod(window["kernel_shape"]))
    return g.op(kind, x, weight, g.pick(None, g.normal(groups * outer)), group=groups, **window, rounds=True)


@step(4)
def pool(g, x):
    if g.chance(0.2):
        return g.op(g.pick("GlobalAveragePool", "GlobalMaxPool"), x, rounds=True)
    window = _window(g, x, dilated=g.chance(0.3))
    window |= {"ceil_mode": g.pick(0, 0, 1)} if "pads" in window else {}
    if g.chance(0.5):
        return g.op("MaxPool", x, **window)
    return g.op("AveragePool", x, **window, count_include_pad=g.pick(0, 1), rounds=True)


@step(3)
def resize(g, x):
    need(3 <= x.rank <= 5 and g.opset >= 13)
    mode = g.pick("nearest", "nearest", "linear", "linear", "cubic")
    origin = g.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    options = {"mode": mode, "coordinate_transformation_mode": origin, "rounds": mode != "nearest"}
    options |= {"nearest_mode": g.pick("floor", "floor", "round_prefer_floor")}
    if g.chance(0.6):
        return g.op("Resize", x, None, [1, 1, *(g.pick(2.0, 2.0, 3.0, 0.5, 1.5, 0.7) for _ in x.shape[2:])], **options)
    spare = g.sizes(g.pick(*g.pool))
    target = g.vector(g.sizes(x)[:2] + [g.pick(g.size(), *spare) for _ in x.shape[2:]])
    return g.op("Resize", x, None, None, target, **options)


@step(4)
def linear(g, x):
    features, out = g.fixed(x, -1), g.size()
    y = g.op("MatMul", x, g.normal(features, out) / math.sqrt(features), rounds=True)
    return g.op("Add", y, g.normal(out), rounds=True) if g.chance(0.5) else y


@step(3)
def matmul(g, x):
    need(x.rank > 0)
    if x.rank > 1 and g.chance(0.4):
        turned = g.op("Transpose", g.partner(x), perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
        return g.op("MatMul", *g.shuffled([x, turned]), rounds=True)
    batch = g.narrowed(x.shape[:-2])
    if g.chance(0.3):
        return g.op("MatMul", g.source([*batch, g.size(), x.shape[max(-2, -x.rank)]]), x, rounds=True)
    return g.op("MatMul", x, g.source([*batch, x.shape[-1], g.size()] if g.chance(0.9) else x.shape[-1:]), rounds=True)


@step(1)
def gemm(g, x):
    need(x.rank == 2)
    turn_a, turn_b, out = g.pick(0, 1), g.pick(0, 1), g.size()
    weight = g.source([x.shape[1 - turn_a], out][:: -1 if turn_b else 1])
    bias = g.pick(None, g.source(g.narrowed([x.shape[turn_a], out])))
    scales = {"alpha": g.pick(1.0, 0.5), "beta": g.pick(1.0, 2.0)}
    return g.op("Gemm", x, weight, bias, transA=turn_a, transB=turn_b, **scales, rounds=True)


@step(3)
def channel_norm(g, x):
    channels = g.fixed(x, 1)
    gamma, beta, mean, variance = (g.normal(channels) for _ in range(4))
    kind = g.pick("Batch", "Batch", "Instance", "Group")
    if kind == "Batch":
        return g.op("BatchNormalization", x, gamma, beta, mean, np.abs(variance) + 0.5, rounds=True)
    groups = {"num_groups": g.pick(1, 2 - channels % 2)} if kind == "Group" else {}
    return g.op(f"{kind}Normalization", x, gamma, beta, **groups, epsilon=0.01, rounds=True)


@step(2)
def layer_norm(g, x):
    a = g.pick(-1, -1, g.axis(x))
    if g.chance(0.5):
        shape = [g.fixed(x, axis) for axis in range(a % x.rank, x.rank)]
        return g.op("LayerNormalization", x, g.normal(*shape), g.normal(*shape), axis=a, epsilon=0.01, rounds=True)
    centred = g.op("Sub", x, g.with_axes("ReduceMean", x, [a], 18, rounds=True)) if g.chance(0.7) else x
    variance = g.with_axes("ReduceMean", g.op("Pow", centred, 2.0), [a], 18, rounds=True)
    return g.op("Div", centred, g.op("Sqrt", g.op("Add", variance, 0.01)), rounds=True)
