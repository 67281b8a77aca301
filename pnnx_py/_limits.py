"""Limits that turn runaway input into a quick refusal. All are far above real models."""

from ._errors import LimitError

NODES = 1_000_000
NESTING = 32  # of subgraphs, functions and `define` calls
UNROLLED_STEPS = 2048  # of one loop
INLINED_NODES = 50_000  # for one node, over all its steps, branches and function bodies
CONSTANT_BYTES = 1 << 30  # of one constant that conversion itself makes
WORKING_BYTES = 1 << 29  # of an array that a rule computes from smaller ones, where it may hold several at once
RANGE_ELEMENTS = 1 << 25  # of a constant Range; float32 counts exactly only to half of that
FOLDING_WORK = 1 << 30  # arithmetic operations in folding one operator
TEXT_FILE_BYTES = 1 << 26  # of a .pnnx.param
TEXT_VALUE = 1 << 16  # characters after one `=` in it
DATA_SIZE = (1 << 24) - 1  # a size that comes from data is counted in float32
SIZE_CHARACTERS = 4096  # of the formula for an open size
SIZE_DEPTH = 48  # of the functions in it
SIZE_TERMS = 256  # of a sum in it
SIZE_FACTORS = 16  # of a product in it
PATTERN_FILE_BYTES = 1 << 20
PATTERN_OPERATORS = 64
FAMILY_MEMBERS = 256
EXPRESSION_DEPTH = 128
EXPRESSION_STEPS = 2_000_000
COUNT_BITS = 63  # as in ONNX's shapes
NUMBER_BITS = 4096  # of an integer that a rule computes
REWRITE_GENERATIONS = 200


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise LimitError(f"{what}: {amount:,} is past the limit of {limit:,}")
