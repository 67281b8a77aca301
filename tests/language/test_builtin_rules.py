"""Every built-in rule holds on its own examples, and what the early stages make of them reaches ncnn."""

import pytest
from support.checks import assert_close, run_conversion

import pnnx_py
from pnnx_py._rewrite import skim
from pnnx_py._rewrite.library import builtin_folder, builtin_rules, pattern_files
from pnnx_py._rewrite.pattern import Call, Either
from pnnx_py._verify.rules.check import check_rule, expected_of
from pnnx_py._verify.rules.examples import examples_of
from pnnx_py._verify.rules.guards import unneeded_guards


def label(entry):
    return "-".join([entry.source.name, *entry.source.family.values()])


@pytest.mark.parametrize("entry", builtin_rules(), ids=label)
def test_rule_holds_on_its_examples(entry):
    assert check_rule(entry) > 0 or entry.rule.refuses


def types_in_every_match(term):
    below = [types_in_every_match(child) for child in term.children()]
    if isinstance(term, Either):
        return set.intersection(*below)
    return set().union(*below, [term.type] if isinstance(term, Call) else [])


def test_what_is_skimmed_from_a_rule_is_what_it_compiles_to():
    for entry in builtin_rules():
        rule, text = entry.rule, entry.source.match
        assert skim.needed_types(text) <= types_in_every_match(rule.pattern.root), rule
        assert all(skim.mentions(text, call.type) for call in rule.calls), rule
        assert not skim.root_type(text) or rule.root_types == {skim.root_type(text)}, rule
        guessed = rule.redefined
        rule.check()
        assert rule.redefined == guessed, rule


def test_every_guard_is_needed_by_a_reject():
    unneeded = unneeded_guards(pattern_files([builtin_folder()]), builtin_rules())
    assert not unneeded, "\n".join(f"{guard.file}:{guard.line}: {guard.text}" for guard in unneeded)


@pytest.mark.parametrize("entry", builtin_rules("raise", "pnnx", "decompose"), ids=label)
def test_examples_convert_from_end_to_end(entry):
    for example in examples_of(entry.rule):
        want = expected_of(example)
        if all(array.size for array in want):
            got = run_conversion(pnnx_py.convert(example.graph), example.feeds, [array.shape for array in want])
            assert_close(got, want)
