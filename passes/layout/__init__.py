"""Layout inference: from core to core, leaving every operand in a shape that an ncnn Mat can hold."""

from .walk import infer_layout

__all__ = ["infer_layout"]
