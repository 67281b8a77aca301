"""How precisely an operator must compute."""

import enum


class Precision(enum.Flag):
    """What an operator is spared while the runtime stores and computes in 16 bits. Demands add up with `|`."""

    ANY = 0
    NO_WINOGRAD = enum.auto()  # its transforms magnify numbers, and their errors
    FP32_ARITHMETIC = enum.auto()
    FP32_STORAGE = enum.auto()
    FP32 = FP32_ARITHMETIC | FP32_STORAGE
