"""A large constant is stored once, without its repeats. ncnn copies all of a stored one on each run."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from pnnx_py import Graph, Operand, Operator
from pnnx_py._ir.schema import Array

_LARGE, _PROBES = 4096, 64  # elements


def shrink_constants(graph: Graph) -> None:
    constants = {x: x.value for layer in graph for x in layer.operands if x.value is not None}
    alike: dict[Hashable, list[tuple[Operand, Array]]] = defaultdict(list)
    kept = {}
    for x, array in constants.items():
        if array.size >= _LARGE and array.dtype == np.float32:
            bits = array.view(np.uint32)  # which tells -0 from 0, and makes NaN equal to itself
            earlier = alike[bits.shape, bits.flat[:: bits.size // _PROBES].tobytes()]
            if twin := next((twin for twin, other in earlier if np.array_equal(bits, other)), None):
                graph.replace(x, twin)
            else:
                earlier.append((x, bits))
                kept[x] = bits
    for x, bits in kept.items():
        if (unit := _without_repeats(bits)).size < bits.size:
            _repeat_at_run_time(graph, x, graph.constant(unit.view(np.float32)))


def _without_repeats(array: Array) -> Array:
    for axis in range(array.ndim):
        first, last = array.take([0], axis), array.take([-1], axis)
        # Older releases cannot tile along the depth.
        if (array.ndim, axis) != (4, 1) and np.array_equal(first, last) and (array == first).all():
            array = first
    return array


def _repeat_at_run_time(graph: Graph, whole: Operand, unit: Operand) -> None:
    for layer in [layer for layer in whole.readers if _broadcasts(layer, whole)]:
        graph.set_inputs(layer, [unit if x is whole else x for x in layer.inputs])
    # A GPU has no Tile, and would be sent the result on each run.
    if whole.readers and not graph.target.within("vulkan"):
        with graph.deriving(*whole.readers):
            repeats = [size // once for size, once in zip(whole.shape, unit.shape)]
            graph.replace(whole, graph.add("ncnn.Tile", unit, repeats=repeats))


def _broadcasts(layer: Operator, constant: Operand) -> bool:
    others = [x.shape for x in layer.operands if x is not constant]
    return layer.type == "ncnn.BinaryOp" and others == [layer.outputs[0].shape] and len(others[0]) == constant.rank
