"""The shape of a target file, and a loaded target."""

import functools
import hashlib
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, create_model

from gpuconform.config.area import AreaConfig, Controllers
from gpuconform.config.deployment import Deployment
from gpuconform.config.files import Model, field_name
from gpuconform.config.requirements import Requirement
from gpuconform.config.tables import Tables
from gpuconform.config.timing import Timing
from gpuconform_clusters.node_roles import NODE_ROLES, title_of


def _kind(text: str) -> str:
    if not re.fullmatch(r"([a-z0-9.-]+/)?v[0-9][a-z0-9]*/[A-Z][A-Za-z0-9]*", text):
        raise ValueError(
            f"{text[:80]!r} should be an apiVersion and a kind, as in scheduling.run.ai/v1alpha2/BindRequest"
        )
    return text


class ClusterSection(Model):
    kubernetes: str | None = Field(default=None, pattern=r"^1\.\d+(\.\d+)?$", description='A version such as "1.34".')
    feature_gates: dict[str, bool] = {}
    runtime_config: dict[str, bool] = Field(default={}, description="API versions to switch on or off.")
    controllers: Controllers = ()


class Patches(Model):
    """Fields added to what the kit creates, in the shape of the object. The scenario's own fields win."""

    node: dict[str, Any] = {}
    pod: dict[str, Any] = {}
    namespace: dict[str, Any] = {}


class TargetFile(Deployment):
    """Describes an implementation."""

    schema_: Literal[1] = 1
    name: str = Field(min_length=1, max_length=200)
    version: str = Field(default="", max_length=200)
    scheduler_name: str = Field(default="default-scheduler", pattern=r"^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$")
    self_accounted_resources: tuple[str, ...] = Field(
        default=(), description="The scheduler keeps its own books of these, so a node's figure does not bind it."
    )
    private_network: bool = Field(
        default=False, description="Its processes run in a network of their own, with loopback alone."
    )
    records: tuple[Annotated[str, AfterValidator(_kind)], ...] = Field(
        default=(), description="Further kinds for the history, each as GROUP/VERSION/Kind."
    )
    variables: dict[str, str] = Field(
        default={}, description="What to put into each ${VARIABLE}, for who has not set it."
    )
    local: Deployment | None = None
    kind: Deployment | None = None
    existing: Deployment | None = None
    cluster: ClusterSection = ClusterSection()
    patch: Patches = Patches()
    timing: Timing = Timing()
    expected_failures: dict[str, str] = Field(default={}, description="ID, ID@ID, ID/CASE or ID:crash, and why.")

    def explained(self, problem: str, cluster: str) -> str:
        """A problem of that cluster's deployment, with the table that it is in, and what to put into a variable."""
        own: Deployment | None = getattr(self, cluster)
        table = f"{cluster}." if own and problem.partition("[")[0] in own.model_fields_set else ""
        lacking = re.search(r" variable (\w+) is (not set|empty)$", problem)
        advice = self.variables.get(lacking[1]) if lacking else None
        return table + problem + (f". Set it to {advice}" if advice else "")


@functools.cache
def target_file_model(areas: tuple[AreaConfig, ...]) -> type[TargetFile]:
    """`TargetFile` with each area's table and timing keys."""
    extras: list[Any] = [area.timing for area in reversed(areas) if area.timing]
    timing: type[Timing] = create_model("Timing", __base__=(*extras, Timing))
    tables: dict[str, Any] = {field_name(area.name): (area.table | None, None) for area in areas}
    return create_model("TargetFile", __base__=TargetFile, timing=(timing, timing()), **tables)


@dataclass(frozen=True)
class Target:
    argument: str
    """As the user named it."""
    path: Path
    file: TargetFile
    tables: Tables
    deployment: Deployment
    """For the chosen kind of cluster."""
    areas: tuple[AreaConfig, ...]
    """Those for which it has a table."""
    external: frozenset[str] = frozenset()
    """The roles that the user runs. Their processes are not in `deployment`."""
    services: Mapping[str, str] = field(default_factory=dict)
    """The port of each Service that a process stands behind."""

    @property
    def roles(self) -> set[str]:
        return self.deployment.roles | self.external

    def run_by_user(self, roles: Collection[str]) -> Self:
        processes = tuple(each for each in self.deployment.process if each.role not in roles)
        deployment = self.deployment.model_copy(update={"process": processes})
        return replace(self, deployment=deployment, external=frozenset(roles))

    @property
    def timing(self) -> Timing:
        return self.file.timing

    @property
    def digest(self) -> str:
        """The same on two machines that read the same file and dialects, wherever those lie."""
        described = [self.file.model_dump(mode="json"), self.tables.for_header()]
        return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()

    def has_role(self, role: str) -> bool:
        """With no roles declared at all, the implementation is taken to have each but those of a node."""
        roles = self.roles
        if any(role in area.implied_roles for area in self.areas):
            return True
        return role in roles if roles else role not in NODE_ROLES

    def why_unsupported(self, requirement: Requirement) -> str | None:
        if not requirement.area:
            return None
        area = next((each for each in self.areas if each.name == requirement.area), None)
        if area is None:
            return f"The target has no [{requirement.area}] table."
        if (role := area.role_of_family.get(requirement.family)) and not self.has_role(role):
            return f"The target has no {title_of(role)}."
        if not self.tables.claims(area.name, requirement.needs_feature):
            return f"The target does not claim the feature {requirement.feature}."
        return None
