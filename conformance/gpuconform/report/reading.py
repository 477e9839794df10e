"""Reads a saved report."""

import collections
import json
import os
from pathlib import Path

from gpuconform.config.files import check_schema, validate
from gpuconform.report.model import Report
from gpuconform_clusters.documents import read_text
from gpuconform_clusters.errors import BadInput

MAX_BYTES = 64 << 20
MAX_VALUES = 2_000_000


def load_report(path: Path) -> Report:
    path = path / "report.json" if os.path.isdir(path) else path  # noqa: PTH112 (Path's raises for a long name)
    text = read_text(path, MAX_BYTES)
    if sum(map(text.count, ",[{")) > MAX_VALUES:  # a value takes three bytes here, and a hundred in memory
        raise BadInput(f"{path}: has more than the limit of {MAX_VALUES:,} values")
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: bad JSON: {error}") from None
    if not isinstance(data, dict) or "results" not in data:
        raise BadInput(f"{path}: is not a report: it has no results")
    check_schema(data, path)
    report = validate(Report, data, path)
    for id_, count in collections.Counter(each.requirement for each in report.results).most_common(1):
        if count > 1:
            raise BadInput(f"{path}: results: {id_[:60]} is there {count} times")
    return report
