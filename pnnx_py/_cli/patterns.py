"""`pnnx-py passes` and `pnnx-py patterns`: tools for pattern authors."""

from pathlib import Path

import click

from .._driver.pipeline import Pipeline, RulePass
from .._errors import OptionError, PatternError, UnsupportedError, listing, suggestion
from .._ir.target import DEVICES
from .._rewrite.library import builtin_folder, builtin_rules, pattern_files, user_rules
from .options import PATH, Job, takes_job

_MOST_LISTED = 20


@click.command()
def passes() -> None:
    """Says what each pass does, in the order in which they run. Those not required can be given to --disable-pass.

    Example: pnnx-py passes
    """
    for step in Pipeline():
        rules = f" (rules: {', '.join(step.places)})" if isinstance(step, RulePass) else ""
        click.echo(f"{step.name:26} {'required' * step.required:9} {step.description}{rules}".rstrip())


@click.group()
def patterns() -> None:
    """Tools for pattern authors.

    Example: pnnx-py patterns check my_rules.pnnxir
    """


@patterns.command()
@click.argument("paths", nargs=-1, type=PATH)
@click.option("--strict", is_flag=True, help="Fail, and not only warn, if a guard is needed by no reject.")
def check(paths: tuple[Path, ...], strict: bool) -> None:
    """Runs the examples of the rules in PATHS, or of the built-in rules, and compares the numbers.

    Warns of each guard that could be deleted with no reject noticing.

    Example: pnnx-py patterns check my_rules.pnnxir
    """
    from .._verify.rules.check import check_rule
    from .._verify.rules.guards import unneeded_guards

    Pipeline()  # plug-ins define the layers and operators that the rules may use
    entries, examples, failures = user_rules(paths) if paths else builtin_rules(), 0, 0
    for entry in entries:
        try:
            examples += check_rule(entry)
        except PatternError as error:
            click.echo(error, err=True)
            failures += 1
    click.echo(f"{len(entries) - failures} rule(s) passed {examples} example(s); {failures} failed")
    if failures:
        raise SystemExit(1)
    unneeded = unneeded_guards(pattern_files(paths or [builtin_folder()]), entries)
    for guard in unneeded:
        click.echo(f"{guard.file}:{guard.line}: warning: no reject needs the guard `{guard.text}`", err=True)
    raise SystemExit(int(strict and bool(unneeded)))


@patterns.command()
@click.argument("paths", nargs=-1, type=PATH)
def table(paths: tuple[Path, ...]) -> None:
    """Prints how each ONNX operator converts, and its limits, as Markdown. The rules in PATHS are included.

    Example: pnnx-py patterns table > operators.md
    """
    from .._driver.operator_table import operator_table

    click.echo(operator_table([*user_rules(paths), *builtin_rules()]).encode())


@patterns.command()
def builtins() -> None:
    """Prints the functions, defines and operators that rules can call, with their signatures, as Markdown.

    Example: pnnx-py patterns builtins
    """
    from .._driver.builtin_reference import builtin_reference

    click.echo(builtin_reference().encode())


@patterns.command("list")
@click.argument("paths", nargs=-1, type=PATH)
def list_(paths: tuple[Path, ...]) -> None:
    """Lists the rules with their stage, file and line: those in PATHS, then plug-ins', then the built-in ones.

    Example: pnnx-py patterns list
    """
    sources = (entry.source for entry in (*Pipeline(paths)._rules, *builtin_rules()))
    for line in dict.fromkeys(f"{rule.stage:10} {rule.name:40} {rule.head.file}:{rule.head.line}" for rule in sources):
        click.echo(line)


@patterns.command()
@click.argument("rule")
@takes_job
@click.option("--target", type=click.Choice(DEVICES), help="As for convert.")
def explain(job: Job, rule: str, target: str | None) -> None:
    """Shows where RULE fires in MODEL, and its nearest misses with the clause that declined. Writes nothing.

    Example: pnnx-py patterns explain fold_conv_scale model.onnx
    """
    from .._driver.convert import convert
    from .._rewrite.explain import Reach, Watch

    if rule not in (names := job.pipeline._rule_names()):
        raise OptionError(f"there is no rule {rule!r}{suggestion(rule, names)}")
    watch = Watch(rule)
    job.pipeline._watch = watch.entries
    try:
        convert(**job._asdict(), target=target)
    except UnsupportedError as error:
        click.echo(f"note: conversion stops early, at {listing([refusal.node for refusal in error.refusals])}")
    fired = [node for node, attempt in watch.attempts.items() if attempt.reach is Reach.FIRED]
    click.echo(f"{rule} fired at {len(fired)} node(s)")
    for node in fired:
        click.echo(f"  {node}")
    misses = [(node, attempt) for node, attempt in watch.attempts.items() if attempt.reach is not Reach.FIRED]
    nearest = max((attempt[:2] for _, attempt in misses), default=None)
    groups: dict[str, list[str]] = {}
    for node, attempt in misses:
        if attempt[:2] == nearest or attempt.reach is Reach.DECLINED:
            where = f"{attempt.where.file}:{attempt.where.line}: {attempt.where.text}"
            groups.setdefault("\n    ".join(filter(None, [where, attempt.why])), []).append(node.name)
    for text, nodes in list(groups.items())[:_MOST_LISTED]:
        click.echo(f"missed {listing(nodes)}\n  {text}")
    if not watch.attempts:
        click.echo("no operator of the type that its match ends with reached its stage")
