"""`gpuconform-reference claims`: the command line."""

import argparse
import math

from gpuconform_reference import kube
from gpuconform_reference.claims.model import Graces
from gpuconform_reference.claims.names import NAMES
from gpuconform_reference.claims.shell import Controller


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--names", choices=NAMES, default="cozystack", help="the spelling of the API")
    for flag, default, meaning in (
        ("--lost-grace", Graces.lost, "a node may be down or short before it loses its claims"),
        ("--attach-grace", Graces.attach, "an attachment waits for its VMI to appear"),
        ("--rejection-period", Graces.rejection, "a claim avoids a node that refused its pod"),
    ):
        parser.add_argument(flag, type=seconds, default=default, metavar="SECONDS", help=f"how long {meaning}")


def run(options: argparse.Namespace) -> None:
    graces = Graces(lost=options.lost_grace, attach=options.attach_grace, rejection=options.rejection_period)
    Controller(kube.Client(kube.load_config(options.kubeconfig)), NAMES[options.names], graces).run()


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)
