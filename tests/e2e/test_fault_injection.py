"""A short, seeded version of `benchmarks/run faults` that injects each kind of fault once."""

import os

import pytest

from tests.support.faults.trial import run_trial
from tests.support.faults.verification import VIOLATION_KEYS


@pytest.mark.slow
def test_site_recovers_without_lost_or_duplicate_writes():
    result = run_trial(is_team="DATABASE_URL" in os.environ, fault_count=None, seed=1)
    assert all(result["acknowledged"].values()) and result["unanswered_requests"]
    assert result["jobs_taken_up_again"] > 0
    assert {key: result[key] for key in VIOLATION_KEYS} == dict.fromkeys(VIOLATION_KEYS, 0)
    assert result["jobs"].keys() <= {"done", "failed"}
    assert all(reason and "Unexpected" not in reason for reason in result["reasons"])
    if "disk" not in result["faults"]:
        pytest.skip("The other faults passed, but the full-disk fault needs root to mount a tmpfs.")
