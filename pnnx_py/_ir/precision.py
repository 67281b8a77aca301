"""How precisely an operator must compute."""

import enum

FP16_MAX, FP16_LEAST = 65504.0, 2.0**-14  # below the least, digits are lost
HEADROOM = 4  # for values that are larger than an estimate, or than the samples
WINOGRAD_GAIN = 128  # In F(6,3), noise of ±1,000 overflows fp16, and noise of ±500 does not.


class Precision(enum.Flag):
    """What an operator is spared while the runtime stores and computes in 16 bits. Demands add up with `|`."""

    ANY = 0
    NO_WINOGRAD = enum.auto()  # its transforms magnify numbers, and their errors
    FP32_ARITHMETIC = enum.auto()
    FP32_STORAGE = enum.auto()
    FP32_WEIGHTS = enum.auto()  # in the `.bin`
    FP32_BLOBS = FP32_ARITHMETIC | FP32_STORAGE
    FP32 = FP32_BLOBS | FP32_WEIGHTS
