"""Remove what a killed run left on an existing cluster."""

import argparse

from gpuconform_clusters.errors import BadInput, StartError


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--context", required=True, metavar="NAME", help="the kubeconfig context; there is no default")


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.report.text import printable
    from gpuconform.target.timing import Timing
    from gpuconform_clusters.api import ApiError
    from gpuconform_clusters.children import Redactor
    from gpuconform_clusters.existing import connect
    from gpuconform_clusters.leftovers import live_runs, sweep

    if not arguments.context:
        raise BadInput("--context: is empty. The current context is never used.")
    redact = Redactor()
    api = connect(arguments.context, redact)
    try:
        live = live_runs(api)
        removed = sweep(api, None, Timing().kit, spare=live, crds=True)
    except ApiError as error:
        raise StartError(redact(str(error))) from None
    lines = [f"Removed {each}" for each in removed] + [f"Left run {run} alone: it is still going" for run in live]
    print(printable("\n".join(lines) or "Nothing of the kit's is there."))
    return 0
