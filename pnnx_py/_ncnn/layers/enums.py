"""Names for the numbers that layers take as parameters."""

from enum import IntEnum

from ..._ir.enumerations import named_in_rules
from ..feature_mask import Without

named_in_rules(Without)


@named_in_rules
class Unary(IntEnum):
    """UnaryOp's `op_type`."""

    ABS = 0
    NEG = 1
    FLOOR = 2
    CEIL = 3
    SQUARE = 4
    SQRT = 5
    RSQRT = 6
    EXP = 7
    LOG = 8
    SIN = 9
    COS = 10
    TAN = 11
    ASIN = 12
    ACOS = 13
    ATAN = 14
    RECIPROCAL = 15
    TANH = 16
    LOG10 = 17
    ROUND = 18
    TRUNC = 19
    SIGN = 20
    EXPM1 = 21
    SINH = 22
    ASINH = 23
    COSH = 24
    ACOSH = 25
    ATANH = 26
    LOG1P = 27


@named_in_rules
class Binary(IntEnum):
    """BinaryOp's `op_type`. An R in front swaps the operands."""

    ADD = 0
    SUB = 1
    MUL = 2
    DIV = 3
    MAX = 4
    MIN = 5
    POW = 6
    RSUB = 7
    RDIV = 8
    RPOW = 9
    ATAN2 = 10
    RATAN2 = 11
    FMOD = 12
    RFMOD = 13
    LOGADDEXP = 14
    FLOOR_DIVIDE = 15
    RFLOOR_DIVIDE = 16
    REMAINDER = 17
    RREMAINDER = 18


@named_in_rules
class Combine(IntEnum):
    """Eltwise's `op_type`."""

    PROD = 0
    SUM = 1
    MAX = 2


@named_in_rules
class Reduce(IntEnum):
    """Reduction's `operation`."""

    SUM = 0
    ASUM = 1
    SUMSQ = 2
    MEAN = 3
    MAX = 4
    MIN = 5
    PROD = 6
    L1 = 7
    L2 = 8
    LOGSUM = 9
    LOGSUMEXP = 10


@named_in_rules
class Activation(IntEnum):
    """The `activation_type` of a convolution or an InnerProduct."""

    NONE = 0
    RELU = 1
    LEAKY_RELU = 2
    CLIP = 3
    SIGMOID = 4
    MISH = 5
    HARDSWISH = 6


@named_in_rules
class Same(IntEnum):
    """In place of a convolution's padding: pad to keep the size, with an odd pixel at the end or at the start."""

    UPPER = -233
    LOWER = -234


@named_in_rules
class Pool(IntEnum):
    """Pooling's `pooling_type`."""

    MAX = 0
    AVG = 1


@named_in_rules
class PoolPadding(IntEnum):
    """Pooling's `pad_mode`. FULL rounds the number of windows up, and VALID down."""

    FULL = 0
    VALID = 1
    SAME_UPPER = 2
    SAME_LOWER = 3


@named_in_rules
class Border(IntEnum):
    """Padding's `type`."""

    CONSTANT = 0
    REPLICATE = 1
    REFLECT = 2


@named_in_rules
class Resize(IntEnum):
    """Interp's `resize_type`."""

    NEAREST = 1
    BILINEAR = 2
    BICUBIC = 3


@named_in_rules
class Sample(IntEnum):
    """GridSample's `sample_type`."""

    BILINEAR = 1
    NEAREST = 2
    BICUBIC = 3


@named_in_rules
class Outside(IntEnum):
    """GridSample's `padding_mode`."""

    ZEROS = 1
    BORDER = 2
    REFLECTION = 3


@named_in_rules
class Direction(IntEnum):
    """The `direction` of a recurrent layer."""

    FORWARD = 0
    REVERSE = 1
    BIDIRECTIONAL = 2


@named_in_rules
class GemmBias(IntEnum):
    """Gemm's `constant_broadcast_type_C`: what C has one number for."""

    ALL = 0
    EACH_ROW = 1
    EACH_ROW_2D = 2
    EACH_ELEMENT = 3
    EACH_COLUMN = 4
