"""pnnx's expressions, such as `[size(@0,0),mul(size(@0,2),2)]`, in which `@n` is the operator's n-th input."""

import ast
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from ... import _limits
from ..._ir.text.lines import read_scalar

_TOKENS = re.compile(r"[^()\[\],]+")
_RENAMED = {
    "size": "Tensor.size", "max": "torch.maximum", "min": "torch.minimum", "and": "torch.bitwise_and",
    "or": "torch.bitwise_or", "xor": "torch.bitwise_xor",
}  # fmt: skip
_KEEP_TYPE = ("add", "sub", "mul", "div", "floor_divide", "remainder", "neg", "abs", "max", "min")
_CASTS = {"int": "torch.long", "torch.long": "torch.long", "torch.float": "torch.float", "torch.bool": "torch.bool"}


def expand(text: str, inputs: Sequence[Any], call: Callable[..., Any], *, whole: bool) -> Any:
    """A value, an operand, or a tuple of those. `call(type, *arguments)` adds an operator and gives its result.

    `div` is PyTorch's, but also ONNX's division of integers. It is that where a `whole` number must result from it.
    """

    def value(node: ast.expr, depth: int, whole: bool) -> Any:
        _limits.check(depth, _limits.EXPRESSION_DEPTH, "nesting of an expression")
        match node:
            case ast.List(items):
                return tuple(value(item, depth + 1, True) for item in items)
            case ast.Constant(str(word)) if re.fullmatch("@[0-9]+", word):
                if int(word[1:]) >= len(inputs):
                    raise ValueError(f"{word} is past the operator's {len(inputs)} input(s)")
                return inputs[int(word[1:])]
            case ast.Constant(str(word)):
                return read_scalar(word)
            case ast.Call(ast.Constant(str(name)), items):
                arguments = [value(item, depth + 1, whole and name in _KEEP_TYPE) for item in items]
                if name == "div" and whole and not any(isinstance(number, float) for number in arguments):
                    return call("torch.div", *arguments, "trunc")
                if name in _CASTS:
                    return call("Tensor.to", *arguments, _CASTS[name])
                return call(_RENAMED.get(name, f"torch.{name}"), *arguments)
        raise ValueError(f"{text!r} is no expression")

    # With each word quoted, what is left is Python's syntax.
    with warnings.catch_warnings(action="ignore"):
        return value(ast.parse(_TOKENS.sub(lambda word: repr(word[0]), text), mode="eval").body, 0, whole)
