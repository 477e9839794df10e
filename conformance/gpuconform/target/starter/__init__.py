"""The files that `gpuconform init` writes."""

import importlib.metadata
import json
import os
import re
import urllib.parse
from collections.abc import Sequence
from pathlib import Path

import jinja2

from gpuconform.dialects.base import bundled_dialects
from gpuconform.requirements import AREAS, CORE, requirements
from gpuconform_clusters.errors import BadInput, nearest

_FILES = {"target.toml.in": "gpuconform.toml", "job.yml.in": ".github/workflows/gpuconform.yml"}


def write_starter(folder: Path, name: str, dialects: Sequence[str]) -> list[Path]:
    """Writes all of the files or none."""
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise BadInput(f"--name: {name[:60]!r} is not a scheduler's name: use lower-case letters, digits and hyphens")
    chosen = _by_area(dialects)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."), trim_blocks=True, keep_trailing_newline=True
    )
    values = {
        "name": name,
        "dialects": chosen,
        "bundled": {area: bundled_dialects(area) for area in chosen},
        "features": {area: _features(area) for area in chosen},
        "source": _source(),
    }
    texts = {folder / path: templates.get_template(template).render(values) for template, path in _FILES.items()}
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


def _by_area(dialects: Sequence[str]) -> dict[str, str]:
    """A bare name is of the first area that has it."""
    valid = {f"{area}:{name}": (area, name) for area in AREAS for name in bundled_dialects(area)}
    valid |= {name: (area, name) for area, name in reversed(valid.values())}
    chosen: dict[str, str] = {}
    for text in dialects:
        if text.lower() not in valid:
            own = "for a file of your own, start from a bundled one such as volcano, and edit the target file"
            alike = [each for each in valid if (":" in each) == (":" in text)]
            advice = own if text.endswith(".toml") else nearest(text, alike)
            raise BadInput(f"--dialect: unknown dialect {text[:60]!r}; {advice}")
        area, name = valid[text.lower()]
        if chosen.setdefault(area, name) != name:
            raise BadInput(
                f"--dialect: {chosen[area]} and {name} are both {area} dialects; write AREA:NAME for another"
            )
    return chosen


def _features(area: str) -> dict[str, list[str]]:
    ids: dict[str, list[str]] = {}
    for each in requirements().values():
        if each.area == area and each.needs_feature != CORE:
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
