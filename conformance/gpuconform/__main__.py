"""`python -m gpuconform` is the `gpuconform` command."""

import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # the working folder, in which a queue.py would hide Python's own
    from gpuconform.cli.main import main

    sys.exit(main())
