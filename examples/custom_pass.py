"""Converts the classifier with two passes of its own, so that it takes BGR images and gives logits.

Run: python examples/custom_pass.py OUTPUT_DIR
"""

import sys
from pathlib import Path

import pnnx_py
from pnnx_py import Graph, Match, Operand, Pass, Pipeline


def drop_final_softmax(graph: Graph) -> None:
    """A pass is a function that edits the graph."""
    for port in graph.outputs:
        [result] = port.operands
        if result.producer and result.producer.type == "F.softmax":
            graph.replace(result, result.producer.operands[0])
            port.params["name"] = "logits"


def read_bgr(match: Match) -> Operand | None:
    """A callback gets the captures of a match, and returns the replacement, or None to leave it alone."""
    if match["x"].producer not in match.graph.inputs:
        return None
    return match.graph.add("F.conv2d", match["x"], match["w"][:, ::-1], match["b"], **match["rest"])


pipeline = Pipeline()
pipeline.insert(drop_final_softmax, after="raise")
pipeline.insert(Pass.from_match("read_bgr", "y = F.conv2d(x, @w, b?, groups=1, **rest)", read_bgr), after="raise")

conversion = pnnx_py.convert(Path(__file__).with_name("classifier.onnx"), pipeline=pipeline)
for path in conversion.save(sys.argv[1], "classifier_bgr"):
    print(path)
