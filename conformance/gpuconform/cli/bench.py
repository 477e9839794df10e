"""Measure targets side by side."""

from __future__ import annotations

import argparse
import dataclasses
import os
import resource
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from gpuconform import __version__
from gpuconform.config.options import Options, default_target
from gpuconform_clusters import interrupts
from gpuconform_clusters.errors import BadInput, nearest

if TYPE_CHECKING:
    from gpuconform.bench.model import Bench, LeftOut, Row
    from gpuconform.bench.workloads import Workload
    from gpuconform.config.target import Target

_MOST_PODS_EACH = 1000


def _count(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text[:20]!r} is not a number from 1 to {most}")
        return int(text)

    return parse


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="default: that of `run`, and kube-scheduler")
    parser.add_argument("--nodes", type=_count(10_000), default=250, help="default: %(default)s")
    parser.add_argument("--pods", type=_count(150_000), default=2000, help="default: %(default)s")
    parser.add_argument("--workloads", metavar="NAMES", help="some of pods,gangs,shares,preemption (default: all)")
    Options.declare(parser.add_argument, without=("only", "cluster", "context", "keep", "nvml"))


def main(arguments: argparse.Namespace) -> int:
    from rich.text import Text

    from gpuconform.bench import output
    from gpuconform.bench.model import Bench, LeftOut
    from gpuconform.engine import clusters
    from gpuconform.report.folder import prepare_folder, write_file
    from gpuconform.report.terminal import Console
    from gpuconform.report.text import printable

    if arguments.pods > _MOST_PODS_EACH * arguments.nodes:
        raise BadInput(f"--pods: at most {_MOST_PODS_EACH} for each of the {arguments.nodes} --nodes")
    options, workloads = Options.parsed(arguments, ""), _workloads(arguments.workloads)
    targets = _targets(arguments.targets or [default_target(), "kube-scheduler"])
    prepare_folder(options.out)
    console = Console()
    cores = len(os.sched_getaffinity(0))
    bench = Bench(kit_version=__version__, cores=cores, nodes=arguments.nodes, pods=arguments.pods, seed=options.seed)
    console.print(f"{bench.pods} pods on {bench.nodes} nodes, with a fresh local cluster for each row.")
    try:
        for target in targets.values():
            clusters.fetch_binaries(options, target)
        for row in _rows(options, bench, targets, workloads):
            if isinstance(row, LeftOut):
                bench.left_out.append(row)
                news = f"left out. {row.why}"
            else:
                bench.results.append(row)
                news = f"{row.pods_per_second} pods a second" if row.pods else f"{row.verdict}. {row.message}"
            console.print(Text(printable(f"{row.target}, {row.workload}: {news}")))
    except KeyboardInterrupt:
        bench.interrupted = True
    interrupts.enter(interrupts.REPORTING)
    bench.kit_peak_mib = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, 1)
    write_file(options.out / "bench.json", bench.model_dump_json(by_alias=True, indent=2) + "\n")
    write_file(options.out / "bench.svg", output.chart(bench))
    console.print(output.table(bench), soft_wrap=False)
    console.print(Text(printable(f"Figures: {options.out / 'bench.json'}\nChart: {options.out / 'bench.svg'}")))
    return bench.exit_status


def _rows(
    options: Options, bench: Bench, targets: dict[str, Target], workloads: list[Workload]
) -> Iterator[Row | LeftOut]:
    from gpuconform.bench.rows import Rows

    rows = Rows(dataclasses.replace(options, is_benchmark=True), bench)
    yield rows.limit()
    for workload in workloads:
        for name, target in targets.items():
            yield rows.of(name, target, workload)


def _workloads(names: str | None) -> list[Workload]:
    from gpuconform.bench.workloads import WORKLOADS

    chosen = list(WORKLOADS) if names is None else [name.strip().lower() for name in names.split(",")]
    for name in chosen:
        if name not in WORKLOADS:
            raise BadInput(f"--workloads: unknown workload {name[:60]!r}; {nearest(name, WORKLOADS)}")
    return [WORKLOADS[name] for name in dict.fromkeys(chosen)]


def _targets(arguments: list[str]) -> dict[str, Target]:
    """By name. Two that share a name, as two versions of one scheduler do, go by the argument instead."""
    from gpuconform.bench.model import LIMIT
    from gpuconform.engine.targets import load_target

    targets = [load_target(each) for each in dict.fromkeys(arguments)]
    names = [LIMIT, *(each.file.name for each in targets)]
    return {(each.file.name if names.count(each.file.name) == 1 else each.argument): each for each in targets}
