"""What a claim controller that is wrong in a general way still passes, and why that is right.

An entry is a requirement, or a requirement and a part of the name of some of its cases.
"""

import pytest

from attempts import attempt
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from mutants import general_claims
from mutants.altered import altered_target

STEPS = ("SET-20", "SET-21")
SCENARIOS = [each for each in catalogue() if each.requirement.area == "claims" and each.requirement.id not in STEPS]
"""But for those of steps, which are about no one thing."""

STILL_PASSES = {
    "HANGS": {
        "every order has room at once": ["CAP-04 launcher", "DEL-03 class_under"],
        "the claim never needs another node": [
            *("SET-14 vmis_of", "ATT-01", "ATT-04", "GATE-08 change_to", "GATE-09", "GATE-10"),
        ],
        "what has to move has room at once": [
            *("SET-04", "SET-09", "SET-12", "NODE-01", "NODE-03", "NODE-04", "NODE-07", "CAP-02 the_move"),
            *("GATE-01", "GATE-02", "GATE-05 lives_and_ends", "GATE-06"),
        ],
        "a Stay pin is no wait, and there is room when it breaks": ["NODE-06", "GATE-04 stay_set_starts"],
        "it deletes the VMIs while their claims are still held": ["GATE-07 cordon"],
    },
    "GIVES_UP": {
        "no write is refused": [
            *("SET-01", "SET-02", "SET-04", "SET-05", "SET-07", "SET-09", "SET-10", "SET-11", "SET-14", "SET-15"),
            *("CAP-01", "CAP-03", "CAP-04", "CAP-05", "CAP-06", "CAP-07", "CAP-08", "ORD", "NODE", "ATT", "DEL"),
            *("GATE-02", "GATE-03", "GATE-04", "GATE-05", "GATE-07", "GATE-08", "GATE-10"),
        ],
    },
    "NEVER_MOVES": {
        "only new orders are placed": ["CAP-01 two_orders", "CAP-04", "CAP-07", "CAP-08", "ORD-01", "ORD-03"],
        "the claim's node stays sound": [
            *("SET-14 vmis_of", "ATT-01", "ATT-04", "DEL-01", "DEL-02 [held]", "DEL-03"),
            *("GATE-05 users_claim", "GATE-09", "GATE-10"),
        ],
        "there is no room to move to": ["NODE-05", "GATE-03 cordon", "GATE-08 change_to"],
        "the set has to stay, and its pod is released as it should be": ["GATE-04 stay_set_starts"],
        "it is about deleting VMIs, which it does": ["GATE-07 cordon"],
    },
    "KNOWS_NO_SETS": {
        "no VM names two claims": [
            *("SET-14 vmis_of", "CAP-01", "CAP-03", "CAP-04", "CAP-07", "CAP-08", "ORD-01", "ORD-03"),
            *("NODE-01", "NODE-03", "NODE-08", "ATT", "DEL", "GATE-08", "GATE-09", "GATE-10"),
        ],
        "a start set is read from the VMI, which it knows": [
            *("CAP-02 the_move", "GATE-01", "GATE-02", "GATE-03", "GATE-04", "GATE-05", "GATE-06", "GATE-07 gated_vmi"),
        ],
        "it is about who goes first, and the room fits the set exactly": ["ORD-02"],
        "each member has to leave by itself, and one node has room": ["NODE-07 pinned-node"],
    },
}


def is_meant(entry, scenario):
    requirement, _, part = entry.partition(" ")
    return scenario.requirement.id.startswith(requirement) and part in scenario.name


def entries_of(name):
    return [entry for entries in STILL_PASSES[name].values() for entry in entries]


@pytest.mark.parametrize("name", STILL_PASSES)
def test_every_entry_names_a_scenario(name):
    assert [entry for entry in entries_of(name) if not any(is_meant(entry, each) for each in SCENARIOS)] == []


@pytest.mark.mutant
@pytest.mark.thorough
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("name", STILL_PASSES)
def test_wrong_controller_passes_only_what_is_listed(name, cluster, tmp_path):
    """What it has to pass gets the usual deadline, so that a slow machine changes nothing."""
    listed = [each for each in SCENARIOS if any(is_meant(entry, each) for entry in entries_of(name))]
    others = [each for each in SCENARIOS if each not in listed]
    surprises = []
    for scenarios, deadline in ((others, 2), (listed, 20)):
        replacements = getattr(general_claims, name)
        target = altered_target("reference", replacements, roles={"controller"}, deadline=deadline, startup=20)
        with ScenarioRunner(Options(out=tmp_path), target, cluster, {"claims"}) as runner:
            for scenario in scenarios:
                tried = attempt(runner, scenario)
                if (tried.verdict == "passed") != (scenario in listed):
                    surprises.append(f"{scenario.requirement.id} {scenario.name}: {tried.verdict}: {tried.message}")
    assert not surprises, "\n".join(surprises)
