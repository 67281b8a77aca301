"""The steps that graphs are made of. Each takes the generator and a float tensor, and gives new float tensors."""

import math

import numpy as np

from .draft import need

STEPS = []
END = 2**63 - 1


def step(weight):
    def register(function):
        STEPS.extend([function] * weight)
        return function

    return register


@step(4)
def activation(g, x):
    kind = g.pick(
        *("Relu", "Sigmoid", "Tanh", "Abs", "Neg", "Erf", "Exp", "Sin", "Cos", "Atan", "Softplus", "Softsign"),
        *("HardSigmoid", "HardSwish", "Mish", "Gelu", "Elu", "Selu", "LeakyRelu", "Floor", "Round", "Sign", "Identity"),
    )
    return g.op(kind, x, rounds=kind not in ("Relu", "Abs", "Neg", "Floor", "Round", "Sign", "Identity"))


@step(1)
def positive_function(g, x):
    return g.op(g.pick("Sqrt", "Log", "Reciprocal"), g.op("Add", g.op("Abs", x), 0.5), rounds=True)


@step(1)
def gate(g, x):
    return g.op("Mul", x, g.op(g.pick("Sigmoid", "HardSigmoid"), x, rounds=True), rounds=True)


@step(1)
def clip(g, x):
    return g.op("Clip", x, g.pick(None, 0.0, -0.5), g.pick(None, 0.7, 6.0))


@step(1)
def prelu(g, x):
    return g.op("PRelu", x, g.weight_for(x), rounds=True)


@step(8)
def arithmetic(g, x):
    kind, other = g.pick("Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min"), g.partner(x)
    if kind == "Div":
        return g.op(kind, x, g.op("Add", g.op("Abs", other), 0.5), rounds=True)
    return g.op(kind, *g.shuffled([x, other]), rounds=kind not in ("Max", "Min"))


@step(1)
def power(g, x):
    return g.op("Pow", x, g.pick(2.0, 3.0, 1.0, 0.5, -1.0), rounds=True)


@step(6)
def transpose(g, x):
    need(x.rank > 1)
    return g.op("Transpose", x, perm=g.shuffled(range(x.rank)))


@step(4)
def merge_axes(g, x):
    need(x.rank > 1)
    first = g.between(0, x.rank - 2)
    last, sizes = g.between(first + 2, x.rank), g.sizes(x)
    merged = -1 if g.chance(0.5) else g.product(sizes[first:last])
    return g.op("Reshape", x, g.vector([*([0] * first if g.chance(0.3) else sizes[:first]), merged, *sizes[last:]]))


@step(4)
def split_axis(g, x):
    a, sizes = g.between(0, x.rank - 1), g.sizes(x)
    common = math.gcd(*(value.shape[a] for value in x.values))
    part = g.pick(*(n for n in range(1, common + 1) if common % n == 0))
    rest = -1 if g.chance(0.5) else sizes[a] // part if isinstance(sizes[a], int) else g.op("Div", sizes[a], [part])
    return g.op("Reshape", x, g.vector([*sizes[:a], *g.shuffled([part, rest]), *sizes[a + 1 :]]))


@step(2)
def reshape_across(g, x):
    like = g.pick(*(y for y in g.pool if [v.size for v in y.values] == [v.size for v in x.values]))
    need(like.rank)
    return g.op("Reshape", x, g.op("Shape", like) if g.chance(0.5) else g.vector(g.shuffled(g.sizes(like))))


@step(2)
def unit_axes(g, x):
    if 1 in x.shape and g.chance(0.6):
        return g.with_axes("Squeeze", x, g.pick(None, [x.shape.index(1)]), since=13)
    return g.with_axes("Unsqueeze", x, [g.between(-x.rank - 1, x.rank)], since=13)


@step(1)
def flatten(g, x):
    return g.op("Flatten", x, axis=g.between(0, x.rank))


@step(4)
def slice_(g, x):
    axes = g.axes(x)[:2]

    def bound(axis):
        if isinstance(x.shape[axis], str) and g.chance(0.3):
            return g.op(g.pick("Div", "Sub"), g.sizes(x)[axis], [g.between(2, 3)])
        return g.between(-x.least(axis) - 2, x.least(axis) + 2)

    steps = [g.pick(1, 1, 1, 1, 2, 3, -1, -2) for _ in axes]
    starts = [bound(a) if g.chance(0.6) else 0 if s > 0 else -1 for a, s in zip(axes, steps)]
    ends = [bound(a) if g.chance(0.6) else END if s > 0 else -END for a, s in zip(axes, steps)]
    return g.op("Slice", x, g.vector(starts), g.vector(ends), axes, steps)


@step(2)
def split(g, x):
    a = g.axis(x)
    need(x.least(a) > 1 and g.opset >= 13)
    if g.chance(0.4):
        return g.op("Split", x, axis=a, outputs=2, **{"num_outputs": 2} if g.opset >= 18 else {})
    first = g.between(1, x.least(a) - 1)
    rest = x.shape[a] - first if isinstance(x.shape[a], int) else g.op("Sub", g.sizes(x)[a], [first])
    return g.op("Split", x, g.vector(g.shuffled([first, rest])), axis=a, outputs=2)


@step(3)
def concat(g, x):
    a = g.axis(x) % x.rank
    alike = [y for y in g.pool if y.rank == x.rank and y.shape[:a] + y.shape[a + 1 :] == x.shape[:a] + x.shape[a + 1 :]]
    fresh = g.source([*x.shape[:a], g.size(), *x.shape[a + 1 :]])
    return g.op("Concat", *g.shuffled([x, *(g.pick(fresh, *alike) for _ in range(g.between(1, 2)))]), axis=a)


@step(2)
def expand(g, x):
    spare = g.sizes(g.pick(*g.pool)) or [2]
    sizes = [g.pick(1, 3, 16, g.pick(*spare)) if n == 1 else g.pick(1, size) for n, size in zip(x.shape, g.sizes(x))]
    return g.op("Expand", x, g.vector([g.pick(2, *spare)] * g.chance(0.3) + sizes))


@step(1)
def tile(g, x):
    return g.op("Tile", x, [g.pick(1, 1, 2, 3) for _ in x.shape])


@step(2)
def pad(g, x):
    axes, mode = [a % x.rank for a in g.axes(x)], g.pick("constant", "constant", "reflect", "edge", "wrap")
    need(mode != "wrap" or g.opset >= 19)
    least, most = -(mode == "constant"), [3 if mode in ("constant", "edge") else x.least(a) - 1 for a in range(x.rank)]
    amounts = [g.between(least, min(most[a], 3)) * (a in axes) for _ in range(2) for a in range(x.rank)]
    need(all(x.least(a) + min(amounts[a], 0) + min(amounts[a + x.rank], 0) > 0 for a in range(x.rank)))
    return g.op("Pad", x, amounts, g.pick(None, 1.5), mode=mode)


@step(1)
def pad_to_multiple(g, x):
    a, multiple = g.axis(x) % x.rank, g.pick(2, 4, 7)
    amount = g.op("Mod", g.op("Neg", g.vector([g.sizes(x)[a]])), [multiple])
    return g.op("Pad", x, g.vector([0] * (x.rank + a) + [amount] + [0] * (x.rank - a - 1)))


@step(1)
def blocks(g, x):
    need(x.rank == 4)
    if g.chance(0.5):
        return g.op("DepthToSpace", x, blocksize=2, mode=g.pick("DCR", "CRD"))
    return g.op("SpaceToDepth", x, blocksize=2)


@step(4)
def reduction(g, x):
    kind = g.pick("Sum", "Mean", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")
    axes, since = g.axes(x) if g.chance(0.9) else None, 13 if kind == "Sum" else 18
    return g.with_axes(f"Reduce{kind}", x, axes, since, keepdims=g.pick(0, 1, 1), rounds=kind not in ("Max", "Min"))


@step(2)
def softmax(g, x):
    return g.op(g.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=g.axis(x), rounds=True)


@step(1)
def cumsum(g, x):
    return g.op("CumSum", x, g.axis(x), exclusive=g.pick(0, 1), reverse=g.pick(0, 1), rounds=True)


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


@step(1)
def size_as_value(g, x):
    size = g.op("Cast", g.vector([g.sizes(x)[g.axis(x)]]), to=1)
    return g.op(g.pick("Mul", "Div", "Add"), x, g.op(g.pick("Sqrt", "Identity"), size), rounds=True)


@step(1)
def positions(g, x):
    a = g.axis(x) % x.rank
    count = g.op("Gather", g.op("Shape", x), a)
    row = g.op("Range", *g.pick((0, count, 1), (count, 0, -1), (g.op("Neg", count), count, 2)))
    return g.op("Add", x, g.op("Reshape", g.op("Cast", row, to=1), [-1] + [1] * (x.rank - a - 1)), rounds=True)


@step(1)
def filled(g, x):
    ones = g.op("Add", g.op("ConstantOfShape", g.op("Shape", x)), 1.0)
    return g.op("Concat", x, ones, axis=g.axis(x))


def _condition(g, x):
    test = g.op(g.pick("Greater", "Less", "GreaterOrEqual", "LessOrEqual", "Equal"), x, g.partner(x))
    if g.chance(0.3):
        return g.op(g.pick("And", "Or", "Xor"), test, g.op("Greater", g.partner(x), 0.2))
    return g.op("Not", test) if g.chance(0.2) else test


@step(3)
def select(g, x):
    if g.chance(0.3):
        return g.op("Cast", _condition(g, x), to=1)
    return g.op("Where", _condition(g, x), *g.shuffled([x, g.partner(x)]))


@step(1)
def integers(g, x):
    whole = g.op("Cast", g.op("Mul", x, 7.3, rounds=True), to=g.pick(6, 7))
    other = np.array(g.pick(2, 3, -3, 7), whole.dtype)
    return g.op("Cast", g.op(g.pick("Add", "Mul", "Div", "Mod", "Max"), whole, other), to=1)


@step(3)
def gather(g, x):
    a = g.axis(x)
    shape = [g.between(1, 4) for _ in range(g.between(0, 2))]
    return g.op("Gather", x, g.indices(shape, x.least(a)), axis=a)


@step(1)
def gather_elements(g, x):
    a = g.axis(x) % x.rank
    return g.op("GatherElements", x, g.indices([*x.shape[:a], g.size(), *x.shape[a + 1 :]], x.least(a)), axis=a)


@step(1)
def extreme_position(g, x):
    return g.op("Cast", g.op(g.pick("ArgMax", "ArgMin"), x, axis=g.axis(x), keepdims=g.pick(0, 1)), to=1)


@step(1)
def top(g, x):
    a = g.axis(x)
    values, places = g.op("TopK", x, [g.between(1, x.least(a))], axis=a, largest=g.pick(0, 1), outputs=2)
    return [values, g.op("Cast", places, to=1)]


@step(1)
def triangle(g, x):
    return g.op("Trilu", x, g.between(-2, 2), upper=g.pick(0, 1))
