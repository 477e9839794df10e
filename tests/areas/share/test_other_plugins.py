"""Plugins that work in other ways than the reference get the verdict that a real node would bear out."""

import pytest

from attempts import attempt
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from mutants import PFNET, grants
from mutants.altered import altered_target


@pytest.fixture
def judge(cluster, tmp_path):
    def run(replacements, requirement):
        target = altered_target(PFNET, replacements, roles=("scheduler", "device-plugin"))
        with ScenarioRunner(Options(out=tmp_path), target, cluster, []) as runner:
            return attempt(runner, next(each for each in catalogue() if each.requirement.id == requirement))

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
