"""All that a gang declares, in no dialect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gpuconform.areas.gang.quotas import MAIN_QUEUE
from gpuconform_clusters.kinds import Obj


@dataclass(frozen=True)
class Role:
    """Like members of a gang."""

    size: int
    gpus: int = 1
    minimum: int = 0
    """How many of them the gang needs. If no role has one, the gang declares only its quorum."""
    patch: Obj = field(default_factory=dict)


@dataclass(frozen=True)
class Subgroups:
    """Equal parts of a gang, `sub0`, `sub1` and so on, that each start whole."""

    count: int
    size: int
    needed: int
    within: str = ""
    """`rack` or `block`, if each has to be in one."""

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

    @property
    def parts(self) -> list[str]:
        """The role or subgroup of each member, by when it is created: role after role, but subgroups in turn."""
        if self.subgroups:
            return self.subgroups.names * self.subgroups.size
        return [name for name, role in self.roles.items() for _ in range(role.size)]
