"""Imports point down the list of packages that the architecture page gives."""

import ast
from pathlib import Path

import pnnx_py

ORDER = [
    "_cli",
    "_driver",
    "_quantise",
    "_verify",
    "_readers",
    "_ncnn",
    "_rewrite",
    "_language",
    "_analysis",
    "_ops",
    "_ir",
    "_sizes",
]
ROOT = Path(pnnx_py.__file__).parent


def imported_packages(file):
    """The top-level packages that the file's relative imports name."""
    depth = len(file.relative_to(ROOT).parts)
    imports = [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom)]
    return {node.module.partition(".")[0] for node in imports if node.level == depth and node.module}


def test_no_import_points_up():
    upward = {
        (file.relative_to(ROOT).as_posix(), above)
        for position, package in enumerate(ORDER)
        for file in (ROOT / package).rglob("*.py")
        for above in imported_packages(file).intersection(ORDER[:position])
    }
    assert not upward
