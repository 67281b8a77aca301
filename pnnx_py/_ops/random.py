"""Random numbers as a function of a seed, a stream and a position, which float32 computes exactly on any device.

A number is two words of 12 bits, held as fractions. Each axis scrambles its positions; their sum and the seed are
scrambled again. So an element's draw does not depend on the tensor's size, and no axis repeats within 2**24 steps.
"""

import math
from typing import Any

import numpy as np

from .._ir.graph import Operand
from .._ir.schema import FLOAT, Array, Descriptor
from .._ir.traits import Trait
from .._sizes.dims import Shape
from . import spans
from .define import define_operator, expect

WORD = 1 << 12  # the square of a word is exact in float32
SEEDS = WORD * WORD
_ROUNDS = 6  # with four, draws from neighbouring seeds are still related
_LARGEST_NORMAL = math.sqrt(2 * math.log(SEEDS))


def round_keys(stream: int, part: int) -> tuple[float, ...]:
    """The keys of one of a stream's scramblers: 0 is the last, and 1, 2... are those of the axes."""
    import hashlib

    digest = hashlib.sha256(f"{stream},{part}".encode()).digest()
    return tuple((np.frombuffer(digest, "<u2")[:_ROUNDS] % WORD / WORD).tolist())


def _words(n: Array) -> tuple[Any, Any]:
    return n // WORD / WORD % 1, n / WORD % 1


def _scrambled(high: Any, low: Any, keys: tuple[float, ...]) -> tuple[Any, Any]:
    """A Feistel network, whose round takes the middle digits of a square."""
    for key in keys:
        high, low = (low + np.floor((high - key) ** 2 * WORD**1.5) / WORD) % 1, high
    return high, low


def _drawn(seed: Array, size: tuple[int, ...], stream: int) -> tuple[Any, Any]:
    high, low = _words(seed.astype(FLOAT).reshape(()))
    for axis, positions in enumerate(np.indices(size, sparse=True)):
        a, b = _scrambled(*_words(positions), round_keys(stream, axis + 1))
        high, low = high + a, low + b
    return _scrambled(high % 1, low % 1, round_keys(stream, 0))


def _sized(seed: Operand, *, size: Shape, stream: int) -> Descriptor:
    expect(all(n == 1 for n in seed.shape), f"a seed is one number, not {list(seed.shape)}")
    return Descriptor(FLOAT, size)


@define_operator("torch.rand", _sized, traits=Trait.STEP, span=spans.within(0, 1))
def rand(seed: Array, *, size: tuple[int, ...], stream: int) -> Array:
    high, low = _drawn(seed, size, stream)
    return np.asarray(high + low / WORD, FLOAT)


@define_operator("torch.randn", _sized, traits=Trait.STEP, span=spans.within(-_LARGEST_NORMAL, _LARGEST_NORMAL))
def randn(seed: Array, *, size: tuple[int, ...], stream: int) -> Array:
    """By Box and Muller's transform. The angle comes from the radius's last digits, spread by the golden section."""
    high, low = _drawn(seed, size, stream)
    return np.asarray(np.sqrt(-2 * np.log(1 - high - low / WORD)) * np.cos(low * 1565 % 1 * 2 * np.pi), FLOAT)
