"""A graph in the making. Each node is run as it is added, so steps need no shape rules and only valid nodes stay."""

import random
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from pnnx_py._verify.compare import relative_error

MOST_ELEMENTS, LARGEST_VALUE = 20_000, 200
# Stands in for the difference between two runtimes, after each node that computes in this type.
ROUNDING = {np.float32: 2e-6, np.float16: 1e-3}
STABLE = 50  # a graph that magnifies that difference more cannot be compared, so the node is dropped


class Unfit(Exception):
    """The step does not suit the tensors that it drew."""


def need(condition):
    if not condition:
        raise Unfit


STEPS = []


def step(weight):
    """A step takes the generator and a float tensor, and gives new float tensors."""

    def register(function):
        STEPS.extend([function] * weight)
        return function

    return register


class Tensor(NamedTuple):
    name: str
    values: list  # one for each run
    shaken: list  # the same, with rounding errors

    @property
    def dtype(self):
        return self.values[0].dtype

    @property
    def rank(self):
        return self.values[0].ndim

    @property
    def shape(self):
        """An open size is named after its value in each run."""
        columns = zip(*(value.shape for value in self.values))
        return [sizes[0] if len(set(sizes)) == 1 else "n" + "_".join(map(str, sizes)) for sizes in columns]

    def least(self, axis):
        return min(value.shape[axis] for value in self.values)

    def declared(self, shaped=True):
        return helper.make_tensor_value_info(
            self.name, helper.np_dtype_to_tensor_dtype(self.dtype), self.shape if shaped else None
        )


def size_in_run(size, run):
    return size if isinstance(size, int) else int(size[1:].split("_")[run])


class Draft:
    fewest_elements = 1

    def __init__(self, seed, runs, opset, precision):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.runs, self.opset, self.precision = runs, opset, precision
        self.tensors, self.nodes, self.constants = {}, [], set()

    def _named(self, values, shaken=None):
        name = f"t{len(self.tensors)}"
        self.tensors[name] = Tensor(name, values, shaken or values)
        return self.tensors[name]

    def normal(self, *shape):
        return np.asarray(self.numbers.standard_normal(shape), self.precision).astype(np.float32)

    def input(self, shape, draw=None):
        shapes = [[size_in_run(size, run) for size in shape] for run in range(self.runs)]
        need(all(0 < np.prod(sizes) <= MOST_ELEMENTS for sizes in shapes))
        return self._named([np.asarray((draw or self.normal)(*sizes)) for sizes in shapes])

    def constant(self, value):
        array = np.asarray(value)
        tensor = self._named([array.astype(np.float32) if array.dtype == np.float64 else array] * self.runs)
        self.constants.add(tensor.name)
        return tensor

    def op(self, type_, *inputs, outputs=1, rounds=False, **attributes):
        """Adds a node. Inputs that are no tensors become constants."""
        inputs = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
        names = [f"t{len(self.tensors) + n}" for n in range(outputs)]
        node = helper.make_node(type_, [x.name if x else "" for x in inputs], names, names[0], **attributes)
        results = []
        for arrays in self._run(node, {x.name: x for x in inputs if x}):
            values, shaken = arrays[: self.runs], arrays[self.runs :]
            need(all(self.fewest_elements <= x.size <= MOST_ELEMENTS for x in values) and any(x.size for x in values))
            need(all(x.shape == y.shape and x.ndim == values[0].ndim <= 6 for x, y in zip(values, shaken)))
            need(all(np.abs(x).max(initial=0) <= LARGEST_VALUE for x in arrays) or values[0].dtype.kind != "f")
            shaken = list(map(self._shake, shaken)) if rounds and values[0].dtype.kind == "f" else shaken
            need(all(relative_error(a, b) <= STABLE * ROUNDING[self.precision] for a, b in zip(shaken, values)))
            results.append(self._named(list(values), list(shaken)))
        self.nodes.append(node)
        return results[0] if outputs == 1 else results

    def _shake(self, x):
        return np.asarray(
            x + ROUNDING[self.precision] * (np.abs(x) + np.abs(x).sum() / max(x.size, 1)) * self.normal(*x.shape),
            np.float32,
        )

    def _run(self, node, inputs):
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        model = self._model([node], [x.declared(shaped=False) for x in inputs.values()], node.output, [])
        try:
            session = onnxruntime.InferenceSession(model.SerializeToString(), options)
            feeds = [{n: (x.values + x.shaken)[run] for n, x in inputs.items()} for run in range(2 * self.runs)]
            return list(zip(*[session.run(None, feed) for feed in feeds]))
        except Exception as error:  # onnxruntime's errors have no common base
            raise Unfit from error

    def _model(self, nodes, inputs, outputs, weights):
        outputs = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(nodes, "fuzz", inputs, outputs, weights)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])

    def model(self, outputs, cuts=()):
        """What the named outputs depend on. The tensors in `cuts` become inputs."""
        wanted, nodes = dict.fromkeys(outputs), []
        for node in reversed(self.nodes):
            if any(name in wanted and name not in cuts for name in node.output):
                nodes.insert(0, node)
                wanted |= dict.fromkeys(filter(None, node.input))
        made = {name for node in nodes for name in node.output}
        sources = [x for name, x in self.tensors.items() if name in wanted and name not in made]
        inputs = [x.declared() for x in sources if x.name not in self.constants]
        weights = [onnx.numpy_helper.from_array(x.values[0], x.name) for x in sources if x.name in self.constants]
        return self._model(nodes, inputs, outputs, weights)
