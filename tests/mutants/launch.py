"""`python launch.py NAMES ARGS...` is `gpuconform-reference ARGS...` with replacements, named with commas between."""

import pkgutil
import sys
from pathlib import Path

from gpuconform_reference.cli import main

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])
    for replacement in [pkgutil.resolve_name(name) for name in sys.argv[1].split(",")]:
        replacement.install()
    sys.exit(main(sys.argv[2:]))
