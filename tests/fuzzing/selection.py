"""Steps whose results have sizes that come from data. They leave something empty in one run of the three."""

import numpy as np

from .draft import need

SELECTIONS = []


def selection(function):
    SELECTIONS.append(function)
    return function


def by_run(g, values, dtype=np.int64):
    """An input of one element, which takes these values in some order."""
    remaining = g.shuffled(values)
    return g.input([1], lambda _: np.array([remaining.pop()], dtype))


def count(g, most, least=0):
    return by_run(g, [least, g.between(1, max(most, 1)), g.between(1, max(most, 1))])


def threshold(g):
    return by_run(g, [999, g.pick(0.7, 0.1), g.pick(-0.3, -999)], np.float32)


def above(g, x):
    return g.op("Greater", x, threshold(g))


def line(g, x, axis):
    """A vector as long as the axis."""
    others = [a for a in range(x.rank) if a != axis % x.rank]
    return g.with_axes("ReduceSum", x, others, since=13, keepdims=0, rounds=True) if others else x


def with_size(g, x, axis, size):
    sizes = g.sizes(x)
    sizes[axis] = size
    return g.vector(sizes)


@selection
def compress(g, x):
    a = g.axis(x)
    return g.op("Compress", x, above(g, line(g, x, a)), axis=a)


@selection
def masked(g, x):
    need(x.rank)
    places = g.op("NonZero", above(g, x if g.chance(0.5) else line(g, x, 0)))
    return g.op("GatherND", x, g.op("Transpose", places)) if g.chance(0.7) else g.op("Cast", places, to=1)


@selection
def written_where(g, x):
    places = g.op("Transpose", g.op("NonZero", above(g, line(g, x, 0))))
    return g.op("ScatterND", x, places, g.op("Neg", g.op("GatherND", x, places)))


@selection
def unique(g, x):
    codes = g.op("Cast", above(g, x), to=1) if g.chance(0.5) else g.op("Floor", x)
    along = {"axis": g.axis(x)} if g.chance(0.3) and all(0 < value.size <= 24 for value in x.values) else {}
    results = g.op("Unique", codes, outputs=4, sorted=g.pick(0, 1), **along)
    return [results[0], g.op("Cast", g.pick(*results[1:]), to=1)]


@selection
def suppress(g, x):
    batch, n = g.pick(1, 1, 2), g.pick(1, 5, 16, 40)
    boxes = g.input([batch, n, 4], lambda *shape: g.numbers.integers(0, 9, shape).astype(np.float32))
    scores = g.op("Floor", g.op("Mul", g.input([batch, g.pick(1, 3, 4), n]), 2.0))
    most = count(g, 5) if g.chance(0.3) else [g.pick(2, 99)]
    least = g.pick(None, [0.5], [2.5], threshold(g))
    kept = g.op("NonMaxSuppression", boxes, scores, most, [g.pick(0.0, 0.3137)], least, center_point_box=g.pick(0, 1))
    return [g.op("Cast", kept, to=1), g.op("Gather", boxes, g.op("Gather", kept, 2, axis=1), axis=1)]


@selection
def slice_by_data(g, x):
    a = g.axis(x)
    n = max(value.shape[a] for value in x.values) + 2
    start, end = (by_run(g, [g.between(-n, n) for _ in range(3)]) if g.chance(0.7) else [edge] for edge in (0, n))
    return g.op("Slice", x, start, end, [a], [g.pick(1, 1, 1, 2, -1)])


@selection
def top_few(g, x):
    a = g.axis(x)
    k = g.op("Min", g.vector([g.sizes(x)[a]]), count(g, 5) if g.chance(0.5) else [g.between(1, 5)])
    return g.op("TopK", x, k, axis=a, outputs=2, largest=g.pick(0, 1))[0]


@selection
def spread(g, x):
    a = g.between(0, x.rank)
    wider = g.with_axes("Unsqueeze", x, [a], since=13)
    if g.chance(0.5):
        return g.op("Expand", wider, with_size(g, wider, a, count(g, 4)))
    return g.op("Add", wider, g.op("ConstantOfShape", with_size(g, wider, a, count(g, 4))))


@selection
def tile_by_data(g, x):
    times = [1] * x.rank
    times[g.axis(x)] = count(g, 3)
    return g.op("Tile", x, g.vector(times))


@selection
def counted(g, x):
    limit = g.op("Reshape", count(g, 9, least=-2), np.zeros(0, np.int64))
    steps = g.op("Cast", g.op("Range", g.pick(0, 1), limit, g.pick(1, 2)), to=1)
    return g.op("Mul", g.with_axes("Unsqueeze", x, [-1], since=13), steps, rounds=True)


@selection
def pad_by_data(g, x):
    amounts = [0] * (2 * x.rank)
    amounts[g.between(0, len(amounts) - 1)] = count(g, 3, least=g.pick(0, -1))
    return g.op("Pad", x, g.vector(amounts), mode=g.pick("constant", "constant", "edge", "reflect"))


@selection
def reshape_by_data(g, x):
    rows = by_run(g, [1, g.pick(1, 2, 3), g.pick(2, 4)])
    return g.op("Reshape", x, g.vector(g.shuffled([rows, -1])))


@selection
def resize_by_data(g, x):
    need(x.rank == 4)
    if g.chance(0.3):
        scales = g.op("Concat", [1.0, 1.0, 1.0], by_run(g, [1, 1.5, 2.75], np.float32), axis=0)
        return g.op("Resize", x, None, scales, mode="linear", rounds=True)
    target = with_size(g, x, g.pick(2, 3), count(g, 9, least=2))
    return g.op("Resize", x, None, None, target, mode="linear", rounds=True)


@selection
def join(g, x):
    a = g.axis(x)
    parts = [
        g.op("Compress", x, above(g, line(g, x, a)), axis=a) if g.chance(0.8) else x for _ in range(g.pick(2, 3, 5))
    ]
    return g.op("Concat", *parts, axis=a)
