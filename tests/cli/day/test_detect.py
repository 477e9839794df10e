"""`detect`: its proposal is true, and pasted in it gives status 0."""

import itertools
import tomllib

import pytest
import tomlkit

from cli.defaults.vendor import verdicts_in, write_target
from gpuconform.advice.detection import Detection
from gpuconform.advice.pace import Pace
from gpuconform.config.options import Options
from gpuconform.config.requirements import is_selected
from gpuconform.config.timing import Timing
from gpuconform.engine.registry import requirements
from gpuconform.engine.targets import target_of
from gpuconform.judge.results import Attempt, ScenarioResult
from gpuconform.judge.verdicts import Finding, Verdict
from gpuconform.report.model import Implementation, Report
from gpuconform.report.status import exit_status, results_of


def test_the_tables_for_a_scheduler_that_knows_no_gangs_give_status_0(cli, tmp_path):
    tables = '[gang]\ndialect = "coscheduling"\nfeatures = ["member-quorum"]\noverride.timeout.usual = "40s"\n'
    stale = '[expected-failures]\nGANG-01 = "long ago"\nTXN-15 = "not tried here"\n'
    target, only = (
        write_target(tmp_path, tables=tables + stale + '[timing]\nstall = "2m"\n'),
        "--only=GANG-0[12],GANG-1[16]",
    )
    done = cli("detect", target, only, "-n=1")
    assert done.returncode == 0, done.stdout + done.stderr
    proposed = tomllib.loads(done.stdout)
    assert proposed["gang"] == {
        "dialect": "coscheduling",
        "features": ["min-member"],
        "override": {"timeout": {"usual": "40s"}},
    }
    assert "Left out: member-quorum does not work" in done.stdout
    assert proposed["expected-failures"].keys() == {"GANG-02", "TXN-15"}
    assert proposed["timing"]["stall"] == "2m"
    (tmp_path / target).write_text(tomlkit.dumps(tomllib.loads((tmp_path / target).read_text()) | proposed))
    assert cli("run", target, only).returncode == 0
    assert verdicts_in(tmp_path)["GANG-02"] == "expected-failure"


def detected(outcome):
    """`outcome` gives the attempt of a requirement under a target, or None for a pass."""

    def run(options, _):
        target = target_of(options)
        ids = [
            id_
            for id_, each in requirements().items()
            if is_selected(options.only, id_) and not target.why_unsupported(each)
        ]
        passed = Attempt(verdict=Verdict.PASSED)
        ran = [
            ScenarioResult(name="s", requirement=id_, tries=[outcome(id_, target) or passed])
            for id_ in ids * options.rounds
        ]
        return Report(implementation=Implementation(name="x"), results=results_of(ran, {}, {}, options))

    options = Options(target="kube-scheduler")
    found = Detection(options, target_of(options), run)
    found.carry_out()
    return found


def broken(*ids, verdict=Verdict.FAILED, kind="violation"):
    findings = [Finding(requirement=id_, kind=kind, message=f"{id_} broke.", seq=1, at=1) for id_ in ids]
    return Attempt(verdict=verdict, findings=findings)


def test_a_failure_that_only_a_wrong_claim_caused_is_not_expected():
    def outcome(id_, target):
        if id_ == "GANG-17" or (id_ == "GANG-01" and target.tables.claims("gang", "exact-size")):
            return broken(id_)
        return None

    found = detected(outcome)
    assert ("gang", "exact-size") not in found.claimed
    assert (found.waivers, found.unsteady, exit_status(found.results)) == ({}, {"GANG-01"}, 0)


def test_an_invariant_that_broke_only_for_a_feature_that_is_left_out_is_not_doubted():
    found = detected(lambda id_, _: broken("GANG-07", "GANG-17") if id_ == "GANG-17" else None)
    assert (found.waivers, found.unsteady) == ({}, set())


def test_a_failure_that_comes_now_and_then_is_expected():
    turns = itertools.count()

    def outcome(id_, _):
        return broken(id_) if id_ == "GANG-17" or (id_ == "GANG-01" and next(turns) % 4 == 0) else None

    found = detected(outcome)
    assert (found.waivers.keys(), found.unsteady) == ({"GANG-01"}, set())


def test_a_feature_that_half_works_is_claimed_with_its_failure_unless_no_waiver_could_cover_that():
    tries = {"GANG-12": broken("GANG-12"), "TXN-18": Attempt(verdict=Verdict.INCONCLUSIVE)}
    found = detected(lambda id_, _: tries.get(id_))
    assert (("gang", "member-quorum") in found.claimed, ("gang", "preemption") in found.claimed) == (True, False)
    assert str(found.standings["gang", "member-quorum"]) == "half works: 4 of 5 passed; failed: GANG-12"
    assert (found.waivers, exit_status(found.results)) == ({"GANG-12": "GANG-12 broke."}, 0)


def test_safety_rules_alone_do_not_make_a_feature():
    def outcome(id_, _):
        return broken(id_) if id_ in ("TXN-29", "GANG-16", "GANG-28") else None

    assert ("gang", "min-member") not in detected(outcome).claimed


def test_an_invariant_is_waived_only_where_it_broke_and_a_crash_as_a_crash():
    tries = {
        "GANG-03": broken("GANG-07", verdict=Verdict.PASSED, kind="invariant"),
        "GANG-04": broken("GANG-04", kind="crash"),
    }
    assert detected(lambda id_, _: tries.get(id_)).waivers.keys() == {"GANG-07@GANG-03", "GANG-04:crash"}


@pytest.mark.parametrize(
    ("pace", "keys"),
    [
        (Pace(0.05, 2), {}),
        (Pace(1, 2), {"quiet": 1.5}),
        (Pace(5, 30), {"deadline": 50, "cap": 150, "startup": 90, "quiet": 7.5, "blocked-probe": 15}),
    ],
)
def test_timing_is_only_ever_raised(pace, keys):
    assert pace.timing(Timing()) == keys
