"""Growing a random graph, step by step."""

import functools

import numpy as np

from . import arithmetic, idioms, layers, movement  # noqa: F401 (they register their steps)
from .draft import STEPS, Draft, Tensor, Unfit, need
from .selection import SELECTIONS

_SIZES = (1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 12, 16, 16, 24, 32)  # multiples of 4, 8 and 16 reach ncnn's packed paths


class Generator(Draft):
    """Even seeds give fixed shapes. Odd ones leave axes open, and are run at three sizes."""

    def __init__(self, seed, precision=np.float32, from_data=False):
        """`from_data` mixes in steps whose sizes come from data, and always runs three times."""
        runs = 3 if seed % 2 or from_data else 1
        super().__init__(seed, runs, opset=(12, 13, 17, 18, 21, 21, 23)[seed % 7], precision=precision)
        self.pool, self.is_open, self.fewest_elements = [], bool(seed % 2), int(not from_data)
        while not self.pool:
            self._attempt(lambda: self.input(self._first_shape()))
        goal = self.between(3, 14)
        while len(self.pool) < goal:
            x = self.pool[-1] if self.chance(0.75) else self.pick(*self.pool)
            steps = SELECTIONS if from_data and self.chance(1 if len(self.pool) == 1 else 0.2) else STEPS
            self._attempt(functools.partial(self.pick(*steps), self, x))
        read = {name for node in self.nodes for name in node.input}
        self.outputs = [x.name for x in self.pool[1:] if x.name not in read or self.chance(0.1)]

    def _attempt(self, step):
        count = len(self.nodes)
        try:
            results = step()
        except Unfit:
            del self.nodes[count:]
        else:
            self.pool += [results] if isinstance(results, Tensor) else results

    def _first_shape(self):
        shape = [self.size() for _ in range(self.pick(1, 2, 3, 3, 4, 4, 4, 4, 5, 5, 6))]
        if self.chance(0.5):
            shape[0] = 1
        for _ in range(self.between(1, 3) if self.is_open else 0):
            sizes = np.array([self.pick(1, 1, 2, 3, 4), self.pick(5, 6, 7, 11), self.pick(8, 12, 16)])
            name = "n" + "_".join(map(str, self.shuffled(sizes * self.pick(1, 1, 1, 2, 4))))
            shape[self.pick(*range(len(shape)), *range(2, len(shape)))] = name
        return shape

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def between(self, low, high):
        need(low <= high)
        return self.random.randint(low, high)

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def size(self):
        return self.pick(*_SIZES)

    def axis(self, x):
        return self.between(-x.rank, x.rank - 1)

    def axes(self, x):
        return [a - x.rank * self.chance(0.3) for a in self.shuffled(range(x.rank))[: self.between(1, x.rank)]]

    def fixed(self, x, axis):
        need(-x.rank <= axis < x.rank and isinstance(x.shape[axis], int))
        return x.shape[axis]

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        return [size if self.chance(0.6) else 1 for size in shape][self.pick(0, 0, *range(len(shape) + 1)) :]

    def source(self, shape):
        """A new constant or input."""
        stored = all(isinstance(size, int) for size in shape) and self.chance(0.6)
        return self.constant(self.normal(*shape)) if stored else self.input(shape)

    def indices(self, shape, count):
        need(count)

        def draw(*sizes):
            return self.numbers.integers(-count, count, sizes)

        stored = all(isinstance(size, int) for size in shape) and self.chance(0.6)
        return self.constant(draw(*shape)) if stored else self.input(shape, draw)

    def weight_for(self, x):
        along = self.between(0, x.rank)
        shape = [size if axis == along else 1 for axis, size in enumerate(x.shape)] if self.chance(0.6) else x.shape
        return self.constant(self.normal(*[size if isinstance(size, int) else 1 for size in self.narrowed(shape)]))

    def partner(self, x):
        """A tensor that broadcasts with `x`."""
        if self.chance(0.5):
            fitting = (y for y in self.pool if all(a == b or 1 in (a, b) for a, b in zip(x.shape[::-1], y.shape[::-1])))
            return self.pick(*fitting)
        return self.weight_for(x) if self.chance(0.7) else self.input(self.narrowed(x.shape))

    def sizes(self, x):
        """Numbers, and for the open axes the nodes that an exporter would write."""
        read = functools.cache(lambda: self.op("Shape", x))
        return [size if isinstance(size, int) else self.op("Gather", read(), [a]) for a, size in enumerate(x.shape)]

    def product(self, sizes):
        def times(a, b):
            return a * b if isinstance(a, int) and isinstance(b, int) else self.op("Mul", *map(self.vector, [[a], [b]]))

        return functools.reduce(times, sizes)

    def vector(self, sizes):
        if all(isinstance(size, int) for size in sizes):
            return self.constant(np.array(sizes, np.int64))
        return self.op("Concat", *[[size] if isinstance(size, int) else size for size in sizes], axis=0)

    def with_axes(self, type_, x, axes, since, **options):
        """Axes are an attribute before the opset `since`, and an input from then on."""
        if axes and self.opset < since:
            return self.op(type_, x, axes=axes, **options)
        return self.op(type_, x, *[axes] * bool(axes), **options)
