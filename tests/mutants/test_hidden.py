"""The bugs that the fixed scenarios miss are caught by a sweep, or by generated steps."""

import json
import re

import pytest

from gpuconform.config.options import Options
from gpuconform.engine.plans import Plan, do
from gpuconform.engine.registry import planners
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.search.jobs import Job, run_job
from mutants.altered import altered_target, altered_target_file
from mutants.hidden import HIDDEN
from mutants.test_mutants import scenarios_of, told


def each(mutants):
    return pytest.mark.parametrize("hidden", mutants, ids=lambda hidden: hidden.name)


def planner_of(hidden):
    return next(planner for planner in planners().values() if hidden.requirement.partition("-")[0] in planner.families)


def failed_in(folder):
    results = json.loads((folder / "gpuconform-report/report.json").read_text())["results"]
    return [result["requirement"] for result in results if result["verdict"] == "failed"]


@pytest.mark.mutant
@each(HIDDEN)
def test_hidden_bug_passes_the_fixed_scenarios_and_is_caught(hidden, cluster, cli, tmp_path):
    planner, timing = planner_of(hidden), {"deadline": 3, "startup": 20}
    target = altered_target("reference", hidden.edits, roles={planner.fixture.role}, **timing)
    with ScenarioRunner(Options(out=tmp_path / "fixed"), target, cluster, [planner.fixture.fixture_name]) as runner:
        tries = [runner.run(scenario)[-1] for scenario in scenarios_of(hidden.requirement)]
        assert {tried.verdict for tried in tries} - {"unsupported"} == {"passed"}, told(tries, tmp_path)
        if hidden.steps:
            plan = Plan(planner, tuple(eval(f"do.{step}", {"do": do}) for step in hidden.steps.split("; ")))
            tries = run_job(runner, Job(plan, hidden.requirement, "steps", plan.needs_proxy))
            assert tries[-1].verdict == "failed", told(tries, tmp_path)
            assert "crash" not in {finding.kind for finding in tries[-1].findings}
            return
    done = cli(
        "sweep", altered_target_file("reference", hidden.edits, tmp_path, **timing), "--points", hidden.point, "-n=1"
    )
    assert hidden.requirement in failed_in(tmp_path), done.stdout


@pytest.mark.search
@each([hidden for hidden in HIDDEN if hidden.steps])
def test_explore_finds_it_and_saves_a_short_scenario_that_fails_again(hidden, cli, tmp_path):
    target, only = altered_target_file("reference", hidden.edits, tmp_path), hidden.requirement.partition("-")[0]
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
