"""`python -m gpuconform_reference` is the same as the command `gpuconform-reference`."""

from gpuconform_reference.cli import main

raise SystemExit(main())
