"""Slow implementations, stalled clusters and crashes get the verdict that they deserve."""

import os
import signal
import threading

import pytest

from gpuconform import is_bound
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario, catalogue
from gpuconform_clusters.kinds import NAMESPACE, NODE, POD, PRIORITY_CLASS
from mutants import all_mutants
from mutants.altered import altered_target
from mutants.slow import SLOW


@pytest.fixture
def lab_of(cluster, tmp_path):
    def lab(edits=(), **timing):
        target = altered_target("reference", edits, roles={"scheduler"}, **timing)
        return Lab(Options(out=tmp_path), target, cluster, ["gangs"])

    return lab


def first_scenario(requirement):
    return next(each for each in catalogue() if each.requirement.id == requirement)


def as_scenario(function):
    return Scenario(requirements()["GANG-01"], function)


def test_a_slow_scheduler_passes_with_the_usual_timing(lab_of):
    with lab_of(SLOW) as lab:
        tried = lab.run(first_scenario("GANG-02"))
    assert (tried.verdict, tried.findings) == ("passed", [])


def test_a_slow_scheduler_with_a_bug_is_still_caught(lab_of):
    bug = next(each for each in all_mutants() if each.requirement == "GANG-02")
    with lab_of(SLOW + bug.edits) as lab:
        assert lab.run(first_scenario("GANG-02")).verdict == "failed"


def test_a_miss_while_the_api_server_is_suspended_does_not_fail(lab_of, cluster):
    pid = cluster.servers[1].pid

    def suspends(world):
        pod = world.submit(world.pod("has-no-node"))
        os.kill(pid, signal.SIGSTOP)
        threading.Timer(2.5, os.kill, (pid, signal.SIGCONT)).start()
        world.eventually(is_bound(pod))

    with lab_of(deadline=1, startup=60) as lab:
        tried = lab.run(as_scenario(suspends))
    assert tried.verdict == "inconclusive"
    assert "stalled" in tried.message


def test_a_crash_belongs_to_its_scenario_and_the_next_starts_afresh(lab_of):
    def crashes(world, gangs):
        os.kill(world.implementation.children()[0].pid, signal.SIGSEGV)
        world.add_nodes(gpus=[2])
        world.eventually(gangs.submit(size=2).is_admitted)

    with lab_of(stall=60) as lab:
        crashed, after = lab.run(as_scenario(crashes)), lab.run(first_scenario("GANG-01"))
    assert (crashed.verdict, crashed.findings[0].kind, after.verdict) == ("failed", "crash", "passed")


def test_only_an_inconclusive_scenario_is_repeated(lab_of):
    def misses(how):
        return as_scenario(lambda world: getattr(world, how)(is_bound(world.submit(world.pod("has-no-node")))))

    with lab_of(deadline=0.2, startup=60, stall=60) as lab:
        assert [each.verdict for each in lab.decide(misses("eventually"))] == ["failed"]
        assert [each.verdict for each in lab.decide(misses("control"))] == ["inconclusive"] * 2


def test_a_scenario_leaves_nothing_behind_not_even_with_finalizers(lab_of, cluster):
    def litters(world, gangs):
        (node,) = world.add_nodes(gpus=[1])
        world.priority_class(5)
        world.stage.patch(node, {"metadata": {"finalizers": ["example.test/hold"]}})
        held = world.pod("held", patch={"metadata": {"finalizers": ["example.test/hold"]}})
        world.eventually(is_bound(world.submit(held)))

    with lab_of() as lab:
        assert lab.run(as_scenario(litters)).verdict == "passed"
        objects = [
            obj["metadata"] for kind in (POD, NODE, NAMESPACE, PRIORITY_CLASS) for obj in cluster.api.items(kind)
        ]
    assert [each for each in objects if each.get("namespace", each["name"]).startswith(f"{lab.id}-")] == []


def test_a_refused_binding_stays_refused_until_it_is_lifted(lab_of):
    def refuses(world, gangs):
        world.add_nodes(gpus=[1])
        with world.refusing(world.pod("a"), "bind"):
            pod = world.submit(world.pod("a"))
            with world.never(is_bound(pod)):
                world.eventually(is_bound(world.submit(world.pod("b"))))
        world.eventually(is_bound(pod))

    with lab_of() as lab:
        assert lab.run(as_scenario(refuses)).verdict == "passed"
