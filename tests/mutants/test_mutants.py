"""Every requirement's own check fails a broken implementation, which passes a neighbouring requirement."""

import importlib.util

import pytest

from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from mutants import all_mutants
from mutants.altered import altered_target
from mutants.launch import PACKAGE, edited

each_mutant = pytest.mark.parametrize("mutant", all_mutants(), ids=lambda each: f"{each.requirement}-{each.name}")


def scenarios_of(requirement):
    return [each for each in catalogue() if each.requirement.id == requirement]


def test_every_requirement_has_a_scenario():
    assert [id_ for id_ in requirements() if not scenarios_of(id_)] == []


def test_every_requirement_has_a_mutant():
    assert sorted(requirements().keys() - {each.requirement for each in all_mutants()}) == []


@each_mutant
def test_edits_apply_to_the_reference(mutant):
    assert mutant.neighbour in requirements().keys() - {mutant.requirement}
    assert mutant.edits
    for edit in mutant.edits:
        module = f"{PACKAGE}.{edit.module}"
        source = importlib.util.find_spec(module).loader.get_source(module)
        changed = edited(source, module, mutant.edits)
        assert changed != source
        compile(changed, module, "exec")


@pytest.mark.mutant
@each_mutant
def test_mutant_is_caught(mutant, cluster, tmp_path):
    own, neighbours = scenarios_of(mutant.requirement), scenarios_of(mutant.neighbour)
    roles = {role for each in own + neighbours for role in each.roles}
    roles |= {"scheduler"} if "device-plugin" in roles else set()
    target = altered_target(mutant.target, mutant.edits, roles=roles, deadline=mutant.deadline, startup=20)
    fixtures = {name for each in own + neighbours for name in each.fixtures}
    with ScenarioRunner(Options(out=tmp_path), target, cluster, fixtures) as runner:
        tries = [runner.run(each)[-1] for each in neighbours]
        assert {each.verdict for each in tries} - {"unsupported"} == {"passed"}, told(tries, tmp_path)
        tries = []
        for scenario in own:
            tries.append(runner.run(scenario)[-1])
            if tries[-1].verdict == "failed":
                break
    kinds = {each.kind for each in tries[-1].findings if each.requirement == mutant.requirement}
    assert kinds - {"crash"}, told(tries, tmp_path)
    assert "crash" not in kinds, told(tries, tmp_path)


def told(tries, out):
    return "\n".join(f"{each.verdict}: {each.message} ({out / each.history})" for each in tries)
