"""What is required: each requirement's id, level, feature and sentence. Ids never change their meaning."""

import fnmatch
import functools
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from gpuconform_clusters.errors import BadInput, nearest

AREAS = ("gang", "share", "claims")
CORE = "core"


@dataclass(frozen=True)
class Requirement:
    id: str
    level: str
    feature: str
    kind: str
    summary: str
    area: str

    @property
    def needs_feature(self) -> str:
        """Every cluster has failed writes and restarts, so those two features govern only recovery."""
        return CORE if self.kind == "safety" and self.feature in ("restart", "api-faults") else self.feature


@functools.cache
def requirements() -> dict[str, Requirement]:
    return {
        id_: Requirement(id_, level, feature, kind, summary, area)
        for area in AREAS
        for id_, (level, feature, kind, summary) in tomllib.loads(
            (Path(__file__).parent / f"{area}.toml").read_text(encoding="utf-8")
        ).items()
    }


def features_of(area: str) -> set[str]:
    return {each.feature for each in requirements().values() if each.area == area} - {CORE}


def select(only: str | None, ids: Collection[str]) -> list[str]:
    """The ids that `--only` names, in their own order. Each of its comma-separated patterns has to match something."""
    if only is None:
        return list(ids)
    chosen: set[str] = set()
    for pattern in [each.strip() for each in only.split(",") if each.strip()] or [""]:
        matches = [id_ for id_ in ids if fnmatch.fnmatchcase(id_, pattern.upper())]
        if not matches:
            raise BadInput(f"--only: {pattern[:60]!r} matches no requirement; {nearest(pattern, ids)}")
        chosen.update(matches)
    return [id_ for id_ in ids if id_ in chosen]
