"""Odd but legal schedulers and device plugins are not accused."""

import json

import pytest

from attempts import attempt
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.targets import load_target
from mutants import legal_shares
from mutants.altered import launcher
from mutants.handshakes import OLDEST_FIRST

TARGET = """
name = "odd"
scheduler-name = "gpuconform-reference"

[share]
dialect = "{dialect}"
features = ["api-faults"]

[[process]]
role = "{role}"
command = {command}
"""


@pytest.fixture
def run(cluster, tmp_path):
    """One attempt at each case of a requirement. The target is the one program that the requirement is about."""

    def attempts(requirement, replacements, dialect="volcano"):
        scenarios = [each for each in catalogue() if each.requirement.id == requirement]
        [role] = scenarios[0].roles
        options = ["--kubelet-dir={kubelet-dir}"] if role == "device-plugin" else []
        command = json.dumps(["{python}", *launcher(replacements), role, f"--shares={dialect}", *options])
        path = tmp_path / "target.toml"
        path.write_text(TARGET.format(dialect=dialect, role=role, command=command))
        with ScenarioRunner(Options(out=tmp_path), load_target(str(path)), cluster, scenarios[0].fixtures) as runner:
            return [attempt(runner, each) for each in scenarios]

    return attempts


def entries(path, type_):
    return [each for each in map(json.loads, path.read_text().splitlines()) if each["type"] == type_]


def outcomes(attempts):
    return [(each.verdict, each.message) for each in attempts]


def test_a_refused_pod_may_back_off_for_longer_than_any_deadline(run, tmp_path):
    attempts = run("SHARE-29", legal_shares.ENDLESS_BACK_OFF)
    assert outcomes(attempts) == [("passed", "")] * 2
    for each in attempts:
        assert [hit["times"] for hit in entries(tmp_path / each.history, "struck")] == [1]


def test_a_plugin_may_register_at_its_second_try(run, tmp_path):
    attempts = run("HAND-01", [legal_shares.offers_v1_before_v1beta1], "aliyun")
    assert outcomes(attempts) == [("passed", "")]
    assert entries(tmp_path / attempts[0].history, "registration-refused")


@pytest.mark.parametrize("dialect", ["volcano", "hami"])
def test_a_plugin_alone_is_not_given_equal_handshakes_that_its_lock_would_keep_apart(run, dialect):
    attempts = run("HAND-11", OLDEST_FIRST, dialect)
    assert [each.verdict for each in attempts] == ["unsupported"] * 2
    assert all("no scheduler" in each.message for each in attempts)


@pytest.mark.parametrize(
    ("replacements", "verdict"), [([], "passed"), (OLDEST_FIRST, "failed")], ids=["right", "wrong"]
)
def test_a_plugin_alone_is_judged_on_equal_handshakes_in_a_dialect_with_no_lock(run, replacements, verdict):
    assert [each.verdict for each in run("HAND-11", replacements, "aliyun")] == [verdict] * 2


def test_a_client_need_know_only_the_real_form_of_an_expired_watch(run):
    attempts = run("SHARE-33", [legal_shares.knows_an_expired_watch_only_by_its_error_event])
    assert outcomes(attempts) == [("passed", "")]
