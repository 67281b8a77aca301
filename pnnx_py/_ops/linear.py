"""Matrix products."""

from typing import Any

from .._ir.graph import Operand
from .._ir.needs import Matrices, Rows
from .._ir.schema import Array, Descriptor
from .._ir.traits import Trait
from .._sizes.constraints import broadcast, unify
from .._sizes.dims import product
from .define import always, define_operator, expect


def _multiply_adds(y: Operand, x: Operand, *_: Operand) -> Any:
    return 2 * product(y.shape) * x.shape[-1]


def _features(x: Operand, *_: Operand) -> Any:
    return x.shape[-1]


def _projected(x: Operand, weight: Operand, bias: Operand | None = None) -> Descriptor:
    expect(x.rank >= 1 and weight.rank == 2, f"cannot project {list(x.shape)} with {list(weight.shape)}")
    unify(x.shape[-1], weight.shape[1], f"the features of {list(x.shape)} and the weight {list(weight.shape)}")
    expect(bias is None or bias.shape == weight.shape[:1], "the bias needs one value for each output feature")
    return Descriptor(x.dtype, (*x.shape[:-1], weight.shape[0]))


@define_operator(
    "F.linear", _projected, layout=Rows(transposable=True), flops=_multiply_adds, traits=Trait.MIXES, terms=_features
)
def linear(input: Array, weight: Array, bias: Array | None = None) -> Any:
    return input @ weight.T + (0 if bias is None else bias)


def _multiplied(a: Operand, b: Operand) -> Descriptor:
    """Both sides are matrices or stacks of them; raising reshapes vectors."""
    expect(a.rank >= 2 and b.rank >= 2, "a matrix product needs two axes on each side")
    unify(a.shape[-1], b.shape[-2], f"the inner sizes of {list(a.shape)} and {list(b.shape)}")
    return Descriptor(a.dtype, (*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]))


@define_operator(
    "torch.matmul",
    _multiplied,
    layout=Matrices(batch_axes=2),
    flops=_multiply_adds,
    traits=Trait.MIXES,
    terms=_features,
    of_nothing=always(0),
)
def matmul(input: Array, other: Array) -> Any:
    return input @ other
