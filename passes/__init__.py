"""The one table that orders every pass."""

from pnnx_py import Pass, RulePass

from .finish.bind_sizes import bind_sizes
from .finish.measure_sizes import measure_sizes
from .finish.merge_crops import merge_crops
from .finish.place_constants import place_constants
from .finish.read_integers import read_integers
from .finish.shrink_constants import shrink_constants
from .finish.split_blobs import split_blobs
from .layout import infer_layout
from .optimize.compute_sizes import compute_sizes
from .optimize.fill_empties import fill_empties
from .optimize.make_dense import make_dense
from .optimize.merge_duplicates import merge_duplicates
from .optimize.share_weights import share_weights
from .optimize.slice_early import slice_early
from .precision.choose_precision import choose_precision
from .precision.mark_exact import mark_exact
from .precision.pin_out_of_range import pin_out_of_range
from .precision.widen_blobs import widen_blobs

PASSES = (
    RulePass(
        "raise",
        "raise",
        ("raise",),
        required=True,
        description="Each node becomes core operators, which get shapes, and fold if their inputs are known.",
    ),
    Pass("make_dense", make_dense),
    Pass("fill_empties", fill_empties, required=True),
    RulePass(
        "eliminate_maxpool_indices",
        "optimize",
        ("optimize/maxpool_indices",),
        description="A max pool whose indices are not read becomes a plain one.",
    ),
    RulePass(
        "simplify",
        "optimize",
        ("optimize/simplify",),
        description="Operators that change nothing are dropped, and neighbouring moves are joined.",
    ),
    Pass("merge_duplicates", merge_duplicates),
    # Fusion comes before folding, which would move the constants that its patterns look for.
    RulePass(
        "fuse",
        "optimize",
        ("optimize/fuse", "optimize/simplify"),
        description="Activations, norms and attention that were spelled out become single operators.",
    ),
    RulePass(
        "fold",
        "optimize",
        ("optimize/fold", "optimize/simplify"),
        description="Scales, biases and padding go into their neighbours, and work moves to where it is cheapest.",
    ),
    RulePass(
        "make_planar",
        "optimize",
        ("optimize/planar", "optimize/simplify"),
        description="Windows of one or three axes become two-dimensional, for which ncnn has fast kernels.",
    ),
    RulePass(
        "spare_copies",
        "optimize",
        ("optimize/copies",),
        description="What shrinks the result of a concatenation is done on its parts instead.",
    ),
    RulePass(
        "undo_dilation",
        "optimize",
        ("optimize/dilation", "optimize/simplify"),
        description="Dilated convolutions become dense ones, which skip the padding or take Winograd's method.",
    ),
    Pass("slice_early", slice_early),
    RulePass(
        "decompose",
        "decompose",
        ("decompose", "optimize/simplify"),
        required=True,
        description="What has no layer is spelled out in operators that have one.",
    ),
    Pass("compute_sizes", compute_sizes, required=True),
    Pass("share_weights", share_weights),
    Pass("layout", infer_layout, required=True),
    Pass("merge_duplicate_moves", merge_duplicates),
    Pass("mark_exact", mark_exact, required=True),
    Pass("choose_precision", choose_precision, required=True),
    RulePass("lower", "lower", ("lower",), required=True, description="Core operators become ncnn layers."),
    RulePass(
        "finish",
        "finish",
        ("finish",),
        description="Activations go into the layers before them, and layers get their faster forms.",
    ),
    Pass("merge_crops", merge_crops),
    Pass("shrink_constants", shrink_constants),
    Pass("measure_sizes", measure_sizes, required=True),
    Pass("merge_duplicate_layers", merge_duplicates, required=True),
    RulePass(
        "avoid_faults",
        "faults",  # a stage that users' rules cannot name, so none of them changes a layer again
        ("faults",),
        required=True,
        description="Layers are steered past the kernels of ncnn that give wrong results.",
    ),
    Pass("bind_sizes", bind_sizes, required=True),
    Pass("read_integers", read_integers, required=True),
    Pass("place_constants", place_constants, required=True),
    Pass("split_blobs", split_blobs, required=True),
    Pass("pin_out_of_range", pin_out_of_range, required=True),
    Pass("widen_blobs", widen_blobs, required=True),
)
