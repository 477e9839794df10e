"""All that a gang declares, in no dialect."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gpuconform.areas.gang.domains import LEVELS
from gpuconform.areas.gang.quotas import MAIN_QUEUE
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import one_of


def short_name(name: str) -> str:
    """Of a role, a rack or a queue. It becomes a part of labels, and of the names of objects."""
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?", name):
        raise ValueError(f"{name!r} is not a name of up to 30 lower-case letters, digits and inner hyphens")
    return name


@dataclass(frozen=True)
class Role:
    """Like members of a gang."""

    size: int
    gpus: int = 1
    minimum: int = 0
    """How many of them the gang needs. If no role has one, the gang declares only its quorum."""
    patch: Obj = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (self.size > 0 and 0 <= self.minimum <= self.size):
            raise ValueError(f"a role of {self.size} cannot have a minimum of {self.minimum or 1}")


@dataclass(frozen=True)
class Subgroups:
    """Equal parts of a gang, `sub0`, `sub1` and so on, that each start whole."""

    count: int
    size: int
    needed: int
    within: str = ""
    """`rack` or `block`, if each has to be in one."""

    def __post_init__(self) -> None:
        if not (self.size > 0 and 0 < self.needed <= self.count):
            raise ValueError(f"a gang cannot need {self.needed} of {self.count} subgroups of {self.size}")

    @property
    def names(self) -> list[str]:
        return [f"sub{index}" for index in range(self.count)]


@dataclass(frozen=True, kw_only=True)
class Shape:
    quorum: int
    namespace: str
    limits: Mapping[str, int | str]
    patch: Obj = field(default_factory=dict)
    priority_class: str | None = None
    queue: str = MAIN_QUEUE
    timeout: float = 0
    alone: bool = False
    """The pods are no gang, and are only counted together."""
    roles: Mapping[str, Role] = field(default_factory=dict)
    subgroups: Subgroups | None = None
    within: str = ""
    claims: Sequence[str] = ()
    """The members take them in turn."""

    def __post_init__(self) -> None:
        if self.roles and self.subgroups:
            raise ValueError("a gang has roles or subgroups, and not both")
        if isinstance(self.claims, str):
            raise ValueError("claims is a list of names")
        for role in self.roles:
            short_name(role)
        for level in filter(None, (self.within, self.subgroups.within if self.subgroups else "")):
            one_of(level, *LEVELS)

    @property
    def level(self) -> str:
        """What the gang requires one of, or else each of its subgroups."""
        return self.within or (self.subgroups.within if self.subgroups else "")

    @property
    def parts(self) -> list[str]:
        """The role or subgroup of each member, by when it is created: role after role, but subgroups in turn."""
        if self.subgroups:
            return self.subgroups.names * self.subgroups.size
        return [name for name, role in self.roles.items() for _ in range(role.size)]
