"""A plugin that meets changes and faults in another legal way than the reference is not accused."""

import pytest

from attempts import attempt
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from mutants import HAMI, PFNET
from mutants import legal_plugins as legal
from mutants.altered import altered_target

RENUMBERS = [legal.exits_when_its_cards_change, legal.grants_by_nvmls_index]


def case(replacements, requirement, scenario, *, target=PFNET, in_ci=False):
    name = f"{requirement}-{scenario}-{replacements[0].function.__name__}"
    return pytest.param(
        target, replacements, requirement, scenario, id=name, marks=[] if in_ci else pytest.mark.thorough
    )


@pytest.mark.parametrize(
    ("target", "replacements", "requirement", "scenario"),
    [
        case(RENUMBERS, "HAND-29", "offered[first]"),
        case(RENUMBERS, "HAND-33", "returns[first]", in_ci=True),
        case(RENUMBERS[:1], "HAND-33", "replaced", target=HAMI),
        case(RENUMBERS[:1], "HAND-33", "while-running", target=HAMI),
        case([legal.grants_by_nvmls_index], "HAND-29", "offered[first]"),
        case([legal.tells_only_the_kubelet_of_a_failed_card], "HAND-33", "returns[first]"),
        case([legal.tells_only_the_kubelet_of_a_failed_card], "HAND-34", "[plugin]"),
        case([legal.grants_though_it_cannot_acknowledge], "HAND-30", "", target=HAMI, in_ci=True),
        case([legal.grants_though_it_cannot_acknowledge], "HAND-35", "one_pod"),
        case([legal.exits_when_its_registration_is_lost], "HAND-31", "socket-stays"),
        case([legal.exits_when_its_registration_is_lost], "HAND-32", "succession"),
        case([legal.backs_off_after_a_refusal], "HAND-31", "after-a-restart"),
        case(legal.LATE_FOR_A_RESTART, "HAND-32", "succession", in_ci=True),
        case(legal.OPTIONAL_CALLS, "HAND-39", "", in_ci=True),
    ],
)
def test_legal_plugin_passes(cluster, tmp_path, target, replacements, requirement, scenario):
    [chosen] = [each for each in catalogue() if each.requirement.id == requirement and scenario in each.name]
    altered = altered_target(target, replacements, roles=("device-plugin",))
    with ScenarioRunner(Options(out=tmp_path), altered, cluster, []) as runner:
        tried = attempt(runner, chosen)
    assert tried.verdict == "passed", tried.message
