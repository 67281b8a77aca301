"""A layer's feature mask, each bit of which turns one of the runtime's options off for that layer."""

import enum

from .._ir.precision import Precision

FEATURE_MASK = 31  # the parameter's id


class Without(enum.IntFlag):
    FP16_ARITHMETIC = 1
    FP16_STORAGE = 2
    BF16_STORAGE = 4
    INT8 = 8
    VULKAN = 16
    SGEMM = 32
    WINOGRAD = 64
    THREADS = 128


_MASKS = {
    Precision.NO_WINOGRAD: Without.WINOGRAD,
    Precision.FP32_ARITHMETIC: Without.FP16_ARITHMETIC,
    # Blobs are uploaded to a GPU in 16 bits whatever their reader says.
    Precision.FP32_STORAGE: Without.FP16_STORAGE | Without.BF16_STORAGE | Without.VULKAN,
}


def mask_for(precision: Precision) -> int:
    return sum(mask for demand, mask in _MASKS.items() if demand in precision)
