"""What an operator does to the values of its inputs. Schemas declare it, and analyses follow it."""

import enum
import math
from typing import NamedTuple


class Trait(enum.Flag):
    NONE = 0
    # It is linear piece by piece, so an error in an input's last bit comes through as it is.
    LINEAR = enum.auto()
    # An infinity in an input gives an infinity or NaN wherever it is read.
    KEEPS_INFINITY = enum.auto()
    # Inputs that are large may give a small result, which has only their last digits.
    CANCELS = enum.auto()
    # It jumps, as rounding and comparing do.
    STEP = enum.auto()
    # It mixes many elements by weights or statistics. One NaN or infinity spoils them all, so no model feeds it one.
    MIXES = enum.auto()
    # It averages many elements by weights that it computes, as attention does.
    BLENDS = enum.auto()
    # Its result grows with the number of its terms.
    ACCUMULATES = enum.auto()
    # It may make very large or very small numbers of ordinary ones, as exp does.
    EXPANDS = enum.auto()
    # It may make ordinary numbers of very large or very small ones, as log does.
    COMPRESSES = enum.auto()
    # Its result is not finite where its last input is 0.
    POLE = enum.auto()
    # Only the last digits of a large input count, as for sin.
    PERIODIC = enum.auto()
    # Its inputs after the first are positions in that one.
    SAMPLES = enum.auto()

    _COPIES = enum.auto()
    # Each element of its result is an element of an input.
    MOVES = _COPIES | LINEAR | KEEPS_INFINITY


class Span(NamedTuple):
    """Bounds on a tensor's elements, and whether any may be NaN or infinite. Overflow is not counted."""

    low: float = -math.inf
    high: float = math.inf
    nan: bool = False
    infinite: bool = False

    @property
    def least(self) -> float:
        """The smallest magnitude."""
        return max(self.low, -self.high, 0)

    @property
    def peak(self) -> float:
        """The largest magnitude."""
        return max(-self.low, self.high)


ANYTHING = Span(nan=True, infinite=True)
