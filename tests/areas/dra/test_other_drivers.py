"""Drivers that work in other ways than the reference are not accused."""

import json

import pytest

from attempts import attempt
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.targets import load_target
from gpuconform_clusters import mounts
from mutants import legal_drivers as legal
from mutants.altered import launcher

FOLDERS = ("--kubelet-dir={kubelet-dir}", "--cdi-dir={cdi-dir}")


def target_with(folder, replacements=(), table="", options=FOLDERS):
    command = json.dumps(["{python}", *launcher(replacements), "dra-driver", *options])
    process = f'[[process]]\nrole = "dra-driver"\ncommand = {command}'
    (folder / "t.toml").write_text(f'name = "t"\n[dra]\nfeatures = ["cdi"]\n{table}\n{process}\n')
    return load_target(str(folder / "t.toml"))


@pytest.fixture
def judge(cluster, tmp_path):
    def run(requirement, *replacements, **more):
        with ScenarioRunner(Options(out=tmp_path), target_with(tmp_path, replacements, **more), cluster, []) as runner:
            return attempt(runner, next(each for each in catalogue() if each.requirement.id == requirement))

    return run


def test_driver_with_a_late_cache_that_fails_whole_calls_of_the_older_version(judge):
    habits = legal.fails_the_whole_call, legal.sees_a_claim_only_at_the_second_call, legal.has_only_the_older_version
    assert judge("PREP-06", *habits).verdict == "passed"


def test_driver_that_has_the_folders_compiled_in(judge):
    if reason := mounts.why_forbidden():
        pytest.skip(reason)
    assert judge("PREP-04", options=()).verdict == "passed"


def test_driver_that_names_cards_in_its_own_way_passes_once_its_target_says_how(judge):
    habits, named = (legal.publishes_no_attributes, legal.has_a_variable_of_its_own), 'driver.device-name = "{uuid}"'
    unread = judge("PREP-04", *habits, table=named)
    assert (unread.verdict, "set `cdi-device-file` or `cdi-variable`" in unread.message) == ("inconclusive", True)
    assert judge("PREP-04", *habits, table=f'{named}\ndriver.cdi-variable = "ACME_CARD"').verdict == "passed"


def test_each_side_is_unsupported_without_its_program(tmp_path):
    rules, alone = requirements(), target_with(tmp_path)
    assert alone.why_unsupported(rules["DRA-01"]) == "The target has no scheduler."
    assert alone.why_unsupported(rules["PREP-01"]) is None
    (tmp_path / "none.toml").write_text('name = "t"\n[dra]\n')
    installed = load_target(str(tmp_path / "none.toml"))
    assert installed.why_unsupported(rules["PREP-01"]) == "The target has no DRA driver."
