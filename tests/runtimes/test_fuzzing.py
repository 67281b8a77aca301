"""A fixed share of the fuzzer. To follow up a failure: python tests/fuzz.py --seed N --count 1 --on NAME"""

import pytest
from fuzzing.trial import FAULTS, trial
from support.runtimes import OLDER

SHARE = 75
SEEDS = {"arm": range(60), "vulkan": range(6), **{name: range(30 * n, 30 * n + 30) for n, name in enumerate(OLDER)}}


@pytest.mark.parametrize("first", range(0, 8 * SHARE, SHARE))
def test_random_graphs_are_right(first):
    verdicts = {seed: trial(seed) for seed in range(first, first + SHARE)}
    # Only open sizes may be a reason to refuse, and seldom.
    faults = {seed: v for seed, v in verdicts.items() if v.kind in FAULTS or (v.kind == "refused" and seed % 2 == 0)}
    assert not faults, "\n".join(f"seed {seed} {kind}: {detail}" for seed, (kind, detail) in faults.items())
    assert sum(verdict.kind == "right" for verdict in verdicts.values()) >= 0.9 * SHARE


@pytest.mark.parametrize("name", SEEDS)
def test_random_graphs_are_right_on_other_runtimes(name):
    """Older releases run on several threads, and ARM with its defaults. The oldest refuses most open sizes."""
    verdicts = {seed: trial(seed, on=name) for seed in SEEDS[name]}
    faults = {seed: verdict for seed, verdict in verdicts.items() if verdict.kind in FAULTS}
    assert not faults, "\n".join(f"seed {seed} {kind}: {detail}" for seed, (kind, detail) in faults.items())
    assert sum(verdict.kind == "right" for verdict in verdicts.values()) >= len(verdicts) / 2
