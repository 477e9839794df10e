"""How many of the reported bugs does the kit catch?

For each bug: a plain `gpuconform run` of the families of its role, up to the first failure, and `explore` if that found
none. Only the verdict `failed` counts, and an inconclusive check does not.
"""

import argparse
import json
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])

from mutants.altered import altered_target_file
from reported import PLUGIN, SCHEDULER, held_out_bugs, studied_bugs

SETS = {"studied": studied_bugs, "held-out": held_out_bugs}
FAMILIES = {SCHEDULER: "GANG-*,TXN-*,SHARE-*", PLUGIN: "HAND-*"}
FAILED_SCENARIO = re.compile(r"\[ *\d+/\d+\] +\S+ +failed\b")


class NoReport(Exception):
    """The kit did not get as far as judging, which says nothing of the bug."""


def failures(arguments, out, *, stop_early=False):
    """Runs the kit, and returns the requirements that failed. Its output goes to a log beside the report's folder."""
    report, log, stopped = out / "report.json", out.with_suffix(".log"), False
    report.unlink(missing_ok=True)
    command = [sys.executable, "-u", "-m", "gpuconform", *arguments, f"--out={out}"]
    with (
        log.open("w", buffering=1) as lines,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as kit,
    ):
        for line in kit.stdout:
            lines.write(line)
            if stop_early and not stopped and FAILED_SCENARIO.match(line):
                kit.send_signal(signal.SIGINT)
                stopped = True
    judged = json.loads(report.read_text()) if report.exists() else {"results": [], "problem": "no report"}
    failed = [f"{each['requirement']} ({each['level']})" for each in judged["results"] if each["verdict"] == "failed"]
    if stopped and not failed:
        return failures(arguments, out)
    if not failed and judged["problem"]:
        raise NoReport(f"{judged['problem']}; see {log}")
    return failed


def measure(bug, options):
    """The command that caught the bug and the requirements that failed, or None."""
    folder = options.out / bug.name
    folder.mkdir(parents=True, exist_ok=True)
    common = [str(altered_target_file(bug.target, bug.replacements, folder))]
    common += [f"-n{options.workers}"] if options.workers else []
    only = f"--only={options.only or FAMILIES[bug.role]}"
    if failed := failures(["run", *common, only], folder / "run", stop_early=True):
        return "run", failed
    explore = ["explore", *common, "--exitfirst", f"--seconds={options.explore_seconds}"]
    if options.explore_seconds and (failed := failures(explore, folder / "explore")):
        return "explore", failed
    return None


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every bug of the set")
    parser.add_argument("--explore-seconds", type=int, default=120, help="0 leaves explore out (default: 120)")
    parser.add_argument("--only", metavar="IDS", help="for run, in place of the families of each bug's role")
    parser.add_argument("-n", dest="workers", type=int, help="as for gpuconform run")
    parser.add_argument("--out", type=Path, help="where reports and logs go (default: a new temporary folder)")
    options = parser.parse_intermixed_args(argv)
    bugs = {bug.name: bug for bug in SETS[options.set]()}
    if unknown := [name for name in options.names if name not in bugs]:
        parser.error(f"not among the {options.set} bugs: {', '.join(unknown)}")
    options.out = (options.out or Path(tempfile.mkdtemp(prefix="reported-"))).absolute()

    results = []
    for name in options.names or bugs:
        try:
            caught = measure(bugs[name], options)
        except NoReport as error:
            result, words = "unmeasured", f"not measured: {error}"
        else:
            result, words = (caught[0], f"caught by {caught[0]}: {', '.join(caught[1])}") if caught else ("", "missed")
        results.append(result)
        print(f"{name}  {bugs[name].source}  {words}", flush=True)
    by_run, by_explore, unmeasured = map(results.count, ("run", "explore", "unmeasured"))
    print(
        f"{by_run + by_explore} of {len(results)} caught: {by_run} by run and {by_explore} by explore."
        + (f" {unmeasured} not measured." if unmeasured else "")
        + f" Reports: {options.out}"
    )
    return 1 if unmeasured else 0


if __name__ == "__main__":
    sys.exit(main())
