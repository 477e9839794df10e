"""A scheduler that hangs, never evicts or never meets a fault earns no pass for it, and a slow one loses none."""

import dataclasses

import pytest

from attempts import attempt
from gpuconform import is_bound
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario, catalogue
from gpuconform.judge.stored import read_stored
from gpuconform_fixtures.objects import is_probe, requests_of
from mutants import gangs, general, transactions
from mutants.altered import altered_target


@pytest.fixture
def run(cluster, tmp_path):
    """Returns the attempts at the first scenario of each id, or at a function."""

    def run(replacements, *wanted, target="reference", change=lambda target: target, **timing):
        scenarios = [
            Scenario(requirements()["GANG-01"], each)
            if callable(each)
            else next(scenario for scenario in catalogue() if scenario.requirement.id == each)
            for each in wanted
        ]
        altered = change(altered_target(target, replacements, roles={"scheduler"}, startup=60, stall=60, **timing))
        fixtures = {name for each in scenarios for name in each.fixtures}
        with ScenarioRunner(Options(out=tmp_path), altered, cluster, fixtures) as runner:
            return [attempt(runner, each) for each in scenarios]

    return run


def verdicts(tries):
    return [each.verdict for each in tries]


def test_a_scheduler_that_hangs_passes_no_silence(run):
    tries = run(general.WRONG["hangs"], "GANG-05", "SHARE-04", deadline=2, blocked_probe=0.5)
    assert verdicts(tries) == ["inconclusive"] * 2


def test_a_scheduler_that_never_evicts_passes_nothing_about_victims(run):
    assert verdicts(run(general.WRONG["never-evicts"], "TXN-07", "TXN-11", deadline=2)) == ["inconclusive"] * 2


def test_a_fault_waits_for_a_scheduler_that_is_late_to_meet_it(run):
    replacements = [*general.LEGAL["gpu-cycle"], transactions.takes_a_refused_binding_for_done]
    [tried] = run(replacements, "TXN-15", deadline=6)
    assert (tried.verdict, tried.findings[0].kind) == ("failed", "deadline")


def test_a_write_that_is_never_sent_is_told_and_accuses_nobody(run):
    def refuses_an_eviction(world, gangs):
        world.add_nodes(gpus=[1])
        pod = world.submit(world.pod("p"))
        world.eventually(is_bound(pod))
        world.timing = world.timing.model_copy(update={"deadline": 0.5})
        with world.refusing(pod, "delete"):
            pass

    [tried] = run([], refuses_an_eviction)
    assert (tried.verdict, "The fault was never met" in tried.message) == ("passed", True)


def test_a_timeout_that_the_dialect_lacks_is_not_said_to_have_run_out(run):
    assert verdicts(run([], "GANG-14", "GANG-15")) == ["unsupported"] * 2


def test_a_hold_that_only_times_out_is_not_freed_by_a_deletion(run):
    replacements = [gangs.holds_room_for_a_gang_that_cannot_fit, gangs.keeps_a_deleted_gangs_holds_until_its_timeout]
    assert verdicts(run(replacements, "GANG-08", target="reference-pfnet", deadline=3)) == ["failed"]


@pytest.mark.parametrize(
    ("bugs", "verdict"),
    [([], "passed"), ([gangs.commits_a_quorum_that_is_one_short], "failed")],
    ids=["right", "wrong"],
)
def test_a_cycle_of_5_s_for_gpu_pods_needs_no_timing(run, bugs, verdict):
    def with_default_timing(target):
        return dataclasses.replace(target, file=target.file.model_copy(update={"timing": type(target.timing)()}))

    assert verdicts(run(general.LEGAL["gpu-cycle"] + bugs, "GANG-02", change=with_default_timing)) == [verdict]


def test_probes_ask_for_gpus_unless_their_room_could_count(run, tmp_path):
    def asked(tried):
        objects = [
            entry["object"]
            for entry in read_stored(tmp_path / tried.history)
            if entry.get("kind") == "pods" and "object" in entry
        ]
        return {name for pod in objects if is_probe(pod) for name in requests_of(pod) if "/" in name}

    tries = run([], "GANG-11", "SHARE-04", "TXN-12")
    assert list(map(asked, tries)) == [{"nvidia.com/gpu"}, {"volcano.sh/gpu-memory"}, set()]


def test_a_preparation_that_cannot_come_about_is_not_waited_out(run):
    def awaits_a_pod_that_is_gone(world, gangs):
        pod = world.submit(world.pod("has-no-node"))
        world.stage.delete(pod)
        world.given(is_bound(pod))

    [tried] = run([], awaits_a_pod_that_is_gone, deadline=900, cap=900)
    assert (tried.verdict, "within 900 s" in tried.message) == ("inconclusive", False)
