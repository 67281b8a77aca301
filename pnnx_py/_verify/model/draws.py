"""ONNX's random operators, on the numbers that the converted files draw. onnxruntime's own could not be compared."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from ..._errors import RunError
from ..._ir.fold import computing_dtype
from ..._ir.schema import FLOAT, Array
from ..._ops.random import rand, randn
from ..._readers.onnx.file import dtype_of


class SharedDraws:
    """`random` is the manifest's entry of that name."""

    def __init__(self, random: Mapping[str, Any]) -> None:
        self._random, self.streams = random, dict[str, int](random.get("streams", {}))
        if "" in self.streams:
            raise RunError(
                "the model draws random numbers inside a subgraph or function, where onnxruntime cannot be given the "
                "same ones, so the results cannot be compared"
            )

    def result(self, node: onnx.NodeProto, tensors: Mapping[str, Array]) -> Array:
        """`tensors` holds the node's input, if it has one, and the seed, if that is fed."""
        given = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        x = tensors[node.input[0]] if node.input else np.broadcast_to(FLOAT.type(), given["shape"])
        seed = tensors[self._random["input"]] if "input" in self._random else np.array(self._random["seed"])
        stream, dtype = self.streams[node.output[0]], x.dtype
        if node.op_type == "Multinomial":
            draws, dtype = rand(seed, size=(len(x), given.get("sample_size", 1)), stream=stream), np.dtype(np.int32)
            sums = np.cumsum(np.exp(x - x.max(1, keepdims=True)), 1)
            y = np.array([np.searchsorted(row, u * row[-1], "right") for row, u in zip(sums, draws)])
        elif node.op_type == "Bernoulli":
            y = rand(seed, size=x.shape, stream=stream) < x
        elif "Normal" in node.op_type:
            y = randn(seed, size=x.shape, stream=stream) * given.get("scale", 1) + given.get("mean", 0)
        else:
            low, high = given.get("low", 0), given.get("high", 1)
            y = rand(seed, size=x.shape, stream=stream) * (high - low) + low
        return np.asarray(y, computing_dtype(dtype_of(given["dtype"]) if "dtype" in given else dtype))
