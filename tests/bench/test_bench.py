"""`gpuconform bench` measures what a target can do, and gives no figure to one that is wrong."""

import json
from xml.etree import ElementTree

from mutants.altered import altered_target_file
from mutants.others import counts_no_gpus

SMALL = ("--nodes=4", "--pods=16")


def bench_in(folder):
    return json.loads((folder / "gpuconform-report/bench.json").read_text())


def test_targets_are_side_by_side_and_what_one_cannot_do_is_left_out(cli, tmp_path):
    done = cli("bench", "reference", "kube-scheduler", *SMALL, "--workloads=gangs,shares")
    assert done.returncode == 0, done.stdout
    bench = bench_in(tmp_path)
    rows = {(each["target"], each["workload"]): each for each in bench["results"]}
    assert list(rows) == [("limit", "pods"), ("reference", "gangs"), ("reference", "shares")]
    assert all(each["pods"] == 16 and each["pods_per_second"] > 0 for each in rows.values())
    assert 0 < rows["reference", "gangs"]["gang_median_seconds"] <= rows["reference", "gangs"]["gang_p99_seconds"]
    assert [each["why"][:17] for each in bench["left_out"]] == ["It fails GANG-02.", "The target has no"]
    assert "reference" in "".join(ElementTree.parse(tmp_path / "gpuconform-report/bench.svg").getroot().itertext())


def test_a_fast_wrong_scheduler_fails(cli, tmp_path):
    done = cli("bench", altered_target_file("reference", [counts_no_gpus], tmp_path), *SMALL, "--workloads=pods")
    row = bench_in(tmp_path)["results"][-1]
    assert (done.returncode, row["verdict"], row["pods_per_second"]) == (1, "failed", None)
    assert row["message"].startswith("GANG-07")
