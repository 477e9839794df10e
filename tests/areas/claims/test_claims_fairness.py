"""Controllers that differ from the reference and are still right, against a real API server.

Each runs a few telling scenarios here, and all of them with `nox -s mutants -- --all`.
"""

import dataclasses

import pytest

from attempts import attempt
from gpuconform.areas.claims.area import AREA
from gpuconform.config.dialects import load_dialect
from gpuconform.config.options import Options
from gpuconform.config.tables import Tables
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from mutants import legal
from mutants.altered import altered_target

SCENARIOS = [each for each in catalogue() if each.requirement.area == "claims"]


def controller(edits=(), **timing):
    return altered_target("reference", list(edits), roles={"controller"}, **timing)


def later_names():
    target = controller([legal.speaks_the_later_names])
    section = AREA.table(dialect="cozystack-next")
    tables = Tables({"claims": section}, {"claims": load_dialect(AREA, section, target.path)})
    return dataclasses.replace(target, tables=tables, areas=(AREA,))


def lagging(sees_late):
    return controller([sees_late, legal.acts_on_its_copy_of_the_late_kind])


def problems(cluster, out, target, scenarios):
    assert scenarios
    with ScenarioRunner(Options(out=out), target, cluster, {"claims"}) as runner:
        tries = [(each, attempt(runner, each)) for each in scenarios]
    return [
        f"{scenario.requirement.id} {scenario.name}: {found.verdict}: {found.message} {found.findings}"
        for scenario, found in tries
        if found.verdict != "passed" or found.findings
    ]


def first_of(*ids):
    return [next(each for each in SCENARIOS if each.requirement.id == id_) for id_ in ids]


def few_or_all(name, target, *ids, level=""):
    whole = [each for each in SCENARIOS if level in ("", each.requirement.level)]
    return [
        pytest.param(target, first_of(*ids), id=name),
        pytest.param(target, whole, id=f"{name}-whole", marks=[pytest.mark.mutant, pytest.mark.thorough]),
    ]


@pytest.mark.parametrize(
    ("target", "scenarios"),
    [
        *few_or_all("later-names", later_names, "GATE-05", "DEL-01"),
        *few_or_all("other-policy", lambda: controller(legal.OTHER_POLICY), "SET-04", "CAP-02", level="MUST"),
        pytest.param(lambda: lagging(legal.sees_vms_late), first_of("SET-04"), id="lagging-vms"),
        pytest.param(lambda: lagging(legal.sees_pods_late), first_of("CAP-04"), id="lagging-pods"),
    ],
)
def test_right_controller_is_accused_of_nothing(cluster, tmp_path, target, scenarios):
    assert problems(cluster, tmp_path, target(), scenarios) == []


def test_a_grace_past_max_wait_is_backdated_or_not_run(cluster, tmp_path):
    target = controller([legal.has_a_long_lost_grace], lost_capacity_grace=300, max_wait=60)
    with ScenarioRunner(Options(out=tmp_path), target, cluster, {"claims"}) as runner:
        backdated, waited_out = (attempt(runner, each) for each in first_of("NODE-02", "NODE-03"))
    assert (backdated.verdict, waited_out.verdict) == ("passed", "not-run")
    assert "300 s. To run it, remove [timing] max-wait" in waited_out.message


@pytest.mark.mutant
def test_controller_with_no_turn_within_a_grace_does_not_pass(cluster, tmp_path):
    """It is right, and slow: a turn takes it longer than any of the periods that the target declares."""
    target = controller([legal.writes_late], lost_capacity_grace=1, attachment_grace=1, node_rejection=2)
    no_turn = "The implementation had no turn before the {} ran out"
    expected = {
        "passing_trouble_moves_nothing[outage]": no_turn.format("lost-capacity grace"),
        "passing_trouble_moves_nothing[shortfall]": no_turn.format("lost-capacity grace"),
        "stay_pin_holds_through_passing_trouble[outage]": no_turn.format("lost-capacity grace"),
        "attachment_without_a_vmi_is_cleared_after_the_grace": no_turn.format("attachment grace"),
        "node_that_refuses_the_pod_is_avoided_for_a_while": no_turn.format("rejection"),
        "change_to_the_node_ends_its_rejection[taints]": "the rejection has run out",
        "set_starts_away_from_a_troubled_node[not-ready]": "the lost-capacity grace has run out",
    }
    with ScenarioRunner(Options(out=tmp_path), target, cluster, {"claims"}) as runner:
        tries = {each.name: attempt(runner, each) for each in SCENARIOS if each.name in expected}
    assert {name: each.verdict for name, each in tries.items()} == dict.fromkeys(expected, "inconclusive")
    assert [each.message for name, each in tries.items() if expected[name] not in each.message] == []
