"""Times the suite against the creation of an empty kind cluster, and prints each figure of docs/speed.md.

A missed aim is only printed. The status is 1 if a run comes to no verdict, or the merged shards to another one.
"""

import argparse
import collections
import contextlib
import json
import os
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from gpuconform.report.reading import load_report

FIRST_RELEASE = {"GANG": 25, "TXN": 18, "SHARE": 34, "HAND": 28}
FIRST_RELEASE |= {"SET": 13, "CAP": 5, "ORD": 4, "NODE": 7, "ATT": 4, "DEL": 2, "GATE": 8}
FIRST_148 = ",".join(f"{family}-{n:02}" for family, last in FIRST_RELEASE.items() for n in range(1, last + 1))
IN_YARDSTICKS = {
    "first-148": (
        "The 148 requirements of the first release, on `reference`",
        2.5,
        ("reference", f"--only={FIRST_148}"),
    ),
    "whole": ("The whole suite on `reference`", 4.5, ("reference",)),
    "volcano": ("GANG and TXN on `volcano`", 4, ("volcano", "--only=GANG-*,TXN-*")),
    "kai": ("GANG and TXN on `kai`", 4, ("kai", "--only=GANG-*,TXN-*")),
    "stock": ("GANG on `kube-scheduler`", 3, ("kube-scheduler", "--only=GANG-*")),
}
MEASURES = (*IN_YARDSTICKS, "shards", "kind")
VARIABLES = {"volcano": "VOLCANO_SCHEDULER", "kai": "KAI_SCHEDULER"}
SHARDS = 4
KIT = (sys.executable, "-m", "gpuconform")


@dataclass
class Run:
    seconds: float = 0
    idle: float = 0
    peak_gib: float = 0
    cpu: collections.Counter = field(default_factory=collections.Counter)
    verdicts: dict = field(default_factory=dict)
    workers: int = 0
    scenario_seconds: float = 0
    longest: float = 0


def part_of(process):
    command = process.cmdline()
    if process.name() in ("kube-apiserver", "etcd"):
        return process.name()
    return "kit" if "python" in command[0] and "gpuconform_reference" not in command else "implementation"


def watch(command):
    """The CPU time of a process that ends between two looks is short of its last part."""
    run, spent, looks = Run(), {}, 0
    start, before = time.monotonic(), psutil.cpu_times()
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as root:
        while root.poll() is None:
            looks, memory = looks + 1, 0
            with contextlib.suppress(psutil.Error):
                for each in (root, *root.children(recursive=True)):
                    with contextlib.suppress(psutil.Error, IndexError):
                        spent[each] = part_of(each), sum(each.cpu_times()[:2])
                        memory += 0 if looks % 5 else each.memory_full_info().pss
            run.peak_gib = max(run.peak_gib, memory / 2**30)
            with contextlib.suppress(psutil.TimeoutExpired):
                root.wait(1)
    after, run.seconds = psutil.cpu_times(), time.monotonic() - start
    run.idle = (after.idle - before.idle) / (sum(after) - sum(before))
    for part, seconds in spent.values():
        run.cpu[part] += seconds
    return run


def verdicts_of(report):
    return {each.requirement: each.verdict for each in report.results}


def timed(out, *arguments):
    shutil.rmtree(out / "logs", ignore_errors=True)
    (out / "report.json").unlink(missing_ok=True)
    run = watch([*KIT, "run", *arguments, f"--out={out}"])
    report = load_report(out) if (out / "report.json").exists() else None
    if report is None or report.exit_status > 1:
        print(f"{out.name}: came to no verdict after {run.seconds:.0f} s. See {out}.", flush=True)
        return None
    times = [sum(each.seconds for each in scenario.tries) for result in report.results for scenario in result.scenarios]
    run.verdicts, run.scenario_seconds, run.longest = verdicts_of(report), sum(times), max(times)
    run.workers = len(list(out.glob("logs/*/")))
    cpu = ", ".join(f"{part} {seconds:.0f}" for part, seconds in run.cpu.most_common())
    print(
        f"{out.name}: {run.seconds:.0f} s, {run.workers} worker(s), {run.idle:.0%} idle, {run.peak_gib:.1f} GiB. "
        f"Scenarios: {run.scenario_seconds:.0f} s, the longest {run.longest:.0f}. CPU s: {cpu}.",
        flush=True,
    )
    return run


def time_an_empty_cluster():
    image = os.environ.get("GPUCONFORM_KIND_IMAGE")
    nodes = [{"role": role, **({"image": image} if image else {})} for role in ("control-plane", "worker")]
    config = json.dumps({"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4", "nodes": nodes})
    with tempfile.TemporaryDirectory() as folder:
        own = ["cluster", "--quiet", f"--name=yardstick-{secrets.token_hex(3)}", f"--kubeconfig={folder}/config"]
        try:
            start = time.monotonic()
            subprocess.run(["kind", "create", *own, "--config=-"], input=config, text=True, check=True)
            seconds = time.monotonic() - start
        finally:
            subprocess.run(["kind", "delete", *own], check=False)
    print(f"yardstick: {seconds:.1f} s", flush=True)
    return seconds


def slowest_shard(out, whole):
    folders = [out / f"shard-{n}" for n in range(1, SHARDS + 1)]
    shards = [timed(folder, "reference", f"--shard={n}/{SHARDS}") for n, folder in enumerate(folders, 1)]
    if not all(shards):
        return None
    subprocess.run([*KIT, "merge", *folders, f"--out={out / 'merged'}"], stdout=subprocess.DEVNULL, check=False)
    is_same = verdicts_of(load_report(out / "merged")) == whole.verdicts
    print(f"merged: {'the same verdicts as' if is_same else 'OTHER VERDICTS THAN'} the whole run", flush=True)
    return max(each.seconds for each in shards) if is_same else None


def figures(chosen, out):
    """Each as its title, its value if it has one, and its aim. The yardstick is the median of three, spread out."""
    yardsticks, runs = [time_an_empty_cluster()], {}
    for name in (each for each in IN_YARDSTICKS if each in chosen):
        runs[name] = timed(out / name, *IN_YARDSTICKS[name][2])
    yardsticks.append(time_an_empty_cluster())
    whole, against_whole = runs.get("whole"), []
    if whole and "shards" in chosen:
        against_whole.append(
            (f"The slowest of {SHARDS} shards, against the whole run", slowest_shard(out, whole), 0.35)
        )
    if whole and "kind" in chosen:
        on_kind = timed(out / "kind", "reference", "--cluster=kind")
        against_whole.append(("The whole suite on kind, against `local`", on_kind and on_kind.seconds, 3))
    yardstick = statistics.median([*yardsticks, time_an_empty_cluster()])
    for name, run in runs.items():
        yield f"{IN_YARDSTICKS[name][0]}, in yardsticks", run and run.seconds / yardstick, IN_YARDSTICKS[name][1]
    yield from ((title, seconds and seconds / whole.seconds, aim) for title, seconds, aim in against_whole)
    if whole:
        yield "Peak memory of the whole run, in GiB", whole.peak_gib, 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"some of {', '.join(MEASURES)} (default: all)")
    parser.add_argument("--out", type=Path, default="gpuconform-report-bench", help="where the reports go")
    arguments = parser.parse_args()
    chosen = set(arguments.measures or MEASURES)
    if unknown := chosen - set(MEASURES):
        parser.error(f"there is no measure {min(unknown)!r}. There are: {', '.join(MEASURES)}")
    if not shutil.which("kind"):
        parser.error("the yardstick needs kind on PATH, and a container engine")
    for name in (name for name, variable in VARIABLES.items() if name in chosen and variable not in os.environ):
        chosen.remove(name)
        print(f"{name}: left out, since {VARIABLES[name]} is not set")
    rows = list(figures(chosen | ({"whole"} if chosen & {"shards", "kind"} else set()), arguments.out))
    print("\n| Measure | Is | The aim |\n|---|---|---|")
    for title, value, aim in rows:
        print(
            f"| {title} | {value:.2f} | {aim}{': missed' * (value > aim)} |" if value else f"| {title} | None | {aim} |"
        )
    return int(not all(value for _, value, _ in rows))


if __name__ == "__main__":
    sys.exit(main())
