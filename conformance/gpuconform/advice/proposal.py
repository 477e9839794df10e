"""The tables that `detect` prints. Each also has the target file's other keys, so it can replace the old one."""

import textwrap
from collections.abc import Iterator, Mapping

import tomlkit
from tomlkit.items import Array

from gpuconform.advice.detection import Detection
from gpuconform.advice.pace import Pace
from gpuconform.config.area import AreaConfig
from gpuconform.config.files import read_toml
from gpuconform.config.target import Target
from gpuconform.judge.evidence import shortened
from gpuconform.report.text import one_line


def proposal(target: Target, found: Detection, pace: Pace, timing: Mapping[str, float]) -> str:
    data = read_toml(target.path)
    parts = [_comment(f"Put these in place of the tables of the same names in {target.argument}.")]
    for area in (each for each in target.areas if each.features):
        others = {key: value for key, value in data[area.name].items() if key != "features"}
        parts.append(_table(area.name, others | {"features": _features(area, found)}) + "".join(_left_out(area, found)))
    measured = f"It serves a probe in {pace.cycle:.2f} s, and the first after a start in {pace.start:.1f} s."
    told = measured + " That calls for no change." * (not timing)
    keys = data.get("timing", {}) | {key: f"{value:g}s" for key, value in timing.items()}
    parts.append(_comment(told) * bool(pace.start) + _table("timing", keys))
    parts.append(_table("expected-failures", found.waivers))
    if found.unsteady:
        ids = ",".join(sorted(found.unsteady))
        parts.append(
            _comment(
                f"These failed only while more was claimed. If that was a race, it shows with: --only {ids} --repeat 20"
            )
        )
    for result in (each for each in found.results if each.fails_the_run or each.leaves_the_run_open):
        why = shortened(one_line(result.message), 300)
        parts.append(_comment(f"{result.requirement} is {result.verdict}, which no table mends: {why}"))
    return "\n".join(parts)


def _features(area: AreaConfig, found: Detection) -> Array:
    listed = tomlkit.array()
    for name in _in_order(area):
        if (area.name, name) in found.claimed:
            listed.add_line(name, indent="  ", comment=str(found.standings.get((area.name, name), "not tried")))
    if listed:
        listed.add_line(indent="")
    return listed


def _left_out(area: AreaConfig, found: Detection) -> Iterator[str]:
    others = [name for name in _in_order(area) if (area.name, name) not in found.claimed]
    for name in others:
        if standing := found.standings.get((area.name, name)):
            yield _comment(f"Left out: {name} {standing}")
    if untried := [name for name in others if (area.name, name) not in found.standings]:
        yield _comment(f"Not tried, since no scenario of theirs could run or was selected: {', '.join(untried)}")


def _in_order(area: AreaConfig) -> list[str]:
    return list(dict.fromkeys(each.feature for each in area.requirements.values() if each.feature in area.features))


def _table(name: str, values: Mapping[str, object]) -> str:
    """Its own tables are inline, or a comment below it would seem to be theirs."""
    table = tomlkit.table()
    for key, value in values.items():
        if isinstance(value, dict):
            inline = tomlkit.inline_table()
            inline.update(value)
            value = inline
        table[key] = value
    return f"[{name}]\n{table.as_string()}"


def _comment(text: str) -> str:
    return (
        textwrap.fill(
            one_line(text),
            120,
            initial_indent="# ",
            subsequent_indent="#   ",
            break_on_hyphens=False,
            break_long_words=False,
        )
        + "\n"
    )
