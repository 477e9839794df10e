"""The bugs that the fixed scenarios miss are caught by a sweep, or by generated steps."""

import json
import re
from typing import NamedTuple

import pytest

from gpuconform.config.options import Options
from gpuconform.engine.plans import Plan, do
from gpuconform.engine.registry import planners
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.search.jobs import Job, run_job
from mutants import Replacement
from mutants import hidden as bugs
from mutants.altered import altered_target, altered_target_file
from mutants.test_mutants import scenarios_of, told


class Hidden(NamedTuple):
    bug: Replacement
    requirement: str
    """Its fixed scenarios pass the bug, which is then found to break it."""
    point: str = ""
    """The fault point at which `sweep` finds it."""
    steps: list = []
    """Or else a short scenario that shows it, of the kind that `explore` saves."""
    also: list[Replacement] = []

    @property
    def replacements(self):
        return [*self.also, self.bug]


HIDDEN = [
    Hidden(bugs.takes_a_conflict_for_a_bind_that_landed, "TXN-15", point="gang.conflict.bind-pods.1"),
    Hidden(bugs.takes_a_server_error_for_a_finished_eviction, "TXN-03", point="preemption.refuse.delete-pods.1"),
    Hidden(
        bugs.frees_the_room_of_a_bind_whose_reply_was_lost,
        "GANG-07",
        point="gang.lose.bind-pods.1",
        also=[bugs.never_reads_a_pod_back],
    ),
    Hidden(
        bugs.rebuilds_only_the_cards_after_a_restart,
        "GANG-07",
        steps=[do.node("n1", 3), do.gang("g2", 2), do.fault("kill"), do.top_up()],
    ),
    Hidden(
        bugs.never_lowers_a_nodes_allocatable,
        "GANG-07",
        steps=[do.node("n2", 7), do.resize("n2", 1), do.check(), do.gang("g4", 2)],
    ),
    Hidden(
        bugs.keeps_the_gpus_of_a_pod_that_succeeded,
        "GANG-03",
        steps=[do.node("n2", 3), do.pods("p1", 3, gpus=3), do.end("p1", "succeed")],
    ),
    Hidden(
        bugs.misses_a_cordon_of_a_node_that_it_knows,
        "GANG-02",
        steps=[do.node("n1", 7), do.gang("g2", 2), do.gang("g3", 2, gpus=3), do.cordon("n1"), do.end("g2", "fail")],
    ),
    Hidden(bugs.rounds_a_request_up_to_a_power_of_two, "GANG-03", steps=[do.node("n1", 3), do.pods("p1", 1, gpus=3)]),
    Hidden(
        bugs.rounds_a_cards_size_up_to_an_even_number,
        "SHARE-04",
        steps=[do.node("n2", 13, 13), do.pods("p1", 4, count=3), do.pods("p2", 1, count=2)],
    ),
    Hidden(
        bugs.gives_up_a_custom_resources_watch_once_it_has_expired,
        "ORD-01",
        steps=[do.node("n2", 9), do.claim("c1"), do.fault("break"), do.claim("c5", 3)],
    ),
    Hidden(
        bugs.takes_the_members_of_a_set_for_equal_in_size,
        "SET-02",
        steps=[
            do.node("n1", 3),
            do.claim("c1", 2),
            do.claim("c2"),
            do.vm("vm3", "c1", "c2"),
            do.check(),
            do.node("n3", 3),
            do.remove("n1"),
        ],
    ),
    Hidden(
        bugs.notes_only_that_a_first_container_was_served, "HAND-17", steps=[do.node("n1", 1), do.pod("p1", 5, 5, 1)]
    ),
    Hidden(
        bugs.grants_a_fraction_of_the_cards_true_size,
        "HAND-05",
        steps=[do.node("n1", 1, mib=81559), do.pod("p1", 1, 1)],
    ),
]


def each(mutants):
    return pytest.mark.parametrize("hidden", mutants, ids=lambda hidden: hidden.bug.function.__name__)


def planner_of(hidden):
    return next(planner for planner in planners().values() if hidden.requirement.partition("-")[0] in planner.families)


def failed_in(folder):
    results = json.loads((folder / "gpuconform-report/report.json").read_text())["results"]
    return [result["requirement"] for result in results if result["verdict"] == "failed"]


@pytest.mark.mutant
@each(HIDDEN)
def test_hidden_bug_passes_the_fixed_scenarios_and_is_caught(hidden, cluster, cli, tmp_path):
    planner, timing = planner_of(hidden), {"deadline": 3, "startup": 20}
    roles = {planner.fixture.role, *["scheduler"] * (planner.fixture.role == "device-plugin")}
    target = altered_target("reference", hidden.replacements, roles=roles, **timing)
    with ScenarioRunner(Options(out=tmp_path / "fixed"), target, cluster, [planner.fixture.fixture_name]) as runner:
        tries = {each.name: runner.run(each)[-1] for each in scenarios_of(hidden.requirement)}
        assert {tried.verdict for tried in tries.values()} - {"unsupported"} == {"passed"}, told(tries, tmp_path)
        if hidden.steps:
            plan = Plan(planner, tuple(hidden.steps))
            tries = run_job(runner, Job(plan, hidden.requirement, "steps", plan.needs_proxy))
            assert tries[-1].verdict == "failed", told({"steps": tries[-1]}, tmp_path)
            assert "crash" not in {finding.kind for finding in tries[-1].findings}
            return
    done = cli(
        "sweep",
        altered_target_file("reference", hidden.replacements, tmp_path, **timing),
        "--points",
        hidden.point,
        "-n=1",
    )
    assert hidden.requirement in failed_in(tmp_path), done.stdout


@pytest.mark.search
@each([hidden for hidden in HIDDEN if hidden.steps])
def test_explore_finds_it_and_saves_a_short_scenario_that_fails_again(hidden, cli, tmp_path):
    target, only = altered_target_file("reference", hidden.replacements, tmp_path), hidden.requirement.partition("-")[0]
    done = cli("explore", target, f"--only={only}-*", "--seconds=120", "-x")
    assert done.returncode == 1, done.stdout
    scenarios = sorted((tmp_path / "gpuconform-report/scenarios").iterdir())
    unshrunk = re.findall(r"(test_\w+\.py),with\d+steps\.Itwasnotshrunk", "".join(done.stdout.split()))
    assert len(scenarios) > len(unshrunk)
    for saved in scenarios:
        broken = "-".join(saved.name.split("_")[1:3]).upper()
        assert saved.name in unshrunk or saved.read_text().count("        do.") <= 10
        cli("run", target, "--scenarios", saved, "--only", broken)
        assert broken in failed_in(tmp_path)
