"""`patterns check` finds the guards that could be deleted with no `reject` noticing."""

import re

import pytest
from support.command import command

RULE = """stage optimize
define halved(x)
  when is_float(x)
  return x * 0.5

rule halve for N in 2,3
  match y = x / 2
  when rank(x) == N
  when dim(x, 0) > 1
  replace y = halved(x)
  example x=rand(*[4]*N)
"""
REFUSING = """stage lower
rule short_rows
  match y = F.relu(x)
  when rank(x) == 2 else "it is no matrix"
  when shape(x) == (4, 4) else "it is too large"
  replace y = ncnn.ReLU(x)
  example x=rand(4,4)
  reject x=rand(5,5)
"""


def checked(folder, text, *flags):
    (folder / "own.pnnxir").write_text(text)
    status, said = command("patterns", "check", folder, *flags)
    return status, [int(line) for line in re.findall(r"own.pnnxir:(\d+): warning", said)]


@pytest.mark.parametrize(
    ("rejects", "lines"),
    [
        ([], [3, 8, 9]),
        (["x=rand(4)"], [3, 9]),
        (["x=rand(1)"], [3, 8, 9]),  # either guard alone would stop it
        (["x=rand(1,4)"], [3, 8]),  # in one member of the family
        (["x=rand(4)", "x=rand(1,4)", "x=randint(0,9,4,4)"], []),
    ],
)
def test_unneeded_guards_are_warnings_unless_strict(rejects, lines, tmp_path):
    text = RULE + "".join(f"  reject {reject}\n" for reject in rejects)
    assert checked(tmp_path, text) == (0, lines)
    assert checked(tmp_path, text, "--strict") == (int(bool(lines)), lines)


def test_a_guard_that_only_gives_a_better_reason_is_needed_by_a_reject_that_names_it(tmp_path):
    assert checked(tmp_path, REFUSING + "  reject x=rand(4)\n") == (0, [4])
    assert checked(tmp_path, REFUSING + '  reject x=rand(4), because="no matrix"\n') == (0, [])
    assert checked(tmp_path, REFUSING + '  reject x=rand(4), because="too large"\n') == (1, [])


@pytest.mark.parametrize(
    ("guard", "example", "reject"),
    [
        ("target_within('arm')", ", for_device='arm'", "for_device='x86'"),
        ("target_since(20260526)", "", "for_release=20250503"),
    ],
)
def test_examples_choose_the_target(guard, example, reject, tmp_path):
    rule = f"stage lower\nrule clip\n  match y = F.relu(x)\n  when {guard}\n  replace y = ncnn.Clip(x, min=0.0)\n"
    assert checked(tmp_path, f"{rule}  example x=rand(16,4){example}\n  reject {reject}\n") == (0, [])


def test_a_guard_that_cannot_be_decided_at_an_open_size_is_needed(tmp_path):
    assert checked(tmp_path, RULE + "  reject x=rand(open(4),4)\n") == (0, [3, 8])


def test_a_guard_that_chooses_among_matches_is_needed_by_an_example(tmp_path):
    rule = "stage optimize\nrule scale\n  match y = a * b\n  when numel(a) == 1\n  replace y = b * torch.sum(a, [0])\n"
    assert checked(tmp_path, rule + "  example a=rand(1), b=rand(4)\n") == (0, [4])
    assert checked(tmp_path, rule + "  example a=rand(4), b=rand(1)\n") == (0, [])


def test_a_reject_reaches_a_later_alternative_by_leaving_out_a_tensor(tmp_path):
    rule = """stage optimize
rule drop_zeros
  match y = x + @a | x - @b
  when b is None or not any(b)
  replace y = x + default(a, 0)
  example x=rand(4), a=rand(4), b=zeros(4)
"""
    assert checked(tmp_path, rule + "  reject a=None, b=ones(4)\n") == (0, [])


def test_a_reject_can_be_for_one_member_of_a_family(tmp_path):
    assert checked(tmp_path, RULE + "  reject x=rand(4,4)\n") == (1, [])
    assert checked(tmp_path, RULE + "  reject N=3, x=rand(4,4)\n") == (0, [3, 9])
