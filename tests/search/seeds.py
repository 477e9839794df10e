"""For how many seeds does `explore` find each hidden bug? Each run ends at its first finding, before it is shrunk."""

import argparse
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])

from mutants.altered import altered_target_file
from mutants.test_hidden import HIDDEN

FINDING = re.compile(r"(\S+) breaks (\S+) in ")


def first_finding(hidden, seed, options, folder):
    """The generated scenario and the requirement that it broke, or None."""
    target = altered_target_file("reference", hidden.replacements, folder)
    command = [sys.executable, "-u", "-m", "gpuconform", "explore", str(target), f"--seed={seed}"]
    command += [f"--seconds={options.seconds}", f"--out={folder / 'out'}"]
    command += [f"--only={hidden.requirement}"] * options.own_area
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as kit:
        found = next(filter(None, map(FINDING.match, kit.stdout)), None)
        kit.send_signal(signal.SIGINT)
        kit.stdout.read()
    return found and found.groups()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="parts of the bugs' names (default: all)")
    parser.add_argument("--seeds", type=lambda text: list(map(int, text.split(","))), default=[1, 2, 3, 4, 5])
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--own-area", action="store_true", help="generate scenarios only for the area of each bug")
    options = parser.parse_args()
    for hidden in HIDDEN:
        name = hidden.bug.function.__name__
        for seed in options.seeds if any(part in name for part in options.names or [""]) else ():
            with tempfile.TemporaryDirectory() as folder:
                began = time.monotonic()
                found = first_finding(hidden, seed, options, Path(folder))
            told = "{} broke {}".format(*found) if found else "missed"
            print(f"{name}  seed {seed}  {time.monotonic() - began:.0f} s  {told}", flush=True)


if __name__ == "__main__":
    main()
