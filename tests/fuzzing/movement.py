"""Steps that move elements, or use sizes as values."""

import math

from .draft import need, step

END = 2**63 - 1


@step(6)
def transpose(g, x):
    need(x.rank > 1)
    return g.op("Transpose", x, perm=g.shuffled(range(x.rank)))


def reshaped(g, x, target):
    """A size that comes to 0 stays 0 on ncnn, as in PyTorch, where ONNX copies the input's. Here both must agree."""
    for value, sizes in zip(x.values, getattr(target, "values", ())):
        need(value.size or all(value.shape[a : a + 1] == (0,) for a, size in enumerate(sizes) if size == 0))
    return g.op("Reshape", x, target)


@step(4)
def merge_axes(g, x):
    need(x.rank > 1)
    first = g.between(0, x.rank - 2)
    last, sizes = g.between(first + 2, x.rank), g.sizes(x)
    merged = -1 if g.chance(0.5) else g.product(sizes[first:last])
    return reshaped(g, x, g.vector([*([0] * first if g.chance(0.3) else sizes[:first]), merged, *sizes[last:]]))


@step(4)
def split_axis(g, x):
    a, sizes = g.between(0, x.rank - 1), g.sizes(x)
    common = math.gcd(*(value.shape[a] for value in x.values))
    part = g.pick(*(n for n in range(1, common + 1) if common % n == 0))
    rest = -1 if g.chance(0.5) else sizes[a] // part if isinstance(sizes[a], int) else g.op("Div", sizes[a], [part])
    return reshaped(g, x, g.vector([*sizes[:a], *g.shuffled([part, rest]), *sizes[a + 1 :]]))


@step(2)
def reshape_across(g, x):
    like = g.pick(*(y for y in g.pool if [v.size for v in y.values] == [v.size for v in x.values]))
    need(like.rank)
    return reshaped(g, x, g.op("Shape", like) if g.chance(0.5) else g.vector(g.shuffled(g.sizes(like))))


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
def triangle(g, x):
    return g.op("Trilu", x, g.between(-2, 2), upper=g.pick(0, 1))
