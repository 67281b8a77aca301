"""What a manifest assumes of the open sizes."""

import ast
import functools
from collections.abc import Iterable, Mapping
from types import CodeType
from typing import Any

import numpy as np

from ..._errors import ModelError
from ..._sizes.reals import FUNCTIONS

_ARITHMETIC = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Name, ast.Constant, ast.Tuple)
_OPERATORS = (ast.operator, ast.unaryop, ast.cmpop, ast.Load)
_FLOAT32 = {name: lambda *xs, f=f: float(f(*map(np.float32, xs))) for name, (f, _) in FUNCTIONS.items()}
_SCOPE = {"__builtins__": {}, "min": min, "max": max, **_FLOAT32}


def broken(assumes: Iterable[str], sizes: Mapping[str, int]) -> list[str]:
    """The assumptions that do not hold. Those about other sizes, which are not known here, are left out."""
    return [text for text in assumes if not _holds(_compiled(text), sizes)]


def _holds(claim: CodeType, sizes: Mapping[str, int]) -> Any:
    try:
        return eval(claim, _SCOPE, sizes)
    except ZeroDivisionError:
        return False
    except NameError:
        return True


@functools.cache
def _compiled(text: str) -> CodeType:
    """A manifest is a file that anyone can edit, so only arithmetic is run."""
    try:
        tree = ast.parse(text, mode="eval")
    except SyntaxError:
        tree = None
    if not tree or not all(isinstance(node, _ARITHMETIC + _OPERATORS) for node in ast.walk(tree)):
        raise ModelError(f"the manifest's assumption {text!r} is damaged; convert the model again")
    return compile(tree, "<assumption>", "eval")
