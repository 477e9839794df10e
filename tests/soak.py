"""Repeats the suite with other seeds and orders, every second run with one CPU hog for each core.

Fails unless all runs give the same verdicts with no second try. A last run has its API servers suspended now and then,
and may give anything but a new failure.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from gpuconform_clusters.children import die_with_parent


@contextlib.contextmanager
def hogs(count):
    running = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"], preexec_fn=die_with_parent) for _ in range(count)
    ]
    try:
        yield
    finally:
        for hog in running:
            hog.kill()
            hog.wait()


def suspend_api_servers(run, seconds, out):
    """Three times, with the suite at work in between. One that is suspended while it starts exits, and ends the run."""
    time.sleep(5)  # an earlier report is moved aside
    while run.poll() is None and not any(out.glob("histories/*")):
        time.sleep(1)
    for _ in range(3):
        with contextlib.suppress(subprocess.TimeoutExpired):
            run.wait(15)
            return
        servers = [each for each in psutil.Process(run.pid).children(recursive=True) if is_api_server(each)]
        for action, pause in (("suspend", seconds), ("resume", 0)):
            for server in servers:
                with contextlib.suppress(psutil.NoSuchProcess):
                    getattr(server, action)()
            time.sleep(pause)


def is_api_server(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.name() == "kube-apiserver"


def one_run(arguments, more, seed, *, suspend=0):
    out = Path(arguments.out) / str(seed)
    command = [sys.executable, "-m", "gpuconform", "run", *more, f"--seed={seed}", f"--out={out}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        if suspend:
            suspend_api_servers(run, suspend, out)
    if run.returncode == 2:
        sys.exit(2)
    report = json.loads((out / "report.json").read_text())
    verdicts = {each["requirement"]: each["verdict"] for each in report["results"]}
    again = [s["requirement"] for each in report["results"] for s in each["scenarios"] if len(s["tries"]) > 1]
    return verdicts, again, report["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to `gpuconform run`.")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--suspend", type=float, default=25, help="seconds; 0 leaves that run out")
    parser.add_argument("--out", default="gpuconform-report-soak")
    arguments, more = parser.parse_known_args()
    first, odd_runs = None, 0
    for seed in range(1, arguments.runs + 1):
        with hogs(0 if seed % 2 else len(os.sched_getaffinity(0))):
            verdicts, again, seconds = one_run(arguments, more, seed)
        first = first or verdicts
        differs = {id_: verdicts.get(id_) for id_ in first | verdicts if verdicts.get(id_) != first.get(id_)}
        differs |= {id_: verdict for id_, verdict in verdicts.items() if verdict == "inconclusive"}
        odd_runs += bool(differs or again)
        load = "idle" if seed % 2 else "loaded"
        print(
            f"seed {seed} ({load}): {seconds} s, differs: {differs or 'none'}, second tries: {again or 'none'}",
            flush=True,
        )
    if arguments.suspend:
        verdicts, again, seconds = one_run(arguments, more, arguments.runs + 1, suspend=arguments.suspend)
        accused = [id_ for id_, verdict in verdicts.items() if verdict == "failed" != (first or {}).get(id_)]
        odd_runs += bool(accused)
        print(f"suspended: {seconds} s, newly failed: {accused or 'none'}, second tries: {again or 'none'}")
    return int(odd_runs > 0)


if __name__ == "__main__":
    sys.exit(main())
