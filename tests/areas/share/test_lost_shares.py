"""When a share or a decision that a scenario counts on is lost, the rule about that is blamed, and no other."""

import pytest

from attempts import attempt
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from mutants import HAMI, KAI
from mutants.altered import altered_target
from mutants.parts_of_cards import (
    deletes_a_running_share,
    drops_the_entries_of_plain_containers,
    ends_a_reservation_once_its_pod_runs,
)


@pytest.mark.parametrize(
    ("replacement", "blamed", "why"),
    [
        (ends_a_reservation_once_its_pod_runs, True, "lost its reservation"),
        (deletes_a_running_share, False, "The implementation deleted pod p1"),
    ],
)
def test_the_scenario_is_inconclusive(cluster, tmp_path, replacement, blamed, why):
    scenario = next(each for each in catalogue() if each.requirement.id == "SHARE-35")
    target = altered_target(KAI, [replacement], deadline=5, startup=20)
    with ScenarioRunner(Options(out=tmp_path), target, cluster, scenario.fixtures) as runner:
        tried = attempt(runner, scenario)
    found = {each.requirement for each in tried.findings}
    assert (tried.verdict, "SHARE-39" in found, "SHARE-35" in found) == ("inconclusive", blamed, False), tried.message
    assert why in tried.message


def test_a_plugin_is_not_blamed_for_its_schedulers_decision(cluster, tmp_path):
    scenario = next(each for each in catalogue() if each.requirement.id == "HAND-17" and "between" in each.name)
    target = altered_target(HAMI, [drops_the_entries_of_plain_containers], startup=20)
    with ScenarioRunner(Options(out=tmp_path), target, cluster, scenario.fixtures) as runner:
        tried = attempt(runner, scenario)
    assert (tried.verdict, [each.requirement for each in tried.findings]) == ("passed", ["SHARE-03"]), tried.message
