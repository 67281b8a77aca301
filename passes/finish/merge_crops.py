"""Crops that divide an axis among them are one Slice, which reads the blob once and keeps its channels packed."""

import itertools
from collections import defaultdict

from pnnx_py import Graph, Operand, Operator


def merge_crops(graph: Graph) -> None:
    groups: dict[tuple[Operand, int], list[Operator]] = defaultdict(list)
    for crop in graph:
        if crop.type == "ncnn.Crop" and len(crop.params["axes"] or ()) == 1:
            groups[crop.operands[0], crop.params["axes"][0]].append(crop)
    for (blob, axis), crops in groups.items():
        crops.sort(key=lambda crop: crop.params["starts"])
        sizes = [crop.outputs[0].shape[axis] for crop in crops]
        bounds = [*(crop.params["starts"][0] for crop in crops), blob.shape[axis]]
        if len(crops) > 1 and isinstance(bounds[-1], int) and bounds == [0, *itertools.accumulate(sizes)]:
            with graph.deriving(*crops):
                for crop, part in zip(crops, graph.add("ncnn.Slice", crops[0].operands[0], slices=sizes, axis=axis)):
                    graph.replace(crop.outputs[0], part)
