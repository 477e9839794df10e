"""A scheduler that was set up wrongly is told the likely cause."""

from attempts import attempt
from gpuconform.areas.dra.area import AREA
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.targets import load_target


def edited(name, old, new, folder, *settings):
    text = load_target(name).path.read_text()
    assert old in text
    (folder / "t.toml").write_text(text.replace(old, new))
    return load_target(str(folder / "t.toml"), settings=settings)


def test_gates_that_the_scheduler_is_not_given_are_named(tmp_path):
    name = "kube-scheduler-dra-alpha"
    assert list(AREA.notices(load_target(name), ["dra"])) == []
    (notice,) = AREA.notices(edited(name, "{feature-gates}", "DRADeviceTaints=true", tmp_path), ["dra"])
    assert "gets DRAPartitionableDevices, DRAConsumableCapacity." in notice


def test_a_scheduler_that_serves_no_claim_passes_nothing_and_is_told_so(dra_cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(dra_cluster, "notes", [])
    target = edited("reference-dra", '"--dra", ', "", tmp_path, "timing.deadline=2", "timing.startup=60")
    with ScenarioRunner(Options(out=tmp_path), target, dra_cluster, ["dra"]) as runner:
        tried = attempt(runner, next(each for each in catalogue() if each.requirement.id == "DRA-02"))
    assert tried.verdict == "inconclusive"
    assert "is DRA switched on in it?" in dra_cluster.notes[-1]
