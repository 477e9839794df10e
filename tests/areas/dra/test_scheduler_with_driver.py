"""A pod goes from the scheduler to a card of the driver, and the kubelet stand-in holds it as a real one does."""

from attempts import attempt
from gpuconform import is_gone
from gpuconform.areas.common.pods import is_in_phase
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario
from gpuconform.engine.targets import load_target


def test_a_pod_runs_only_once_prepared_and_goes_only_once_unprepared(dra_cluster, tmp_path):
    def scenario(world, dra, driver):
        driver.add_node()
        request = driver.run_pods()
        with driver.node.driver_killed():
            user = dra.submit(request)
            world.given(user.is_backed)
            with world.never(is_in_phase(user.pod, "Running")):
                world.settle()
        world.eventually(is_in_phase(user.pod, "Running"))
        with driver.node.driver_killed():
            world.stage.delete(user.pod)
            with world.never(is_gone(user.pod)):
                world.settle()
        world.eventually(is_gone(user.pod))
        verbs.extend(each["verb"] for each in world.state.notes("dra-answer") if each["code"] == "OK")

    verbs = []
    with ScenarioRunner(Options(out=tmp_path), load_target("reference-dra"), dra_cluster, ["dra"]) as runner:
        tried = attempt(runner, Scenario(requirements()["DRA-05"], scenario))
    assert (tried.verdict, tried.findings) == ("passed", []), tried.message
    assert verbs[-2:] == ["prepare", "unprepare"]


def test_a_pod_whose_claim_is_not_reserved_for_it_stays_pending(dra_cluster, tmp_path):
    def scenario(world, dra):
        pool, claim = dra.add_node(1), dra.claim()
        pod = world.plant(world.pod("stray", patch=dra.using(claim)), pool.node)
        with world.never(is_in_phase(pod, "Running")):
            world.settle()
        dra.submit(claim)  # once it is allocated, the claim controller reserves it for the bound pod too
        world.eventually(is_in_phase(pod, "Running"))

    with ScenarioRunner(Options(out=tmp_path), load_target("reference-dra"), dra_cluster, ["dra"]) as runner:
        tried = attempt(runner, Scenario(requirements()["DRA-05"], scenario))
    assert (tried.verdict, tried.findings) == ("passed", []), tried.message
