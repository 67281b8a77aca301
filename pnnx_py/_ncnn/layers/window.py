"""Layers that slide a window: convolution, deconvolution and pooling in 1D to 3D, Unfold and Fold."""

from functools import partial
from typing import Any

from ..._ops.conv import transposed_sizes
from ..._ops.define import expect
from ..._ops.window import RANKS, window_counts
from ..._sizes.constraints import at_least, unify
from ..._sizes.dims import Shape, product
from ..layer import RAW, TAGGED, TAGGED_CODES, Slot, define_layer, has, integer, real, request, same, size_of
from .enums import Activation, Pool, PoolPadding, Same

SUFFIX = {1: "1D", 2: "", 3: "3D"}
# Parameter names by axis, innermost last.
AXES = ("d", "h", "w")
BEGINS, ENDS = ("front", "top", "left"), ("behind", "bottom", "right")


def _slots(n: int, stem: str, default: Any, *ids: int, names: tuple[str, ...] = AXES) -> dict[str, Slot]:
    """`ids` start at the width, whose value the other axes inherit."""
    keys = [f"{stem}_{name}" for name in reversed(names[-n:])]
    return {key: integer(id_, default if key == keys[0] else same(keys[0])) for key, id_ in zip(keys, ids)}


def _pad_slots(n: int, begins: tuple[int, ...], ends: tuple[int, ...]) -> dict[str, Slot]:
    """Each end inherits the value of its axis's beginning."""
    inherited = zip(reversed(BEGINS[-n:]), reversed(ENDS), ends)
    at_ends = {f"pad_{end}": integer(id_, same(f"pad_{begin}")) for begin, end, id_ in inherited}
    return _slots(n, "pad", 0, *begins, names=BEGINS) | at_ends


def _read(params: dict[str, Any], n: int, stem: str, names: tuple[str, ...] = AXES) -> tuple[Any, ...]:
    return tuple(params[f"{stem}_{name}"] for name in names[-n:])


def _geometry(n: int, x: Shape, p: dict[str, Any]) -> tuple[Any, ...]:
    """Sizes, kernel, stride, dilation and padding."""
    expect(len(x) == n + 1, f"the layer takes channels and {n} spatial axes, not {list(x)}")
    dilation = _read(p, n, "dilation") if "dilation_w" in p else (1,) * n
    padding = _read(p, n, "pad", BEGINS) + _read(p, n, "pad", ENDS)
    return x[1:], _read(p, n, "kernel"), _read(p, n, "stride"), dilation, padding


def _same_sizes(sizes: Shape, stride: tuple[int, ...]) -> Shape:
    return tuple((size + step - 1) // step for size, step in zip(sizes, stride))


def _stored_outputs(x: Shape, kernel: Shape, p: dict[str, Any]) -> Any:
    expected = x[0] * p["num_output"] * product(kernel)
    unify(expected, p["weight_data_size"] * p.get("group", 1), "the weights and the input's channels")
    return p["num_output"]


def _convolution(n: int, x: Shape, weight: Shape = (), _bias: Shape = (), **p: Any) -> Shape:
    """A weight that comes as an input overrides the kernel and the number of outputs."""
    sizes, kernel, stride, dilation, padding = _geometry(n, x, p)
    outputs = weight[0] if weight else _stored_outputs(x, kernel, p)
    if padding[0] in (Same.UPPER, Same.LOWER):
        return (outputs, *_same_sizes(sizes, stride))
    return (outputs, *window_counts(sizes, weight[2:] or kernel, stride, dilation, padding))


def _deconvolution(n: int, x: Shape, weight: Shape = (), _bias: Shape = (), **p: Any) -> Shape:
    sizes, kernel, stride, dilation, padding = _geometry(n, x, p)
    outputs = weight[1] * p.get("group", 1) if weight else _stored_outputs(x, kernel, p)
    extra = _read(p, n, "output_pad", ENDS)
    return (outputs, *transposed_sizes(sizes, weight[2:] or kernel, stride, dilation, padding, extra))


def _unfold(x: Shape, **p: Any) -> Shape:
    sizes, kernel, *steps = _geometry(2, x, p)
    return x[0] * product(kernel), product(window_counts(sizes, kernel, *steps))


def _fold(x: Shape, **p: Any) -> Shape:
    y = (x[0] // (p["kernel_h"] * p["kernel_w"]), *_read(p, 2, "output"))
    for given, needed in zip(x, _unfold(y, **p), strict=True):
        unify(given, needed, "the columns and the image")
    return y


def _pooling(n: int, x: Shape, **p: Any) -> Shape:
    sizes, kernel, stride, dilation, padding = _geometry(n, x, p)
    if p["global_pooling"]:
        return x[:1]
    if p["adaptive_pooling"]:
        return (x[0], *_read(p, n, "out"))
    if p["pad_mode"] == PoolPadding.FULL:  # rounds up, and keeps even a window that lies wholly in the padding
        room = [size + a + b - k for size, a, b, k in zip(sizes, padding, padding[n:], kernel)]
        return (x[0], *((at_least(r, 0, "the room for the kernel") + s - 1) // s + 1 for r, s in zip(room, stride)))
    if p["pad_mode"] == PoolPadding.VALID:
        return (x[0], *window_counts(sizes, kernel, stride, dilation, padding))
    return (x[0], *_same_sizes(sizes, stride))


def _dilated_window(n: int) -> dict[str, Any]:
    return {
        **_slots(n, "kernel", 0, 1, 11, 21),
        **_slots(n, "dilation", 1, 2, 12, 22),
        **_slots(n, "stride", 1, 3, 13, 23),
        **_pad_slots(n, (4, 14, 24), (15, 16, 17)),
    }


def _weighted_window(n: int, grouped: bool, dynamic_weight_id: int) -> dict[str, Any]:
    return {
        "num_output": integer(0, 0),
        **_dilated_window(n),
        "bias_term": integer(5, has("bias_data")),
        "weight_data_size": integer(6, size_of("weight_data", "weight_codes")),
        "activation_type": integer(9, Activation.NONE),
        "activation_params": real(10),
        "feature_mask": integer(-1, 0),  # the writer adds the bits for precision
        "weight_data": TAGGED,
        **({"weight_codes": TAGGED_CODES} if n == 2 else {}),
        "bias_data": RAW,
        **({"group": integer(7, 1)} if grouped else {}),
        **({"dynamic_weight": integer(dynamic_weight_id)} if n < 3 else {}),
    }


def _int8_term(params: dict[str, Any]) -> int | None:
    return None if params["weight_codes"] is None else 1 if params["output_scale"] is None else 101


# The input is asked to become codes q, with x = (q - input_zero)*input_step. Either may have a number for each channel.
_INT8 = {
    "int8": request(),
    "input_step": request(),
    "input_zero": request(),
    "int8_scale_term": integer(8, _int8_term),
    "weight_scales": RAW,  # for each output, or for each group if there are groups
    "input_scale": RAW,
    "output_scale": RAW,  # with it, the result is int8 too
}

for _n in RANKS:
    for _variant, _grouped in (("", False), ("DepthWise", True)):
        define_layer(
            f"Convolution{_variant}{SUFFIX[_n]}",
            partial(_convolution, _n),
            **_weighted_window(_n, _grouped, dynamic_weight_id=19),
            pad_value=real(18, 0.0),
            **(_INT8 if _n == 2 else {}),
            shape_hint=integer(30),  # the result's number of axes, and then its sizes from the width outwards
            spare_columns=request(),  # the last ones of the result, which its reader cuts off
        )
        define_layer(
            f"Deconvolution{_variant}{SUFFIX[_n]}",
            partial(_deconvolution, _n),
            **_weighted_window(_n, _grouped, dynamic_weight_id=28),
            **_slots(_n, "output_pad", 0, 18, 19, 20, names=ENDS),
        )
    _pool: dict[str, Any] = {
        "pooling_type": integer(0, Pool.MAX),
        **_slots(_n, "kernel", 0, 1, 11, 21),
        **_slots(_n, "stride", 1, 2, 12, 22),
        **_pad_slots(_n, (3, 13, 23), (14, 15, 16)),
        "global_pooling": integer(4, 0),
        "pad_mode": integer(5, PoolPadding.FULL),
        "avgpool_count_include_pad": integer(6, 0),
        "adaptive_pooling": integer(7, 0),
        **_slots(_n, "out", None, 8, 18, 28),
    }
    define_layer(f"Pooling{SUFFIX[_n]}", partial(_pooling, _n), **_pool)

define_layer("Unfold", _unfold, **_dilated_window(2))
define_layer("Fold", _fold, **_dilated_window(2) | _slots(2, "output", 0, 20, 21))
