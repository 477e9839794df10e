"""`gpuconform check` gives a history the verdict that its run gave, and passes no damaged one."""

import copy
import functools
import hashlib
import json

import pytest

from gpuconform.areas.common.pods import is_bound
from gpuconform.cli.main import main
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.kinds import NODE, POD
from gpuconform_fixtures.history import Journal

POD_A = POD.new("a", "ns", spec={"containers": [{"name": "main", "resources": {"limits": {"x.io/gpu": "1"}}}]})
POD_A["metadata"]["uid"] = "uid-a"
IS_BOUND = is_bound(POD_A)
OWN = """
from gpuconform import condition, requirement, seen

@condition("all is well")
def is_well(view):
    return seen(False, "it is not")

@requirement("ACME-01", summary="All is well.", level="SHOULD")
def test_well(world):
    world.eventually(is_well())
"""


def write(path, *, binds=True, gpus=1, condition=IS_BOUND, requirement="GANG-01", **header):
    journal = Journal(path)
    journal.note("header", schema=1, requirement=requirement, **header)
    node = NODE.new("n1", status={"allocatable": {"x.io/gpu": str(gpus), "pods": "9"}})
    node["metadata"]["uid"] = "uid-n1"
    journal.note("object", kind=NODE.key, event="ADDED", object=node)
    journal.note("object", kind=POD.key, event="ADDED", object=POD_A)
    journal.note("open", check=0, mode="eventually", condition=vars(condition))
    if binds:
        bound = {**POD_A, "spec": {**POD_A["spec"], "nodeName": "n1"}}
        journal.note("object", kind=POD.key, event="MODIFIED", object=bound)
    journal.note("close", check=0, deadline=20)
    journal.close()
    return path


@pytest.fixture
def check(capsys):
    def run(*arguments):
        return main(["check", *map(str, arguments)]), "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("how", "status", "lines"),
    [
        ({}, 0, ["GANG-01 passed"]),
        ({"binds": False}, 1, ["GANG-01 failed", "pod a is not bound"]),
        ({"gpus": 0}, 1, ["GANG-01 passed", "GANG-07 failed", "Pod a bound to n1  <--"]),
        ({"gpus": 0, "expected_failures": ["GANG-07@GANG-01"]}, 0, ["GANG-07 expected-failure"]),
        ({"binds": False, "requirement": "GANG-09"}, 0, ["GANG-09 failed (SHOULD)"]),
        ({"requirement": ""}, 2, ["requirement: the header names none"]),
        ({"areas": 5}, 2, ["h.jsonl: areas: should be a table"]),
        ({"expected_failures": 7}, 2, ["expected_failures: should be a list"]),
    ],
)
def test_verdict_and_exit_status(check, tmp_path, how, status, lines):
    code, output = check(write(tmp_path / "h.jsonl", **how))
    assert (code, [line for line in lines if line not in output]) == (status, [])


def test_no_cut_and_no_changed_byte_passes(check, tmp_path):
    data = write(tmp_path / "h.jsonl").read_bytes()
    lines = data.splitlines(keepends=True)
    damaged = [data[:size] for size in range(0, len(data) - 1, 23)]
    damaged += [
        data[:at] + b"7" + data[at + 1 :] for at in range(0, data.rindex(b'{"seq"'), 11) if data[at] != ord("7")
    ]
    damaged += [b"".join(lines[:n] + lines[n + 1 :]) for n in range(len(lines))] + [data + lines[-1], data + data]
    for each in damaged:
        (tmp_path / "d.jsonl").write_bytes(each)
        code, output = check(tmp_path / "d.jsonl")
        assert code in (2, 3), each
        assert "passed" not in output


def rewritten(path, entries):
    """With a digest that fits, as a program that writes histories would give it."""
    body = b"".join(json.dumps(each).encode() + b"\n" for each in entries[:-1])
    path.write_bytes(body + json.dumps(entries[-1] | {"sha256": hashlib.sha256(body).hexdigest()}).encode())
    return path


@pytest.mark.parametrize(("key", "value"), [("object", None), ("type", []), ("at", "soon")])
def test_an_entry_of_the_wrong_shape_is_named(check, tmp_path, key, value):
    entries = [*map(json.loads, write(tmp_path / "h.jsonl").read_text().splitlines())]
    entries[1][key] = value
    code, output = check(rewritten(tmp_path / "h.jsonl", entries))
    assert (code, f"h.jsonl: line 2: {key}: should be" in output) == (2, True), output


def places_in(value):
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield (key,)
        yield from ((key, *rest) for rest in places_in(inner))


@pytest.mark.parametrize("binds", [True, False])
def test_no_value_of_any_field_gives_a_traceback(check, tmp_path, binds):
    entries = [*map(json.loads, write(tmp_path / "h.jsonl", binds=binds, areas={}).read_text().splitlines())]
    for number, entry in enumerate(entries[:-1]):
        for *outer, key in places_in(entry):
            for junk in (None, [], 5, "x", {"a": 1}):
                changed = copy.deepcopy(entries)
                functools.reduce(dict.get, outer, changed[number])[key] = junk
                _, output = check(rewritten(tmp_path / "d.jsonl", changed))
                assert "Traceback" not in output, (number, outer, key, junk)


def test_a_history_saved_on_windows_reads_the_same(check, tmp_path):
    path = write(tmp_path / "h.jsonl")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert check(path)[0] == 0


@pytest.mark.parametrize("name", ["missing.jsonl", "."])
def test_what_is_no_file_is_refused(check, tmp_path, name):
    code, output = check(tmp_path / name)
    assert (code, "cannot be read" in output) == (2, True)


def test_own_conditions_are_judged_once_their_file_is_named(check, tmp_path):
    condition = Condition("test_acme_check.is_well", {}, "all is well")
    path = write(tmp_path / "h.jsonl", condition=condition, requirement="ACME-01")
    code, output = check(path)
    assert (code, "--scenarios" in output) == (3, True)
    (tmp_path / "test_acme_check.py").write_text(OWN)
    code, output = check(path, "--scenarios", tmp_path)
    assert (code, "ACME-01 failed (SHOULD): All is well." in output) == (0, True)
    (tmp_path / "test_acme_check.py").write_text("import nothing_of_that_name")
    assert check(path, "--scenarios", tmp_path)[0] == 2
