"""The judge says of real schedulers what it said when they were run, and the targets and the manual agree with that."""

import re

import pytest

from gpuconform.engine.registry import installed_areas, requirements
from gpuconform.judge.judge import judge_file
from gpuconform.judge.results import waivers_of
from gpuconform.judge.verdicts import Finding
from gpuconform.report.reading import load_report
from peers import stored, tables

each_peer = pytest.mark.parametrize("name", stored.names())


def test_every_current_peer_has_a_run():
    volcanoes = {"volcano", "volcano-shares", "volcano-whole-cards", "volcano-vgpu"}
    assert set(stored.names()) >= volcanoes | {"kai", "hami", "yunikorn", "koordinator", "pfnet"}


def where(finding):
    """A report moves a check's finding to the write that explains it best. An invariant's stays."""
    return finding.requirement, finding.kind, finding.kind == "invariant" and finding.seq


@each_peer
def test_its_failures_are_found_again(name, tmp_path):
    stored.unpack(name, tmp_path)
    assert load_report(tmp_path).implementation.name == name
    assert [path.name for path in tmp_path.rglob("*.json*") if re.search("/(tmp|home|root)/", path.read_text())] == []
    then, now = {}, {}
    for history, (_, tried) in stored.tries_of(stored.report_of(name)).items():
        if tried["findings"]:
            outcome = judge_file(tmp_path / history, installed_areas())[1]
            then[history] = tried["verdict"], [where(Finding(**each)) for each in tried["findings"]]
            now[history] = outcome.verdict, list(map(where, outcome.findings))
    assert then or not {"failed", "expected-failure"} & {each["verdict"] for each in stored.report_of(name)["results"]}
    assert now == then


@each_peer
def test_its_target_has_a_cause_for_each_failure(name):
    """A stored scenario that fails by breaking another requirement has the cause of that one."""
    unexplained = [
        (history, finding["requirement"])
        for history, (scenario, tried) in stored.tries_of(stored.report_of(name)).items()
        for finding in tried["findings"]
        if not finding["message"].startswith("It broke ")
        if not waivers_of(Finding(**finding), tables.expected_failures(name), scenario["requirement"], scenario["name"])
    ]
    assert unexplained == []


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: page.name)
def test_the_tables_are_current(page):
    assert "<!-- totals -->" in page.read_text()
    assert page.read_text() == tables.filled(page), "run tests/peers/stored.py"


def test_two_schedulers_of_others_pass_each_requirement_for_real_jobs():
    passers = {id_: set() for id_ in requirements() if id_.startswith(("ROLE", "VOL", "TOPO", "QUOTA"))}
    for name in stored.names():
        for each in stored.report_of(name)["results"]:
            if each["verdict"] == "passed" and each["requirement"] in passers:
                passers[each["requirement"]].add(name.partition("-")[0])
    assert len(passers) == 34
    assert [id_ for id_, names in passers.items() if len(names) < 2] == []
