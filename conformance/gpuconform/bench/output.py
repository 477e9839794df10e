"""The benchmark as a table and as a chart."""

from rich import box
from rich.table import Table
from rich.text import Text

from gpuconform.bench.model import LIMIT, Bench, Row
from gpuconform.bench.workloads import WORKLOADS
from gpuconform.judge.verdicts import Verdict
from gpuconform.report.templating import fill
from gpuconform.report.text import printable


def _by_workload(bench: Bench) -> dict[str, list[Row]]:
    groups = {name: [row for row in bench.results if row.workload == name] for name in WORKLOADS}
    return {name: rows for name, rows in groups.items() if rows}


def table(bench: Bench) -> Table:
    result = Table("Workload", "Target", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("Pods/s", "Gang ms\nmedian", "Gang ms\np99", "CPU s", "Peak\nMiB"):
        result.add_column(heading, justify="right")
    for rows in _by_workload(bench).values():
        for row in rows:
            rate = _number(row.pods_per_second) if row.verdict == Verdict.PASSED else row.verdict
            waits = (_number(each, 1000) for each in (row.gang_median_seconds, row.gang_p99_seconds))
            cpu = "" if row.cpu_seconds is None else f"{row.cpu_seconds:.1f}"
            result.add_row(row.workload, Text(printable(row.target)), rate, *waits, cpu, _number(row.peak_mib))
    return result


def _number(value: float | None, scale: float = 1) -> str:
    return "" if value is None else f"{value * scale:,.0f}"


def chart(bench: Bench) -> str:
    longest = max((row.pods_per_second or 0 for row in bench.results), default=0) or 1
    return fill("bench.svg", bench=bench, groups=_by_workload(bench), longest=longest, limit=LIMIT)
