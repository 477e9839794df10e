"""The manual's tables about real schedulers, from their stored runs and the expected failures of their targets."""

import collections
import re
import tomllib
from pathlib import Path

from gpuconform.config.load import BUNDLED
from gpuconform.config.waivers import Waiver
from gpuconform.engine.registry import requirements
from peers import stored

ROOT = Path(__file__).parents[2]
PAGES = (ROOT / "README.md", ROOT / "docs/peers.md")
_MARKS = {"passed": "✓", "failed": "**✗**", "expected-failure": "**✗**", "unsupported": ""}


def expected_failures(name):
    return tomllib.loads((BUNDLED / f"{name}.toml").read_text()).get("expected-failures", {})


def _table(head, rows):
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (head, ["---"] * len(head), *rows))


def _marks(report):
    return {each["requirement"]: _MARKS.get(each["verdict"], "?") for each in report["results"]}


def totals(reports):
    rows = []
    for name, report in reports.items():
        counts = collections.Counter(_marks(report).values())
        rows.append((f"`{name}`", report["implementation"]["version"], counts["✓"], counts["**✗**"], counts["?"]))
    return _table(("Target", "Version", "Passed", "Failed", "No verdict"), rows)


def causes(reports):
    """A cause that several targets have is told once."""
    found = collections.defaultdict(lambda: collections.defaultdict(dict))
    for name in reports:
        for key, cause in expected_failures(name).items():
            found[cause][name][Waiver.parse(key).requirement] = None
    rows = []
    for text, where in found.items():
        cause, _, url = text.partition(". See ")
        fails = "<br>".join(f"`{name}`: {', '.join(ids)}" for name, ids in where.items())
        rows.append((fails, cause, f"[{'Fix' if '/commit/' in url else 'Thread'}]({url})" if url else "**None found**"))
    return _table(("Fails", "What happens, and why", "Public report"), rows)


def grid(reports):
    marks = [_marks(report) for report in reports.values()]
    rows = ((id_, *(each.get(id_, "") for each in marks)) for id_ in requirements())
    return _table(("", *reports), sorted((row for row in rows if any(row[1:])), key=_place))


def _place(row):
    families = ("GANG", "TXN", "ROLE", "VOL", "TOPO", "QUOTA", "SHARE", "HAND", "DRA", "PREP")
    return families.index(row[0].partition("-")[0]), row[0]


def filled(page):
    """Each table stands between `<!-- NAME -->` and `<!-- /NAME -->`."""
    reports, makers = {name: stored.report_of(name) for name in stored.names()}, (totals, causes, grid)
    text = page.read_text(encoding="utf-8")
    for make in makers:
        first, last = f"<!-- {make.__name__} -->", f"<!-- /{make.__name__} -->"
        table = f"{first}\n{make(reports)}\n{last}"
        text = re.sub(f"(?s){first}.*?{last}", table.replace("\\", r"\\"), text)
    return text
