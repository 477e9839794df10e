"""The badge. It is green only for a conformant run, and then it names the areas."""

from gpuconform.judge.verdicts import Verdict
from gpuconform.report.model import Report
from gpuconform.report.templating import fill
from gpuconform.report.text import name_of, standing

_COLOURS = {"conformant": "#1a7f37", "not conformant": "#cf222e"}


def render(report: Report) -> str:
    word = standing(report)[0]
    areas = dict.fromkeys(each.area for each in report.results if each.area and each.verdict == Verdict.PASSED)
    left = f"gpuconform {report.kit_version}"
    right = {"conformant": f"conformant: {', '.join(areas)}", "not conformant": "failing"}.get(word, word)
    widths = [round(len(each) * 6.3) + 12 for each in (left, right)]
    colour = _COLOURS.get(word, "#6e7781")
    return str(fill("badge.svg", name=name_of(report), left=left, right=right, widths=widths, colour=colour))
