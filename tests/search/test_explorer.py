"""No failure that a worker has seen is lost. The workers answer from a script."""

import argparse
from multiprocessing import Pipe
from threading import Barrier, Event, Thread

import pytest

from gpuconform.cli import explore
from gpuconform.engine.plans import Plan
from gpuconform.engine.registry import planners
from gpuconform.judge.results import Attempt
from gpuconform.judge.verdicts import Finding, Verdict
from gpuconform.search.explore import Explorer
from gpuconform.search.jobs import Job
from gpuconform.search.pool import Pool
from gpuconform.search.session import Session

SHOULD, MUST, OTHER_MUST = "GANG-09", "GANG-03", "GANG-07"
EMPTY = Plan(planners()["gangs"], ())


def breaking(*requirements):
    findings = [Finding(requirement=each, kind="deadline", message="late", seq=1, at=1) for each in requirements]
    return [Attempt(verdict=Verdict.FAILED if findings else Verdict.PASSED, findings=findings)]


def scripted_worker(parent, answers, is_confirming, both_confirm):
    """The second plan ends only once the first is being run again, and before that is over."""
    has_confirmed = False
    while job := parent.recv():
        if job.name == "second":
            is_confirming.wait(60)
        if job.name not in answers and not has_confirmed:
            has_confirmed = True
            is_confirming.set()
            both_confirm.wait(60)
        parent.send(breaking(*answers.get(job.name, [job.requirement])))


@pytest.fixture
def failures_filed(tmp_path, monkeypatch):
    """Explores two plans, which break these requirements."""

    def run(first, second, *flags):
        answers, filed = {"first": first, "second": second}, []
        monkeypatch.setattr(Explorer, "_jobs", lambda _: (Job(EMPTY, MUST, name, proxy=False) for name in answers))
        parser = argparse.ArgumentParser()
        explore.declare(parser)
        session = Session("explore", parser.parse_args(["--only=GANG-*", f"--out={tmp_path}", *flags]))
        session.entries = lambda *_: []
        session.forget = lambda _: None
        session.add = lambda requirement, _, tries, *__: tries[-1].findings and filed.append(requirement)
        pool, script = Pool(session.options, session.target, [EMPTY.planner], 2, 2), (answers, Event(), Barrier(2))
        for ours, theirs in (Pipe(), Pipe()):
            Thread(target=scripted_worker, args=(theirs, *script), daemon=True).start()
            pool._idle.append(ours)
            pool.callback(ours.send, None)
        try:
            Explorer(session, 600, exit_first="-x" in flags)._explore(pool)
        finally:
            pool.close()
        return filed

    return run


@pytest.mark.parametrize("flags", [(), ("-x",)])
@pytest.mark.parametrize("first", [SHOULD, OTHER_MUST])
def test_a_plan_that_fails_while_another_is_shrunk_is_reported(failures_filed, first, flags):
    assert failures_filed([first], [MUST], *flags) == [first, MUST]


@pytest.mark.parametrize("flags", [(), ("-x",)])
@pytest.mark.parametrize("first", [SHOULD, OTHER_MUST])
def test_both_rules_that_one_plan_breaks_are_reported(failures_filed, first, flags):
    assert failures_filed([first, MUST], [], *flags) == [first, MUST]


def test_a_rule_is_reported_once(failures_filed):
    assert failures_filed([MUST], [MUST]) == [MUST]
