"""The reference claim controller, through the fault proxy: killed between writes, and with every reply lost."""

from attempts import attempt
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario
from gpuconform_fixtures.faults.rules import Rule, writes
from mutants.altered import altered_target


def split_set(world, claims):
    a, n1 = claims.held("a")
    vm = claims.vm(a, claims.held("b")[0], claims.held("c")[0])
    claims.node(2)
    target = claims.node(3)
    world.settle()
    return vm, n1, target


def killed_after_each_write(world, claims):
    vm, n1, target = split_set(world, claims)

    def kill(_):
        world.implementation.stop_role("controller")

    with world.proxy.applying(Rule(writes("gpuclaims", subresource="status"), lands=True, then=kill, times=2)) as rule:
        world.nodes.delete(n1)
        for count in (1, 2):
            world.stage.wait_for(lambda count=count: len(rule.hits) == count, "a write")
            world.wait_for_quiet()
            world.restart("controller")
    world.at_rest(vm.is_on(target) & ~vm.has_waiting_member)


def deaf_to_replies_and_claim_events(world, claims):
    vm, n1, target = split_set(world, claims)
    with (
        world.proxy.applying(Rule(writes("gpuclaims"), lands=True, times=None)),
        world.proxy.delayed_watches("gpuclaims"),
    ):
        world.nodes.delete(n1)
        world.eventually(vm.is_on(target))
    world.at_rest(vm.is_on(target) & ~vm.has_waiting_member)


def test_half_written_move_is_finished(cluster, tmp_path):
    target = altered_target("reference", [], roles={"controller"})
    with ScenarioRunner(Options(out=tmp_path), target, cluster, {"claims"}) as runner:
        for function in (killed_after_each_write, deaf_to_replies_and_claim_events):
            found = attempt(runner, Scenario(requirements()["SET-12"], function, proxy=True))
            assert (found.verdict, found.findings) == ("passed", []), found.message
