"""Slow implementations, stalled clusters and crashes get the verdict that they deserve."""

import os
import signal
import threading

import pytest

from attempts import attempt
from gpuconform import is_bound
from gpuconform.config.options import Options
from gpuconform.engine.first_probes import await_service
from gpuconform.engine.registry import fixtures, requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario, catalogue
from gpuconform_clusters.kinds import LEASE, NAMESPACE, NODE, POD, PRIORITY_CLASS
from gpuconform_clusters.workloads import wait_until
from gpuconform_fixtures.history import read_history
from mutants import all_mutants
from mutants.altered import altered_target
from mutants.slow import SLOW


@pytest.fixture
def runner_of(cluster, tmp_path):
    def runner(edits=(), **timing):
        target = altered_target("reference", edits, roles={"scheduler"}, **timing)
        return ScenarioRunner(Options(out=tmp_path), target, cluster, ["gangs"])

    return runner


def first_scenario(requirement):
    return next(each for each in catalogue() if each.requirement.id == requirement)


def as_scenario(function):
    return Scenario(requirements()["GANG-01"], function)


def test_the_group_of_a_probe_calls_for_no_further_settle_but_a_pod_does(runner_of):
    settles = []

    def scenario(world, gangs):
        gangs.add_room([1])
        for submits_late in (False, True):
            with world.never(gangs.submit(size=2).has_admitted_member):
                world.settle()
                if submits_late:
                    gangs.singles(1, gpus=0)
            settles.append(len(world.state.notes("settled")))

    with runner_of() as runner:
        runner.run_once(as_scenario(scenario))
    assert settles == [1, 3]


def test_a_slow_scheduler_passes_with_the_usual_timing(runner_of):
    with runner_of(SLOW) as runner:
        tried = attempt(runner, first_scenario("GANG-02"))
    assert (tried.verdict, tried.findings) == ("passed", [])


def test_a_slow_scheduler_with_a_bug_is_still_caught(runner_of):
    bug = next(each for each in all_mutants() if each.requirement == "GANG-02")
    with runner_of(SLOW + bug.replacements) as runner:
        assert attempt(runner, first_scenario("GANG-02")).verdict == "failed"


def test_a_miss_while_the_api_server_is_suspended_does_not_fail(runner_of, cluster):
    pid = cluster.servers[1].pid

    def suspends(world):
        pod = world.submit(world.pod("has-no-node"))
        os.kill(pid, signal.SIGSTOP)
        threading.Timer(2.5, os.kill, (pid, signal.SIGCONT)).start()
        world.eventually(is_bound(pod))

    with runner_of(deadline=1, startup=60) as runner:
        tried = runner.run_once(as_scenario(suspends))
    assert tried.verdict == "inconclusive"
    assert "stalled" in tried.message


def test_a_crash_belongs_to_its_scenario_and_the_next_starts_afresh(runner_of):
    def crashes(world, gangs):
        os.kill(world.implementation.children()[0].pid, signal.SIGSEGV)
        world.add_nodes(gpus=[2])
        world.eventually(gangs.submit(size=2).is_admitted)

    with runner_of(stall=60) as runner:
        crashed, after = attempt(runner, as_scenario(crashes)), attempt(runner, first_scenario("GANG-01"))
    assert (crashed.verdict, crashed.findings[0].kind, after.verdict) == ("failed", "crash", "passed")


def test_only_an_inconclusive_scenario_is_repeated(runner_of):
    def misses(how):
        def scenario(world):
            getattr(world, how)(is_bound(world.submit(world.pod("has-no-node"))))

        return as_scenario(scenario)

    with runner_of(deadline=0.2, startup=60, stall=60) as runner:
        assert [each.verdict for each in runner.run(misses("eventually"))] == ["failed"]
        assert [each.verdict for each in runner.run(misses("control"))] == ["inconclusive"] * 2


def test_a_scenario_leaves_nothing_behind_not_even_with_finalizers(runner_of, cluster):
    def litters(world, gangs):
        (node,) = world.add_nodes(gpus=[1])
        world.priority_class(5)
        world.stage.patch(node, {"metadata": {"finalizers": ["example.test/hold"]}})
        held = world.pod("held", patch={"metadata": {"finalizers": ["example.test/hold"]}})
        world.eventually(is_bound(world.submit(held)))

    with runner_of() as runner:
        assert attempt(runner, as_scenario(litters)).verdict == "passed"
    objects = [obj["metadata"] for kind in (POD, NODE, NAMESPACE, PRIORITY_CLASS) for obj in cluster.api.items(kind)]
    assert [each for each in objects if each.get("namespace", each["name"]).startswith(f"{runner.harness.id}-")] == []


def test_a_refused_binding_stays_refused_until_it_is_lifted(runner_of):
    def refuses(world, gangs):
        world.add_nodes(gpus=[1])
        with world.refusing(world.pod("a"), "bind"):
            pod = world.submit(world.pod("a"))
            with world.never(is_bound(pod)):
                world.eventually(is_bound(world.submit(world.pod("b"))))
        world.eventually(is_bound(pod))

    with runner_of() as runner:
        assert attempt(runner, as_scenario(refuses)).verdict == "passed"


def test_a_restarted_scheduler_has_served_a_probe_before_the_scenario_begins(runner_of):
    def submits_at_once(world):
        pods = world.stage.api.items(POD, labelSelector=f"gpuconform.io/run={world.harness.id},gpuconform.io/probe")
        assert [bool(pod["spec"].get("nodeName")) for pod in pods] == [True]
        world.add_nodes(gpus=[1])
        world.eventually(is_bound(world.submit(world.pod("p"))))

    with runner_of(startup=120) as runner:
        runner.harness.remove_what_is_left_standing()
        runner.harness.require_restart()
        assert attempt(runner, as_scenario(submits_at_once)).verdict == "passed"


@pytest.mark.parametrize("name", [name for name, each in fixtures().items() if each.probe_may_stay])
def test_a_probe_that_is_left_standing_has_no_name_that_a_scenario_can_have(cluster, tmp_path, name):
    """KAI knows a group by its name alone. It evicted a scenario's pod as a member of the probe's group."""
    target = altered_target("reference-dra" if name == "dra" else "reference", ())
    with ScenarioRunner(Options(out=tmp_path), target, cluster, [name]) as runner:
        await_service(runner.harness, [fixtures()[name]])
        stage = runner.harness.left_standing[-1]
    made = [each["name"] for each in read_history(stage.journal.path) if each.get("verb") == "create"]
    assert len(made) >= 3
    assert [each for each in made if stage.id not in each] == []


def test_a_node_that_is_left_standing_keeps_its_lease_until_it_is_removed(runner_of, cluster, monkeypatch):
    monkeypatch.setattr(cluster, "run_controllers", lambda _: None)
    monkeypatch.setattr(cluster, "controllers", frozenset({"as-if"}))
    monkeypatch.setattr("gpuconform_fixtures.nodes._LEASE_PERIOD", 1)

    def renewals():
        return {each["spec"]["renewTime"] for each in cluster.api.items(LEASE, "kube-node-lease")}

    with runner_of() as runner:
        await_service(runner.harness, [fixtures()["gangs"]])
        earlier = renewals()
        wait_until(lambda: "" if renewals() - earlier else "it is not renewed", 30, "The lease of the probes' node")
    assert "node leases" not in [each.name for each in threading.enumerate()]
