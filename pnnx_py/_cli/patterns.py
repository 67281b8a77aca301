"""`pnnx-py patterns`: tools for pattern authors."""

from pathlib import Path

import click

from .._errors import PatternError
from .._rewrite.library import builtin_rules, user_rules


@click.group()
def patterns() -> None:
    """Tools for pattern authors.

    Example: pnnx-py patterns check my_rules.pnnxir
    """


@patterns.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
def check(paths: tuple[Path, ...]) -> None:
    """Runs the examples of the rules in PATHS, or of the built-in rules, and compares the numbers.

    Example: pnnx-py patterns check my_rules.pnnxir
    """
    from .._verify.rules import check_rule

    entries, examples, failures = user_rules(paths) if paths else builtin_rules(), 0, 0
    for entry in entries:
        try:
            examples += check_rule(entry)
        except PatternError as error:
            click.echo(error, err=True)
            failures += 1
    click.echo(f"{len(entries) - failures} rule(s) passed {examples} example(s); {failures} failed")
    raise SystemExit(int(failures > 0))


@patterns.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
def table(paths: tuple[Path, ...]) -> None:
    """Prints how each ONNX operator converts, and its limits, as Markdown. The rules in PATHS are included.

    Example: pnnx-py patterns table > operators.md
    """
    from .._rewrite.table import operator_table

    click.echo(operator_table([*user_rules(paths), *builtin_rules()]).encode())
