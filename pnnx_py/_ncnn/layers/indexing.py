"""Layers that read at positions given by a blob."""

from typing import Any

from ..._ops.define import expect
from ..._sizes.dims import LARGEST_SIZE, Shape
from ..layer import RAW, TAGGED, TAGGED_CODES, Since, define_layer, given, integer, real, request, size_of
from .enums import Outside, Sample
from .movement import UNSET


def _grid_sample(x: Shape, grid: Shape, *, permute_fusion: int, **_: Any) -> Shape:
    """The other form, with the coordinates last, overruns a buffer in ncnn's portable code if the grid has one row."""
    expect(permute_fusion and len(x) == len(grid) == grid[0] + 1, "GridSample takes a plane for each coordinate")
    return (x[0], *grid[1:])


def _embed(ids: Shape, *, num_output: int, **_: Any) -> Shape:
    expect(ids[-1:] == ids or set(ids[:-1]) == {1}, "Embed reads only the first row of its ids")
    return ids[-1], num_output


define_layer(
    "GridSample",
    _grid_sample,
    sample_type=integer(0, Sample.BILINEAR),
    padding_mode=integer(1, Outside.ZEROS),
    align_corner=integer(2, 0),
    permute_fusion=integer(3, 1),
)
define_layer(
    "Embed",
    _embed,
    int32_input=True,
    since=[Since(20250916, "with ids on three axes", lambda ids, **_: len(ids) > 2)],
    num_output=integer(0, lambda params: given(params, "weight", "codes").shape[1]),
    input_dim=integer(1, lambda params: given(params, "weight", "codes").shape[0]),
    weight_data_size=integer(3, size_of("weight", "codes")),
    int8_scale_term=integer(18),
    int8=request(),
    weight=TAGGED,
    codes=TAGGED_CODES,
    scale=RAW,
)
define_layer(
    "DetectionOutput",
    lambda *_, found, **__: (found, 6),  # rows of class, score and box
    found=integer(-1),
    num_class=integer(0, UNSET),  # so that the scores have a row for each class
    nms_threshold=real(1),
    nms_top_k=integer(2, LARGEST_SIZE),
    keep_top_k=integer(3, LARGEST_SIZE),
    confidence_threshold=real(4),
    **{f"variance_{name}": real(id_, 0.0) for id_, name in enumerate("xywh", 5)},
)
