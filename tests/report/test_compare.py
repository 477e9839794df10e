"""`gpuconform compare`."""

import json
import re

import pytest

from gpuconform.engine.registry import requirements


def rows(output):
    return {cells[0]: cells[1:] for cells in (re.split(r"  +", line) for line in output.splitlines())}


def test_matrix_of_implementations(write, quick_cli):
    write(name="one", out="a")
    write({"GANG-02": "failed"}, name="two", out="b")
    write(name="three", out="c", skip=["GANG-02"])
    done = quick_cli("compare", "a", "b/report.json", "c")
    table = rows(done.stdout)
    assert done.returncode == 0
    assert table["Requirement"] == ["Level", "one 2.3", "two 2.3", "three 2.3"]
    assert table["GANG-01"] == ["MUST", "passed", "passed", "passed"]
    assert table["GANG-02"] == ["MUST", "passed", "failed", "-"]
    assert table["Overall"] == ["conformant", "not conformant", "partial run"]
    assert "SET-01" not in table  # nobody claims it


def test_changes_between_two_versions(write, quick_cli):
    write({"GANG-01": "failed", "GANG-03": "failed", "GANG-04": "failed"}, out="old")
    write({"GANG-02": "failed", "GANG-04": "inconclusive"}, out="new", skip=["GANG-03"])
    output = quick_cli("compare", "old", "new", "--changes").stdout
    assert rows(output)["Requirement"] == ["Level", "acme 2.3 (old)", "acme 2.3 (new)", "Change"]
    changes = {id_: cells[-1] for id_, cells in rows(output).items() if id_.startswith("GANG")}
    assert changes == {"GANG-01": "fixed", "GANG-02": "regressed", "GANG-03": "no longer checked", "GANG-04": "changed"}
    assert f"4 of {len(requirements())} verdicts differ: 1 fixed, 1 regressed" in output


def test_names_stay_text(write, quick_cli):
    write(name="a|<b>\\u001b[2J", out="a")
    write(out="b")
    assert "| Level | a\\|\\<b\\>\\\\x1b\\[2J 2.3 | acme 2.3 |" in quick_cli("compare", "a", "b", "--markdown").stdout
    assert "a|<b>\\x1b[2J 2.3" in quick_cli("compare", "a", "b").stdout


def test_keys_of_a_later_release_are_ignored(write, quick_cli, tmp_path):
    write()
    data = json.loads((tmp_path / "out/report.json").read_text())
    (tmp_path / "later.json").write_text(json.dumps(data | {"new": 1, "kit_version": "9"}))
    assert (
        f"0 of {len(requirements())} verdicts differ.\n\nThe reports come from different"
        in quick_cli("compare", "out", "later.json").stdout
    )


RESULT = {"requirement": "A-1", "level": "MUST", "verdict": "passed", "message": "", "history": ""}


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (None, "cannot be read"),
        ('{"results": [', "bad JSON"),
        ("[" * 100_000, "bad JSON"),
        ('{"results": [' + "{}," * 20_000_000 + "{}]}", "has more than the limit of 2,000,000 values"),
        ({"implementation": {"name": "a"}, "results": [{}] * 900_000}, "results[1].requirement: is required"),
        ([], "is not a report"),
        ({"schema": 2, "results": []}, "schema: 2 is not a format"),
        ({"implementation": {"name": "a"}, "results": [RESULT, RESULT]}, "results: A-1 is there 2 times"),
        ({"implementation": {"name": "a"}, "results": [RESULT | {"verdict": "ok"}]}, "results[1].verdict: should be"),
    ],
    ids=["absent", "cut-off", "deep", "huge", "many-errors", "other-json", "newer", "twice", "verdict"],
)
def test_bad_report(quick_cli, tmp_path, content, told):
    if content is not None:
        (tmp_path / "r.json").write_text(content if isinstance(content, str) else json.dumps(content))
    done = quick_cli("compare", "r.json", "r.json")
    assert done.returncode == 2
    assert f"r.json: {told}" in done.stderr
