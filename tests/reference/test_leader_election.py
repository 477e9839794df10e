"""A leader that cannot renew its Lease stops writing, against a real API server.

This is no requirement, because most schedulers exit at that point, which the kit cannot tell from a crash.
"""

import pytest

from attempts import attempt
from gpuconform import is_bound
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario
from gpuconform_fixtures.faults.rules import Rule, writes
from mutants.altered import altered_target
from mutants.others import checks_the_lease_only_before_the_first_try

LEASE_SECONDS = 2
"""As in the target `reference-pfnet`."""


def lease_runs_out_while_a_binding_is_retried(world, gangs):
    gangs.add_room([1])
    world.settle()
    renewals = Rule(writes("leases"), status=422, times=None)
    with world.proxy.applying(Rule(writes("pods", name="p", subresource="binding"), times=None)) as unanswered:
        pod = world.submit(world.pod("p", {world.gpu_resource: 1}))
        world.stage.wait_for(lambda: len(unanswered.hits) > 1, "a second try of the Binding")
        with world.proxy.applying(renewals):
            world.stage.wait_for(lambda: renewals.hits, "a renewal")
            world.sleep(LEASE_SECONDS)
            with world.never(is_bound(pod), settle=False):
                unanswered.times = 0
                world.sleep(1)
    world.control(is_bound(pod))


@pytest.mark.parametrize(
    ("replacements", "verdict"), [([], "passed"), ([checks_the_lease_only_before_the_first_try], "failed")]
)
def test_a_binding_is_not_retried_after_the_lease_has_run_out(cluster, tmp_path, replacements, verdict):
    target = altered_target("reference-pfnet", replacements, roles={"scheduler"}, startup=60)
    with ScenarioRunner(Options(out=tmp_path), target, cluster, ["gangs"]) as runner:
        tried = attempt(
            runner, Scenario(requirements()["GANG-01"], lease_runs_out_while_a_binding_is_retried, proxy=True)
        )
    assert tried.verdict == verdict, tried.message
    assert {finding.kind for finding in tried.findings} <= {"violation"}
