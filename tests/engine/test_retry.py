"""The one rule for repeating a scenario."""

import pytest

from gpuconform.engine.runner import with_retry
from gpuconform.judge.results import Attempt
from gpuconform.judge.verdicts import Finding, Verdict


def finding(kind, scenario=""):
    return Finding(requirement="GANG-07", kind=kind, message="", seq=1, at=1, scenario=scenario)


@pytest.mark.parametrize("verdict", Verdict)
def test_only_an_inconclusive_attempt_is_repeated_and_only_once(verdict):
    labels = [each.message for each in with_retry(lambda label: Attempt(verdict=verdict, message=label))]
    assert labels == (["", "retry"] if verdict == Verdict.INCONCLUSIVE else [""])


@pytest.mark.parametrize(
    ("more", "attempts"),
    [
        ({"is_final": True}, 1),
        ({"findings": [finding("deadline")]}, 1),
        ({"findings": [finding("invariant")]}, 2),
        ({"findings": [finding("crash", "an earlier scenario")]}, 2),
    ],
)
def test_not_one_that_a_failure_cut_short_or_that_cannot_end_otherwise(more, attempts):
    assert len(with_retry(lambda _: Attempt(verdict=Verdict.INCONCLUSIVE, **more))) == attempts
