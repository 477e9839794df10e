"""Plugins that work in other ways than the reference get the verdict that a real node would bear out."""

import pytest

from attempts import attempt
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from mutants import HAMI, PFNET, grants
from mutants.altered import altered_target


@pytest.fixture
def judge(cluster, tmp_path):
    def run(replacements, requirement, name="", base=PFNET):
        target = altered_target(base, replacements, roles=("scheduler", "device-plugin"))
        with ScenarioRunner(Options(out=tmp_path), target, cluster, []) as runner:
            scenarios = (each for each in catalogue() if each.requirement.id == requirement and name in each.name)
            return attempt(runner, next(scenarios))

    return run


@pytest.mark.parametrize(
    ("plugin", "requirement"),
    [
        (grants.grants_by_cdi, "HAND-03"),
        (grants.grants_by_cdi, "HAND-05"),
        (grants.grants_by_device_file, "HAND-26"),
        (grants.polls_for_health, "HAND-22"),
    ],
    ids=lambda each: each if isinstance(each, str) else each.function.__name__,
)
def test_legal_plugin_passes(judge, plugin, requirement):
    tried = judge([plugin], requirement)
    assert tried.verdict == "passed", tried.message


def test_right_variable_does_not_excuse_every_card_by_cdi(judge):
    tried = judge([grants.adds_every_card_by_cdi], "HAND-04")
    assert tried.verdict == "failed"
    assert "was decided for card 1 and was granted cards 1, 0 (cards 0, 1 by CDI)" in tried.message


def test_cdi_device_that_only_its_vendor_can_read_is_no_failure(judge):
    tried = judge([grants.grants_by_a_cdi_file_of_its_own], "HAND-03")
    assert (tried.verdict, tried.findings) == ("inconclusive", [])
    assert "CDI devices of kind example.com/slice" in tried.message


def test_plugin_that_dies_of_a_lost_card_fails(judge):
    tried = judge([grants.exits_if_the_failed_card_does_not_answer], "HAND-22")
    assert tried.verdict == "failed", tried.message
    assert "device-plugin" in tried.message or "though only card 0 has failed" in tried.message


def test_count_in_capacity_alone_reaches_a_scheduler_that_reads_allocatable(judge):
    pair = [grants.patches_the_count_into_capacity_alone, grants.reads_the_count_from_allocatable]
    tried = judge(pair, "HAND-14")
    assert tried.verdict == "passed", tried.message


@pytest.mark.parametrize(
    ("requirement", "name", "verdict"), [("HAND-20", "after-grant", "passed"), ("HAND-21", "last_cont", "unsupported")]
)
def test_lock_that_goes_with_a_refused_pod_is_not_blamed(judge, requirement, name, verdict):
    tried = judge([grants.refuses_a_pod_with_two_gpu_containers], requirement, name, HAMI)
    assert (tried.verdict, tried.findings) == (verdict, []), tried.message
