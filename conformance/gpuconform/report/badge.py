"""The badge. It is green only for a conformant run, and says how many requirements of each area were judged."""

from gpuconform.report.model import Report
from gpuconform.report.templating import fill
from gpuconform.report.text import judged, name_of, standing

_COLOURS = {"conformant": "#1a7f37", "not conformant": "#cf222e"}


def render(report: Report) -> str:
    word = standing(report)[0]
    areas = ", ".join(f"{area} {done}/{total}" for area, (done, total) in judged(report).items())
    left = f"gpuconform {report.kit_version}"
    right = ("failing" if word == "not conformant" else word) + (areas and f": {areas}")
    widths = [round(len(each) * 6.3) + 12 for each in (left, right)]
    colour = _COLOURS.get(word, "#6e7781")
    return str(fill("badge.svg", name=name_of(report), left=left, right=right, widths=widths, colour=colour))
