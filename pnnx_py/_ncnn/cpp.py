"""Text as C++ spells it: literals, identifiers and the formulas for open sizes."""

import ast
import re
from collections.abc import Container, Sequence
from typing import Any

# Keywords, and the macros in lower case that compilers and platforms define.
_RESERVED = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do
    double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable
    namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
    requires restrict return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while
    xor xor_eq
    cdecl complex emit errno far i386 interface linux math_errhandling mips near nil pascal signals slots small stderr
    stdin stdout unix
"""
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}

# What the translated formulas may call.
HELPERS = {
    "floor_div": "inline Size floor_div(Size a, Size b) { return b ? a / b - (a % b && (a < 0) != (b < 0)) : 0; }",
    "f32": "// Rounds each step as the model does, even where the compiler would fuse two.\n"
    "inline float f32(double x) { volatile float rounded = float(x); return rounded; }",
}


def literal(value: str | int | Sequence[Any]) -> str:
    """Text is its UTF-8, written in ASCII. A question mark is escaped since two begin a trigraph."""
    if not isinstance(value, str):
        return str(value) if isinstance(value, int) else f"{{{', '.join(map(literal, value))}}}"
    data = value.encode(errors="backslashreplace")
    return '"{}"'.format("".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data))


def identifier(name: str, fallback: str, taken: Container[str] = ()) -> str:
    """In lower case, which keeps it apart from nearly all macros."""
    word = "_".join(re.findall("[a-z0-9]+", name.lower())) or fallback
    word = first = f"{fallback}_{word}" if word[0].isdigit() else word + "_" * (word in _RESERVED.split())
    number = 1
    while word in taken:
        word = f"{first.rstrip('_')}_{(number := number + 1)}"
    return word


def sizes_in(formula: str) -> set[str]:
    nodes = list(ast.walk(ast.parse(formula)))
    functions = {node.func for node in nodes if isinstance(node, ast.Call)}
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}


def expression(formula: str) -> str:
    """One of the manifest's formulas, over a map called `sizes`."""
    return ast.unparse(_Translator().visit(ast.parse(formula)))


class _Translator(ast.NodeTransformer):
    """The languages agree on plain arithmetic. All else becomes a name that holds its C++."""

    def _texts(self, *nodes: ast.expr) -> list[str]:
        return [ast.unparse(self.visit(node)) for node in nodes]

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(f"sizes[{literal(node.id)}]")

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.FloorDiv):
            return ast.Name("detail::floor_div({}, {})".format(*self._texts(node.left, node.right)))
        if isinstance(node.op, ast.Div):
            return ast.Name("(double({}) / ({}))".format(*self._texts(node.left, node.right)))
        return self.generic_visit(node)

    def visit_Compare(self, node: Any) -> ast.AST:
        if isinstance(node.ops[0], ast.In):
            left, *choices = self._texts(node.left, *node.comparators[0].elts)
            return ast.Name(" || ".join(f"{left} == {choice}" for choice in choices))
        return self.generic_visit(node)

    def visit_Call(self, node: Any) -> ast.AST:
        function, operands = node.func.id, self._texts(*node.args)
        if function in ("min", "max"):
            return ast.Name(f"std::{function}<detail::Size>({', '.join(operands)})")
        if function in ("floor", "ceil"):
            return ast.Name(f"detail::Size(std::{function}({operands[0]}))")
        rounded = [f"detail::f32({operand})" for operand in operands]
        if function in _OPERATORS:
            return ast.Name(f"detail::f32({f' {_OPERATORS[function]} '.join(rounded)})")
        return ast.Name(f"std::{function}({', '.join(rounded)})")
