"""ncnn's layers, and the files that hold them."""

from . import layers

__all__ = ["layers"]
