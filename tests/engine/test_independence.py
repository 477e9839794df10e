"""A verdict does not depend on what ran before."""

import json

from mutants import all_mutants
from mutants.altered import altered_target_file

SAMPLE = ["SHARE-02", "SHARE-18", "SHARE-20", "SHARE-28", "SHARE-42"]


def test_a_fault_in_how_a_scheduler_starts_fails_the_same_requirements_in_any_order(cli, tmp_path):
    [bug] = [each for each in all_mutants() if each.name == "reads_nodes_before_its_share_mode_is_on"]
    target = altered_target_file("reference", bug.replacements, tmp_path)

    def run(*ids, seed=0):
        done = cli("run", target, "--only", ",".join(ids), "-n=1", f"--seed={seed}")
        results = json.loads((tmp_path / "gpuconform-report/report.json").read_text())["results"]
        return {each["requirement"]: each["verdict"] for each in results if each["requirement"] in ids}, done.stdout

    together, output = run(*SAMPLE)
    assert [id_ for id_ in SAMPLE if together[id_] != "passed"] == ["SHARE-18", "SHARE-42"], output
    assert "SHARE-18, SHARE-42 may have one cause" in output
    assert run(*SAMPLE, seed=3)[0] == together
