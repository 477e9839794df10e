"""Every requirement's own check fails a broken implementation, which passes a neighbouring requirement."""

import importlib
import inspect
import pkgutil

import pytest

import mutants
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from gpuconform_reference import fields
from gpuconform_reference.scheduler import objects
from mutants import Replacement, all_mutants, replaces
from mutants.altered import altered_target

each_mutant = pytest.mark.parametrize("mutant", all_mutants(), ids=lambda each: f"{each.requirement}-{each.name}")


def scenarios_of(requirement):
    return [each for each in catalogue() if each.requirement.id == requirement]


def test_every_requirement_has_a_scenario():
    assert [id_ for id_ in requirements() if not scenarios_of(id_)] == []


def test_every_requirement_has_a_mutant():
    assert sorted(requirements().keys() - {each.requirement for each in all_mutants()}) == []


def test_every_mutant_names_a_neighbour_and_a_scenario_that_exist():
    for mutant in all_mutants():
        assert mutant.neighbour in requirements().keys() - {mutant.requirement}, mutant.name
        assert mutant.scenario in ("", *(each.name for each in scenarios_of(mutant.requirement))), mutant.name


def all_replacements():
    names = [each.name for each in pkgutil.iter_modules(mutants.__path__) if not each.name.startswith("test_")]
    values = [value for name in names for value in vars(importlib.import_module(f"mutants.{name}")).values()]
    return list(dict.fromkeys(value for value in values if isinstance(value, Replacement)))


def parameters_of(function):
    return [(each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("replacement", all_replacements(), ids=lambda each: each.name)
def test_replacement_fits_what_it_replaces(replacement, monkeypatch):
    assert replacement.original.__module__.startswith("gpuconform_reference.")
    assert parameters_of(replacement.function)[1:] == parameters_of(replacement.original)
    assert pkgutil.resolve_name(replacement.name) is replacement
    replacement.install(monkeypatch.setattr)


def test_every_mutant_has_a_name_of_its_own():
    """A second function of one name would hide the first from the launcher."""
    assert {each for mutant in all_mutants() for each in mutant.replacements} <= set(all_replacements())


def test_replacements_wrap_each_other_and_reach_names_that_were_imported(monkeypatch):
    for letter in "ab":
        appends = replaces(fields.annotations)(lambda original, obj, letter=letter: [*original(obj), letter])
        appends.install(monkeypatch.setattr)
    assert objects.annotations({"metadata": {}}) == ["a", "b"]


@pytest.mark.mutant
@each_mutant
def test_mutant_is_caught(mutant, cluster, tmp_path):
    own, neighbours = scenarios_of(mutant.requirement), scenarios_of(mutant.neighbour)
    own = [each for each in own if mutant.scenario in ("", each.name)]
    roles = {role for each in own + neighbours for role in each.roles}
    roles |= {"scheduler"} if "device-plugin" in roles else set()
    target = altered_target(mutant.target, mutant.replacements, roles=roles, deadline=mutant.deadline, startup=20)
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
