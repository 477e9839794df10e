"""`python -m gpuconform` is the `gpuconform` command."""

import sys

from gpuconform.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
