"""The files that `gpuconform init` writes."""

import importlib.metadata
import json
import os
import re
import urllib.parse
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
import tomlkit

from gpuconform.cli.starter.chart import dockerfile_of, read_chart
from gpuconform.config.area import DialectSection
from gpuconform.config.dialects import load_dialect
from gpuconform.config.load import BUNDLED, bundled_targets
from gpuconform.config.requirements import CORE
from gpuconform.engine.area import Area
from gpuconform.engine.registry import installed_areas
from gpuconform_clusters.errors import BadInput, nearest

_TARGET, _JOB = "gpuconform.toml", ".github/workflows/gpuconform.yml"


def write_starter(
    folder: Path,
    name: str,
    dialects: Sequence[str],
    areas: Sequence[str] = (),
    chart: Path | None = None,
    shards: int = 1,
) -> list[Path]:
    """Returns what it wrote, the target file first."""
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise BadInput(f"--name: {name[:60]!r} is not a scheduler's name: use lower-case letters, digits and hyphens")
    chosen = _by_area(dialects) | dict.fromkeys(map(_area_without_dialects, areas), "")
    processes = dict.fromkeys(text for area in installed_areas() if area in chosen for text in area.starter_processes)
    roles = {role for area in chosen for role in area.roles}
    installed = read_chart(chart, folder, name, roles) if chart else None
    builds = {image: dockerfile_of(image, folder) for image in installed.own_images} if installed else {}
    values = {
        "chart": installed,
        "name": name,
        "dialects": chosen,
        "processes": [text.replace("<name>", name) for text in processes],
        "some_requirement": next(iter(next(iter(chosen)).requirements)),
        "features": {area: _features(area, dialect) for area, dialect in chosen.items()},
    }
    return _write(folder, {_TARGET: _rendered("target.toml.in", **values)}, builds, shards)


def copy_bundled(folder: Path, name: str, shards: int = 1) -> list[Path]:
    """A bundled target and the files that it names. Returns what it wrote, the target file first."""
    if name not in bundled_targets():
        raise BadInput(f"--from: {name[:60]!r} is not a bundled target; {nearest(name, bundled_targets())}")
    text = (BUNDLED / f"{name}.toml").read_text(encoding="utf-8")
    others = (path.relative_to(BUNDLED).as_posix() for path in sorted(BUNDLED.glob("*/*")))
    named = {each: (BUNDLED / each).read_text(encoding="utf-8") for each in others if each in text}
    return _write(folder, {_TARGET: text, **named}, {}, shards)


def _rendered(template: str, **values: object) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), trim_blocks=True, keep_trailing_newline=True)
    pages.filters["toml"] = lambda text: tomlkit.string(text).as_string()
    return pages.get_template(template).render(values)


def _write(folder: Path, files: Mapping[str, str], builds: Mapping[str, str], shards: int) -> list[Path]:
    """All of the files and the CI job, or none. `builds` has the Dockerfile of each image that the job builds."""
    job = _rendered("job.yml.in", source=_source(), builds=builds, shards=shards)
    texts = {folder / path: text for path, text in {**files, _JOB: job}.items()}
    if taken := [str(path) for path in texts if os.path.lexists(path)]:
        raise BadInput(f"{' and '.join(taken)}: already there, so nothing was written")
    try:
        for path in texts:
            path.parent.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise BadInput(f"{error.filename}: cannot be written: {error.strerror}") from None
    return list(texts)


def _by_area(dialects: Sequence[str]) -> dict[Area, str]:
    """A bare name is of the first area that has it."""
    valid = {f"{area.name}:{name}": (area, name) for area in installed_areas() for name in area.bundled_dialects}
    valid |= {name: (area, name) for area, name in reversed(valid.values())}
    chosen: dict[Area, str] = {}
    for text in dialects:
        if text.lower() not in valid:
            own = "for a file of your own, start from a bundled one such as volcano, and edit the target file"
            alike = [each for each in valid if (":" in each) == (":" in text)]
            advice = own if text.endswith(".toml") else nearest(text, alike)
            raise BadInput(f"--dialect: unknown dialect {text[:60]!r}; {advice}")
        area, name = valid[text.lower()]
        if chosen.setdefault(area, name) != name:
            raise BadInput(
                f"--dialect: {chosen[area]} and {name} are both {area.name} dialects; write AREA:NAME for another"
            )
    return chosen


def _area_without_dialects(name: str) -> Area:
    areas = {area.name: area for area in installed_areas()}
    if name not in areas:
        raise BadInput(f"--area: unknown area {name[:60]!r}; {nearest(name, areas)}")
    if areas[name].dialect:
        raise BadInput(f"--area: {name} needs a dialect, so write --dialect {name}:NAME")
    return areas[name]


def _features(area: Area, dialect: str) -> dict[str, list[str]]:
    ids: dict[str, list[str]] = {}
    unspelt = area.unspelt_features(load_dialect(area, DialectSection(dialect=dialect), Path())) if dialect else {}
    for each in area.requirements.values():
        if each.needs_feature != CORE and each.feature not in unspelt:
            ids.setdefault(each.feature, []).append(each.id)
    return ids


def _source() -> str:
    """The public git URL and commit that this kit was installed from, if it was. A credential in it is dropped."""
    try:
        origin = json.loads(importlib.metadata.distribution("gpuconform").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        return ""
    url, commit = urllib.parse.urlsplit(origin.get("url", "")), origin.get("vcs_info", {}).get("commit_id")
    source = f"git+https://{url.netloc.rpartition('@')[2]}{url.path}@{commit}"
    return source if url.scheme == "https" and commit and re.fullmatch(r"[\w+:/.@~%-]+", source) else ""
