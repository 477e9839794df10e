"""kube-scheduler 1.34.3 gives one device to two claims, and the kit finds that with nothing to build."""

import json


def test_sweep_finds_the_double_allocation_only_with_both_faults(cli, tmp_path):
    points = ",".join(f"one-device.{kind}.update-resourceclaims-status.1" for kind in ("lose", "lag", "lose-lag"))
    done = cli("sweep", "kube-scheduler-dra", f"--points={points}", "-n=1")
    results = json.loads((tmp_path / "gpuconform-report/report.json").read_text())["results"]
    swept = {each["name"]: each["tries"][-1]["findings"] for result in results for each in result["scenarios"]}
    broken = {name: [each["requirement"] for each in findings] for name, findings in swept.items() if findings}
    assert (done.returncode, len(swept)) == (1, 4), done.stdout
    assert broken == {"one-device.lose-lag.update-resourceclaims-status.1": ["DRA-01"]}
