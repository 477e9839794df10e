"""`python tests/durations.py REPORT...` records how long each requirement took, by which `--shard` splits the suite.

Give it whole runs of the reference targets. The first report that passed a requirement counts.
"""

import sys
from pathlib import Path

from gpuconform.engine.registry import installed_areas
from gpuconform.report.reading import load_report

HEAD = "# Seconds in a run of the reference, written by tests/durations.py. `--shard` goes by their proportions.\n"


def main():
    seconds = {id_: each for area in installed_areas() for id_, each in area.durations.items()}
    for report in map(load_report, map(Path, reversed(sys.argv[1:]))):
        for result in (each for each in report.results if each.verdict == "passed"):
            seconds[result.requirement] = max(sum(each.tries[-1].seconds for each in result.scenarios), 0.1)
    for area in installed_areas():
        lines = [f"{id_} = {seconds[id_]:.1f}\n" for id_ in area.requirements if id_ in seconds]
        (area.folder / "durations.toml").write_text(HEAD + "".join(lines))


if __name__ == "__main__":
    main()
