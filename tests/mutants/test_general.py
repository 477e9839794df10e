"""The whole suite of a scheduler, on ones that are wrong in a general way and on ones that are odd but legal."""

import json
import re

import pytest

from gpuconform.engine.registry import requirements
from gpuconform.engine.targets import load_target
from mutants.altered import LAUNCH
from mutants.general import LEGAL, WRONG

pytestmark = [pytest.mark.mutant, pytest.mark.thorough, pytest.mark.timeout(3600)]

TARGET = """
name = "odd"
scheduler-name = "gpuconform-reference"

[gang]
dialect = "volcano"
features = {gang}

[share]
dialect = "volcano"
features = {share}
override.resources.unit-mib = 1024

[[process]]
role = "scheduler"
command = ["{{python}}", "{launch}", "{names}", "scheduler", "--rollback-grace=1"]

[timing]
rollback-grace = "1s"
{timing}
"""
EVICTING = {"preemption", "atomic-preemption", "preemption-policy", "victim-gang-integrity", "nomination"}
EVICTING |= {"reclaim", "atomic-reclaim"}
REFUSING = {"TXN-15", "TXN-16", "TXN-18", "TXN-19", "SHARE-29", "SHARE-46"}


def ids(text):
    """`GANG 1 4` is GANG-01 and GANG-04."""
    families = re.findall(r"([A-Z]+) ([\d ]+)", text)
    return {f"{family}-{number:0>2}" for family, numbers in families for number in numbers.split()}


STILL_PASSES = {
    "hangs": {
        "Every pod has room when it comes": ids("GANG 1 4 10 20 32 34 50 TXN 15 16")
        | ids("SHARE 1 2 3 6 15 16 21 23 27 28 33 45 50 60"),
        "What waits lacks a member or its group, and not room": ids("GANG 11 12 18 22 33 35 36 TXN 5"),
        "What waits has been promised room that is being freed": ids("GANG 43 SHARE 10 30 52")
        | ids("TXN 8 9 11 12 14 18 20 23 24 27 29"),
    },
    "never-evicts": {
        "Its scenarios need no eviction": {id_ for id_, each in requirements().items() if each.feature not in EVICTING}
        - {"SHARE-11"},
    },
    "late-for-gpu-pods": {
        "Its pods are there at the start, which is allowed longer than they are late": {"SHARE-42", "TXN-25"}
    },
    "gives-up": {
        "No write of its own fails": requirements().keys() - REFUSING - {"SHARE-28"},
        "Its decision travels in the Binding, so it never sends the write that is refused": {"SHARE-28"},
    },
}
"""For each wrong scheduler, what it may pass, under the reason why."""


@pytest.fixture
def verdicts_of(cli, tmp_path):
    def run(replacements, timing=""):
        tables = load_target("reference").tables.sections
        features = {area: json.dumps(tables[area].features) for area in ("gang", "share")}
        names = ",".join(each.name for each in replacements)
        (tmp_path / "t.toml").write_text(TARGET.format(**features, launch=LAUNCH, names=names, timing=timing))
        cli("run", "t.toml", "--only=GANG-*,TXN-*,SHARE-*", "-n=4")
        results = json.loads((tmp_path / "gpuconform-report/report.json").read_text())["results"]
        return {each["requirement"]: each["verdict"] for each in results if each["verdict"] != "unsupported"}

    return run


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_scheduler_passes_only_what_its_bug_is_never_met_in(verdicts_of, name):
    verdicts = verdicts_of(WRONG[name], "deadline = 3\nstartup = 20")
    passed = {id_ for id_, verdict in verdicts.items() if verdict == "passed"}
    assert "failed" in verdicts.values()
    assert sorted(passed.difference(*STILL_PASSES[name].values())) == []


@pytest.mark.parametrize("name", LEGAL)
def test_an_odd_scheduler_passes_everything(verdicts_of, name):
    verdicts = verdicts_of(LEGAL[name])
    assert len(verdicts) > 70
    assert {id_: verdict for id_, verdict in verdicts.items() if verdict != "passed"} == {}
