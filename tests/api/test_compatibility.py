"""What users' programs, scripts and stored files rely on. The files in `stored/` may grow, but are never rewritten."""

import inspect
from pathlib import Path

import click
import numpy as np
from support.checks import assert_computes
from support.models import rand

import pnnx_py
from pnnx_py._cli import cli
from pnnx_py._ir.schema import SCHEMAS
from pnnx_py._language.builtins.registry import FUNCTIONS
from pnnx_py._rewrite.library import builtin_definitions

STORED = Path(__file__).parents[1] / "stored"


def options_of(command, path="pnnx-py"):
    yield path, [flag for option in command.params if isinstance(option, click.Option) for flag in option.opts]
    for name, inner in getattr(command, "commands", {}).items():
        yield from options_of(inner, f"{path} {name}")


def offered_names():
    pipeline = pnnx_py.Pipeline(plugins=False)
    functions = filter(inspect.isfunction, (getattr(pnnx_py, name) for name in pnnx_py.__all__))
    return {
        "pnnx_py": pnnx_py.__all__,
        **{f"pnnx_py.{function.__name__}": list(inspect.signature(function).parameters) for function in functions},
        **dict(options_of(cli)),
        "passes": pipeline.names,
        "functions": list(FUNCTIONS),
        "definitions": list(builtin_definitions()),
        **{type_: [*schema.inputs, *schema.defaults] for type_, schema in SCHEMAS.items()},
    }


def test_no_offered_name_has_gone():
    offered = offered_names()
    for line in (STORED / "names.txt").read_text().splitlines():
        owner, _, names = line.partition(":")
        assert set(names.split()) <= set(offered[owner]), owner


def test_every_released_rule_can_be_turned_off():
    pipeline = pnnx_py.Pipeline(plugins=False)
    for name in (STORED / "rule_names.txt").read_text().split():
        pipeline.remove(name)


def test_a_graph_saved_in_format_1_still_converts_with_a_stored_pattern():
    conversion = pnnx_py.convert(STORED / "format_1.pnnx.param", pipeline=pnnx_py.Pipeline(STORED / "rules.pnnxir"))
    x = rand(1, 16, 6, 4)
    mixed = np.einsum("oi,nihw->nohw", np.arange(256).reshape(16, 16) % 7 - 3, x)[:, :, ::2, ::2]
    assert_computes(conversion, [x], [np.abs(mixed).reshape(1, 16, 6) * 2])
    assert conversion.manifest["format"] == 1 and conversion.manifest["inputs"][0]["name"] == "an image"
