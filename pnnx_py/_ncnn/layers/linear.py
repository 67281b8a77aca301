"""Matrix product layers."""

from typing import Any

from ..._ops.define import expect
from ..._sizes.constraints import agree, broadcast, unify
from ..._sizes.dims import Dim, Shape, maximum, minimum, product, symbols_of
from ..layer import (
    RAW,
    RAW_CODES,
    TAGGED,
    TAGGED_CODES,
    Since,
    define_layer,
    given,
    has,
    integer,
    real,
    request,
    size_of,
)
from .enums import Activation, GemmBias

OPAQUE = (1,)  # stands for the shape of a cache, whose layout is the layer's own
_FORMS_OF_B = ("B_data", "B_codes", "B_blocks")


def _inner_product(x: Shape, *, num_output: int, weight_data_size: int, **_: Any) -> Shape:
    """A matrix of the right width is projected row by row; anything else is flattened."""
    if len(x) == 2 and x[1] * num_output == weight_data_size:
        return x[0], num_output
    if len(x) == 2 and (rows := _folded_rows(x, weight_data_size // num_output)) is not None:
        return rows, num_output
    unify(product(x) * num_output, weight_data_size, "the input and the weights")
    return (num_output,)


def _folded_rows(x: Shape, width: int) -> Dim | None:
    """`n`, for a matrix of `n` rows that is folded in two if `n` is 1. The result is then a vector, so reshape it."""
    counts = [symbol.dim for symbol in symbols_of(x)]
    return next((n for n in counts if agree(x, (maximum(n, 2), width // 2 * minimum(n, 2)))), None)


def _gemm(*blobs: Shape, **p: Any) -> Shape:
    live = list(blobs)
    a, b = (live.pop(0) if stored is None else stored.shape for stored in (p["A_data"], given(p, *_FORMS_OF_B)))
    expect(all(len(x) == 2 or x[1:-1] == (1,) for x in (a, b)), "Gemm takes [h, w] or [c, 1, w]")
    a, b = (a[0], a[-1]), (b[0], b[-1])
    (m, k), (inner, n) = a[:: -1 if p["transA"] else 1], b[:: -1 if p["transB"] else 1]
    unify(k, inner, "the inner sizes")
    rows, columns = (n, m) if p["output_transpose"] else (m, n)
    return (rows, 1, columns) if p["output_N1M"] else (rows, columns)


def _mat_mul(a: Shape, b: Shape, *, transB: int) -> Shape:
    expect(min(len(a), len(b)) >= 2, "MatMul is used on matrices only")
    inner, n = b[:-3:-1] if transB else b[-2:]
    unify(a[-1], inner, "the inner sizes")
    return (*broadcast(a[:-2], b[:-2]), a[-2], n)


def _sdpa(q: Shape, k: Shape, v: Shape, *others: Shape, attn_mask: int, kv_cache: Any, **_: Any) -> Shape | list[Shape]:
    mask = others[:-2] if kv_cache else others
    expect(len(q) == len(k) == len(v) == 3 and len(mask) == attn_mask, "SDPA takes stacks of matrices")
    for sizes in mask:
        expect(sizes[:-2] in ((), (1,), q[:1]), "SDPA takes one mask, or one for each head")
        unify(product(sizes[-2:]), q[1] * (sizes[-1] if kv_cache else k[1]), "the mask and the scores")
    return [(*q[:2], v[2]), OPAQUE, OPAQUE] if kv_cache else (*q[:2], v[2])


def _rotary_embed(x: Shape, *tables: Shape, **_: Any) -> Shape:
    expect(len(x) == 3 and all(table[1:] == (x[2] // 2,) for table in tables), "the tables need a column for each pair")
    return x


define_layer(
    "InnerProduct",
    _inner_product,
    num_output=integer(0, 0),
    bias_term=integer(1, has("bias_data")),
    weight_data_size=integer(2, size_of("weight_data")),
    activation_type=integer(9, Activation.NONE),
    activation_params=real(10),
    int8=request(),
    input_step=request(),
    weight_data=TAGGED,
    bias_data=RAW,
)
define_layer(
    "Gemm",
    _gemm,
    alpha=real(0, 1.0),
    beta=real(1, 1.0),
    transA=integer(2, 0),
    transB=integer(3, 0),
    constantA=integer(4, has("A_data")),
    constantB=integer(5, has(*_FORMS_OF_B)),
    constantC=integer(6, has("C_data")),
    constantM=integer(7, 0),
    constantN=integer(8, 0),
    constantK=integer(9, 0),
    constant_broadcast_type_C=integer(10, GemmBias.ALL),
    output_N1M=integer(11, 0),
    output_transpose=integer(14, 0),
    quantize_term=integer(18),
    constant_TILE_K=integer(22),
    int8=request(),
    input_step=request(),
    A_data=TAGGED,
    B_data=TAGGED,
    B_codes=TAGGED_CODES,  # with one scale
    B_blocks=RAW_CODES,  # with a scale for each block of each row
    C_data=TAGGED,
    B_scales=RAW,
    input_scales=RAW,
    since=[Since(20261020, "with weights in blocks", lambda *_, **p: p["B_blocks"] is not None)],
)
define_layer("MatMul", _mat_mul, transB=integer(0, 0))
define_layer("SDPA", _sdpa, attn_mask=integer(5, 0), scale=real(6, 0.0), kv_cache=integer(7), since=20260114)
define_layer("RotaryEmbed", _rotary_embed, interleaved=integer(0, 0), since=20260114)
