"""A condition's stored name is its own, and the histories of each release are judged as they were."""

import importlib.util
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpuconform.engine.registry import installed_areas
from gpuconform.judge import conditions
from gpuconform.judge.judge import judge_file
from gpuconform.judge.stored import NAMES_IN_VERSION_1, read_stored
from gpuconform_fixtures.history import Journal, read_history

SAMPLES = sorted((Path(__file__).parents[1] / "samples/v1/histories").iterdir())
OWN = "from gpuconform import condition, seen\n@condition('it is so'{})\ndef is_so(view):\n    return seen({}, '')\n"


def names_in(condition):
    parts = condition["arguments"]["of"] if condition["name"] in conditions.COMBINATIONS else None
    return {name for part in parts for name in names_in(part)} if parts else {condition["name"]}


def used_in(entries):
    return {name for entry in entries if entry["type"] == "open" for name in names_in(entry["condition"])}


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_released_history_is_judged_as_it_was(path):
    judge, outcome = judge_file(path, installed_areas())
    as_it_was = ("passed", "") if judge.requirement else ("inconclusive", "The scenario checked nothing.")
    assert (outcome.verdict, outcome.message, outcome.findings) == (*as_it_was, [])


def test_the_samples_use_every_released_name():
    assert used_in(entry for path in SAMPLES for entry in read_history(path)) == NAMES_IN_VERSION_1.keys()


def test_no_name_of_the_kits_is_made_from_a_file():
    installed_areas()
    names = [name for name, each in conditions._CONDITIONS.items() if each.__module__.startswith("gpuconform.")]
    assert set(names) >= set(NAMES_IN_VERSION_1.values())
    assert [name for name in names if "." in name] == []


@pytest.mark.parametrize(("version", "name"), [(1, "pod/bound"), (2, "pods.bound")])
def test_only_a_history_of_version_1_is_migrated(tmp_path, version, name):
    journal = Journal(tmp_path / "h.jsonl")
    journal.note("header", schema=version)
    journal.note("open", check=0, mode="never", condition=vars(~conditions.Condition("pods.bound", {}, "")))
    journal.close()
    assert used_in(read_stored(journal.path)) == {name}


@pytest.mark.parametrize(("within", "verdict"), [(600, "failed"), (1e-9, "inconclusive"), (None, "passed")])
def test_the_time_limit_of_a_never_of_version_1_means_what_it_did(tmp_path, within, verdict):
    journal = Journal(tmp_path / "h.jsonl")
    pod = {"metadata": {"name": "a", "uid": "u"}, "spec": {"nodeName": "n", "containers": []}}
    bound = {"name": "pods.bound", "arguments": {"uid": "u", "name": "a"}, "text": ""}
    journal.note("header", schema=1, requirement="SHARE-26")
    journal.note("open", check=0, mode="never", condition=bound, within=within or 1e-9)
    time.sleep(0.001)  # times are kept to a tenth of that
    if within:
        journal.note("object", kind="pods", event="ADDED", object=pod)
    journal.note("object", kind="pods", event="ADDED", object=pod | {"metadata": {"name": "b", "uid": "v"}})
    journal.note("close", check=0, controlled=True)
    journal.close()
    assert judge_file(journal.path, installed_areas())[1].verdict == verdict


def test_two_files_of_one_name_do_not_replace_each_others_conditions(tmp_path, monkeypatch):
    def load(folder, holds, more=""):
        path = tmp_path / folder / "helpers.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(OWN.format(more, holds))
        spec = importlib.util.spec_from_file_location("helpers", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module.is_so()

    monkeypatch.setattr(conditions, "_CONDITIONS", {})
    first = load("a", True)
    assert load("a", True) == first
    with pytest.raises(ValueError, match=r"b/helpers.py, line 2 is stored as 'helpers.is_so', which .*a/helpers.py"):
        load("b", False)
    second = load("c", False, ", name='acme/other'")
    assert (first(None).holds, second(None).holds) == (True, False)


@pytest.mark.parametrize(("strict", "verdict"), [(False, "inconclusive"), (True, "passed")])
def test_a_released_history_that_holds_an_unserved_probe_is_judged_on_it(tmp_path, strict, verdict):
    [sample] = [path for path in SAMPLES if path.name.startswith("GANG-23")]
    journal = Journal(tmp_path / "h.jsonl")
    for entry in list(read_history(sample))[:-1]:
        if entry["type"] == "header":
            entry["areas"]["gang"]["strict-queue"] = strict
        fields = {key: value for key, value in entry.items() if key not in ("seq", "at", "type")}
        journal.note(entry["type"], **fields | ({"by": "time"} if entry["type"] == "settled" else {}))
    journal.close()
    assert judge_file(journal.path, installed_areas())[1].verdict == verdict


ONLY_SCENARIOS_LOAD = """
from gpuconform.engine.registry import installed_areas
from gpuconform.engine.scenario import catalogue
from gpuconform.judge.conditions import _CONDITIONS

installed_areas()
known = set(_CONDITIONS)
catalogue()
print(sorted(_CONDITIONS.keys() - known))
"""


def test_every_condition_is_known_to_a_judge_that_loads_no_scenario():
    assert subprocess.check_output([sys.executable, "-c", ONLY_SCENARIOS_LOAD], text=True) == "[]\n"
