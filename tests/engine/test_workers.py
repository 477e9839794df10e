"""How many workers a run has, and what each is dealt."""

import heapq
import itertools
import subprocess
import sys

import pytest

from gpuconform.engine import load, workers
from gpuconform.engine.dealing import Work, choose, in_order
from gpuconform.engine.durations import expected_seconds
from gpuconform.engine.load import Load, Reading, read_counters
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.targets import load_target


def played(work, count):
    """Deals as xdist needs it, one ahead. Returns when the last worker ends, and how often one changed its set-up."""
    waiting, last, ends, changes = [work[n] for n in in_order(work, count)], {}, [], 0

    def deal(worker):
        nonlocal changes
        before, others = last.get(worker, Work(0)), [each for key, each in last.items() if key != worker]
        last[worker] = waiting.pop(choose(waiting, before, others))
        changes += last[worker].set_up != before.set_up
        return last[worker].seconds

    begins = [(0, worker, deal(worker)) for worker in range(count)]
    while begins:
        now, worker, seconds = heapq.heappop(begins)
        if waiting:
            heapq.heappush(begins, (now + seconds, worker, deal(worker)))
        ends.append(now + seconds)
    assert len(ends) == len(work)
    return max(ends), changes


@pytest.mark.parametrize("position", [0, 100, 200])
def test_a_long_scenario_holds_nobody_up_wherever_it_stands(position):
    work = [Work(1)] * 200
    work[position:position] = [Work(60), Work(50)]
    assert played(work, 4)[0] <= 310 / 4 + 2


def test_long_scenarios_of_a_long_run_do_not_all_come_first():
    work = [Work(20 if n % 100 == 99 else 1) for n in range(1000)]
    places = [place for place, n in enumerate(in_order(work, 4)) if work[n].seconds == 20]
    assert places[1] > 100
    assert places[-1] < 850


def test_few_workers_restart_for_the_proxy_and_all_end_together():
    work = [Work(2)] * 400 + [Work(3, ("proxy",))] * 30
    end, changes = played(work, 8)
    assert changes == 2
    assert end <= 890 / 8 + 6


def test_a_listed_failure_is_expected_to_wait_out_a_deadline():
    seconds = expected_seconds(catalogue(), load_target("reference"))
    target = load_target(
        "reference", settings=["expected-failures.GANG-03=why", "expected-failures.GANG-07@GANG-02=why"]
    )
    listed = expected_seconds(catalogue(), target)
    assert {id_: round(listed[id_] - was) for id_, was in seconds.items() if listed[id_] != was} == {"GANG-03": 20}


def further(monkeypatch, windows, *, running=4, quota=float("inf")):
    """The answers after each window of 3 s on two cores. A window is the idle cores, and those the container used."""
    monkeypatch.setattr(load, "cores", lambda: 2)
    monkeypatch.setattr(load, "cpu_quota", lambda: quota)
    steps = (Reading(3, 3 * idle, 3 * used) for idle, used in windows)
    readings = itertools.accumulate(
        steps, lambda a, b: Reading(*map(sum, zip(a, b, strict=True))), initial=Reading(0, 0)
    )
    gauge = Load(readings.__next__)
    return [gauge.further_workers(running) for _ in windows]


@pytest.mark.parametrize(
    ("idle", "expected"),
    [
        ([0, 0, 0.1, 0.3], [0, 0, 0, 0]),
        ([0, 1.8, 0, 1.8], [0, 0, 0, 0]),
        ([0, 0.7, 0.7, 0.7], [0, 0, 1, 0]),
        ([1.8, 1.8, 1.8, 1.8], [0, 4, 0, 4]),
    ],
    ids=["busy", "lulls", "some room", "idle"],
)
def test_workers_are_added_by_the_time_that_is_left_idle(monkeypatch, idle, expected):
    assert further(monkeypatch, [(each, 0) for each in idle]) == expected


def test_idle_cores_beyond_a_containers_quota_are_no_room(monkeypatch):
    assert further(monkeypatch, [(60, 1.9)] * 2, quota=2) == [0, 0]
    assert further(monkeypatch, [(60, 0.2)] * 2, quota=2) == [0, 4]


def test_a_containers_quota_and_use_are_read(monkeypatch, tmp_path):
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    (tmp_path / "cpu.stat").write_text("usage_usec 2500000\nuser_usec 1\n")
    for module in (load, workers):
        monkeypatch.setattr(module, "CGROUP", tmp_path)
    assert (workers.cpu_quota(), workers.cores(), read_counters().used) == (0.5, 1, 2.5)


def test_workers_are_limited_by_memory(monkeypatch, tmp_path):
    (tmp_path / "memory.max").write_text(f"{1700 << 20}\n")
    monkeypatch.setattr(workers, "CGROUP", tmp_path)
    assert (workers.first_workers(100), workers.most_workers()) == (2, 2)


WITH_IDLE_CORES = """
import sys
from gpuconform.cli.main import main
from gpuconform.engine.load import Load
Load.further_workers = lambda self, running: int(running == 2)
from gpuconform.engine import workers
workers.first_workers, workers.most_workers = lambda *_: 2, lambda: 3
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "--only=GANG-02", "--repeat=16"], 3),
        (["run", "--only=GANG-02", "--repeat=12", "-n=2"], 2),
        (["explore", "--only=GANG-02", "--seconds=8"], 3),
    ],
    ids=["run", "run -n", "explore"],
)
def test_a_worker_joins_a_run_that_has_begun(tmp_path, arguments, expected):
    command = [
        sys.executable,
        "-c",
        WITH_IDLE_CORES,
        arguments[0],
        "reference",
        *arguments[1:],
        f"--out={tmp_path}/out",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert ("and more while the cores are idle" in done.stdout) == (expected == 3)
    assert len(list(tmp_path.glob("out/logs/*/kube-apiserver.log"))) == expected
