"""Set reports side by side, or show what changed between two versions."""

import argparse
from pathlib import Path


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", type=Path, metavar="REPORT", help="a report's folder, or its report.json")
    parser.add_argument("others", type=Path, nargs="+", metavar="REPORT")
    parser.add_argument("--changes", action="store_true", help="show only the requirements whose verdicts differ")
    parser.add_argument("--markdown", action="store_true", help="print a Markdown table")


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.report.compare import comparison
    from gpuconform.report.reading import load_report

    paths = [arguments.first, *arguments.others]
    reports = [load_report(path) for path in paths]
    print(comparison(reports, paths, changes=arguments.changes, as_markdown=arguments.markdown))
    return 0
