"""A requirement, the files that list an area's requirements, and `--only`. An id never changes its meaning."""

import fnmatch
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpuconform.config.files import Model, read_toml, validate
from gpuconform_clusters.errors import BadInput, nearest

CORE = "core"
"""The feature that every target claims in each area for which it has a table."""
ID = re.compile(r"[A-Z][A-Z0-9]*-\d+")


@dataclass(frozen=True)
class Requirement:
    id: str
    level: str
    feature: str
    kind: str
    summary: str
    area: str
    rule: str = ""
    reason: str = ""
    source: str = ""
    only_if_claimed: bool = False

    @property
    def family(self) -> str:
        return family_of(self.id)

    @property
    def needs_feature(self) -> str:
        """Every cluster has failed writes and restarts, so those two features govern only recovery."""
        is_owed_by_all = self.kind == "safety" and self.feature in ("restart", "api-faults")
        return CORE if is_owed_by_all and not self.only_if_claimed else self.feature


class _Entry(Model):
    level: Literal["MUST", "SHOULD"]
    feature: str = CORE
    kind: Literal["safety", "liveness"]
    summary: str
    rule: str
    reason: str
    source: str
    only_if_claimed: bool = False


def family_of(id_: str) -> str:
    """The letters before the number."""
    return id_.partition("-")[0]


def read_requirements(paths: Iterable[Path], area: str) -> dict[str, Requirement]:
    """A file has a table for each id. Line breaks in its texts are read as spaces."""
    families: dict[str, dict[str, Requirement]] = {}
    for path in paths:
        for id_, table in read_toml(path).items():
            if not ID.fullmatch(id_):
                raise BadInput(f"{path}: {id_[:60]}: should be an id such as ACME-01")
            if id_ in (family := families.setdefault(family_of(id_), {})):
                raise BadInput(f"{path}: {id_}: another file of the area has this id")
            entry = validate(_Entry, table, f"{path}: {id_}")
            texts = {key: " ".join(text.split()) for key, text in entry if isinstance(text, str)}
            family[id_] = Requirement(id=id_, area=area, only_if_claimed=entry.only_if_claimed, **texts)
    return {id_: family[id_] for family in families.values() for id_ in sorted(family, key=lambda id_: (len(id_), id_))}


def is_selected(only: str | None, id_: str) -> bool:
    return only is None or any(fnmatch.fnmatchcase(id_, each.strip().upper()) for each in only.split(","))


def select(only: str | None, ids: Collection[str]) -> list[str]:
    """The ids that `--only` names, in their own order. Each of its comma-separated patterns has to match something."""
    for pattern in [] if only is None else [each.strip() for each in only.split(",") if each.strip()] or [""]:
        if not any(is_selected(pattern, id_) for id_ in ids):
            raise BadInput(f"--only: {pattern[:60]!r} matches no requirement; {nearest(pattern, ids)}")
    return [id_ for id_ in ids if is_selected(only, id_)]
