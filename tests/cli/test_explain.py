"""`gpuconform explain`."""

import pytest

from gpuconform.engine.registry import requirements
from gpuconform.report.requirement_text import in_full


@pytest.mark.parametrize("typed", ["GANG-21", "gang-21", "GANG-21:crash"])
def test_it_gives_the_rule_its_reason_its_source_and_the_scenario(quick_cli, typed):
    done, requirement = quick_cli("explain", typed), requirements()["GANG-21"]
    wanted = [requirement.rule, requirement.reason, requirement.source, '"cascade-delete"', '@requirement("GANG-21"']
    assert (done.returncode, [each for each in wanted if each not in " ".join(done.stdout.split())]) == (0, [])


@pytest.mark.parametrize(("typed", "nearest"), [("GANG-2", "GANG-02"), ("GNAG-21", "GANG-21"), ("SHARE21", "SHARE-21")])
def test_an_unknown_id_gives_the_nearest(quick_cli, typed, nearest):
    done = quick_cli("explain", typed)
    assert (done.returncode, done.stderr.endswith(f"did you mean {nearest!r}?\n")) == (2, True), done.stderr


@pytest.mark.parametrize("typed", ["", "GANG", "21", "cascade-delete", "GANG-21,GANG-02"])
def test_what_is_no_id_is_sent_to_the_list(quick_cli, typed):
    done = quick_cli("explain", typed)
    assert (done.returncode, "`gpuconform list`" in done.stderr) == (2, True)


def test_each_requirement_says_more_than_its_summary_and_shows_its_scenario():
    for each in requirements().values():
        assert len({each.summary, each.rule, each.reason, each.source, ""}) == 5, each.id
        assert f'"{each.id}"' in in_full(each).partition("Scenario, in ")[2]


def test_the_helpers_that_a_scenario_calls_are_shown_with_it():
    assert "def gang_that_fits_only_the_total" in in_full(requirements()["SHARE-32"])
