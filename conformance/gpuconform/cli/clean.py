"""Remove what a killed run left on an existing cluster."""

import argparse
import tempfile
from pathlib import Path

from gpuconform_clusters.errors import BadInput, StartError


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--context", required=True, metavar="NAME", help="the kubeconfig context; there is no default")


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.config.timing import Timing
    from gpuconform.report.text import printable
    from gpuconform_clusters import leases
    from gpuconform_clusters.api import ApiError
    from gpuconform_clusters.existing import connect
    from gpuconform_clusters.leftovers import runs_on, sweep

    if not arguments.context:
        raise BadInput("--context: is empty. The current context is never used.")
    with tempfile.TemporaryDirectory(prefix="gpuconform-") as private:
        api = connect(arguments.context, Path(private))
        try:
            runs = runs_on(api)
            going = leases.going(api)
            removed = sweep(api, runs - going.keys(), Timing().kit, crds=not going)
        except ApiError as error:
            raise StartError(str(error)) from None
    lines = [f"Removed {each}" for each in removed] + [f"Left run {run} alone: {why}" for run, why in going.items()]
    print(printable("\n".join(lines) or "Nothing of the kit's is there."))
    return 0
