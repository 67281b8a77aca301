"""A fixed share of the differential fuzzer. To follow up a failure: python tests/fuzz.py --seed N --count 1"""

import pytest
from fuzzing.trial import FAULTS, trial

SHARE = 75


@pytest.mark.parametrize("first", range(0, 8 * SHARE, SHARE))
def test_random_graphs_are_right(first):
    verdicts = {seed: trial(seed) for seed in range(first, first + SHARE)}
    # Only open sizes may be a reason to refuse, and seldom.
    faults = {seed: v for seed, v in verdicts.items() if v.kind in FAULTS or (v.kind == "refused" and seed % 2 == 0)}
    assert not faults, "\n".join(f"seed {seed} {kind}: {detail}" for seed, (kind, detail) in faults.items())
    assert sum(verdict.kind == "right" for verdict in verdicts.values()) >= 0.9 * SHARE
