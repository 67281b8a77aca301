"""Parsing a statement of the language with Python's parser. Nothing is ever executed by Python."""

import ast
import functools
import re
import warnings

from .. import _limits
from .._ir.schema import find_schema, functional_type
from .source import Text

_STRING = r"\"[^\"]*\"|'[^']*'"
_SIGILS = re.compile(
    rf"({_STRING})|@(?=\w+\s*=[^=])|(?=[@$]|\w++\?)([@$]?)\b([^\W\d]\w*)(?:(\?)(-?[\w.]+(?:e-\d+)?)?)?"
)
CONSTANT, KNOWN, OPTIONAL = "__constant__", "__known__", "__optional__"


def desugar(text: str) -> str:
    """`@w`, `$shape` and `b?0` become calls; `@weight=w` becomes a keyword."""

    def rewrite(found: re.Match[str]) -> str:
        string, sigil, name, optional, default = found.groups()
        if not name:
            return string or ""
        term = f"{CONSTANT if sigil == '@' else KNOWN}({name})" if sigil else name
        return f"{OPTIONAL}({term}, {default})" if optional else term

    return _SIGILS.sub(rewrite, text)


def without_weight_sigils(text: str) -> str:
    return re.sub(r"(?<=[(,])(\s*)@(?=\w+\s*=[^=])", r"\1", text) if "@" in text else text


@functools.lru_cache(32)  # the members of a family, compiled one after another, share most of their statements
def _statements(text: str) -> list[ast.stmt]:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(re.sub(r"^(\*\w+)\s*=", r"\1, =", text) if text.startswith("*") else text).body


def parse(where: Text, text: str) -> ast.stmt:
    """The tree is shared, and must not be edited."""
    try:
        body = _statements(text)
    except (SyntaxError, ValueError) as error:
        raise where.error(f"{getattr(error, 'msg', error)} in `{where.text[:80]}`") from error
    except (RecursionError, MemoryError) as error:
        raise where.error("the expression is nested too deeply") from error
    if len(body) != 1:
        raise where.error("expected one statement")
    if len(text) > _limits.EXPRESSION_DEPTH:
        _check_depth(where, body[0])
    return body[0]


def parse_target(where: Text, text: str) -> ast.expr:
    node = parse(where, f"{text} = None")
    if not isinstance(node, ast.Assign):
        raise where.error(f"expected names, found `{text}`")
    return node.targets[0]


def _check_depth(where: Text, node: ast.AST) -> None:
    level = [node]
    for _ in range(_limits.EXPRESSION_DEPTH):
        if not (level := [child for parent in level for child in ast.iter_child_nodes(parent)]):
            return
    raise where.error(f"the expression is nested past the limit of {_limits.EXPRESSION_DEPTH} levels")


def dotted_name(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        prefix = dotted_name(node.value)
        return prefix and f"{prefix}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def resolve_type(name: str, stage: str, matching: bool) -> str:
    """A type without a prefix belongs to the vocabulary that the stage reads or writes."""
    if "." in name:
        return functional_type(name)
    if stage == "raise" and matching:
        return f"onnx.{name}"
    prefixes = ["ncnn"] if stage == "finish" or (stage == "lower" and not matching) else ["F", "torch", "Tensor"]
    return next((f"{prefix}.{name}" for prefix in prefixes if find_schema(f"{prefix}.{name}")), name)
