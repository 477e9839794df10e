"""The shape of a target file, and a loaded target."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from gpuconform.dialects.base import Section
from gpuconform.dialects.claims import ClaimsDialect
from gpuconform.dialects.gang import GangDialect, GangSection
from gpuconform.dialects.share import ShareDialect, ShareSection
from gpuconform.files import Model
from gpuconform.requirements import CORE, Requirement
from gpuconform.target.install import Deployment
from gpuconform.target.timing import Timing


class ClusterSection(Model):
    kubernetes: str | None = Field(default=None, pattern=r"^1\.\d+(\.\d+)?$", description='A version such as "1.34".')
    feature_gates: dict[str, bool] = {}
    runtime_config: dict[str, bool] = Field(default={}, description="API versions to switch on or off.")


class Patches(Model):
    """Fields added to what the kit creates, in the shape of the object. The scenario's own fields win."""

    node: dict[str, Any] = {}
    pod: dict[str, Any] = {}
    namespace: dict[str, Any] = {}


class TargetFile(Deployment):
    schema_: Literal[1] = 1
    name: str = Field(min_length=1, max_length=200)
    version: str = Field(default="", max_length=200)
    scheduler_name: str = Field(default="default-scheduler", pattern=r"^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$")
    gang: GangSection | None = None
    share: ShareSection | None = None
    claims: Section | None = None
    local: Deployment | None = None
    kind: Deployment | None = None
    existing: Deployment | None = None
    cluster: ClusterSection = ClusterSection()
    patch: Patches = Patches()
    timing: Timing = Timing()
    expected_failures: dict[str, str] = Field(default={}, description="ID, ID@ID, ID/CASE or ID:crash, and why.")


class Areas(Model):
    """All that checks may know of a target. A history's header holds it, so that the history stands alone."""

    gang: GangSection | None = None
    gang_dialect: GangDialect | None = None
    share: ShareSection | None = None
    share_dialect: ShareDialect | None = None
    claims: Section | None = None
    claims_dialect: ClaimsDialect | None = None

    @functools.cached_property
    def unlisted_resources(self) -> frozenset[str]:
        """What pods ask for but no node lists."""
        return frozenset(getattr(self.share_dialect, "unlisted_resources", ()))


@dataclass(frozen=True)
class Target:
    argument: str
    """As the user named it."""
    path: Path
    file: TargetFile
    areas: Areas
    deployment: Deployment
    """For the chosen kind of cluster."""

    @property
    def timing(self) -> Timing:
        return self.file.timing

    def has_role(self, role: str) -> bool:
        """With no roles declared at all, the implementation is taken to be a scheduler and its controllers."""
        roles = self.deployment.roles
        if role == "scheduler" and self.file.gang:
            return True
        return role in roles if roles else role != "device-plugin"

    def claims_feature(self, area: str, feature: str) -> bool:
        section: Section | None = getattr(self.file, area)
        return section is not None and (feature == CORE or feature in section.features)

    def why_unsupported(self, requirement: Requirement) -> str | None:
        area, family = requirement.area, requirement.id.partition("-")[0]
        if area and not self.claims_feature(area, CORE):
            return f"The target has no [{area}] table."
        if family == "HAND" and not self.has_role("device-plugin"):
            return "The target has no device plugin."
        if family == "SHARE" and not self.has_role("scheduler"):
            return "The target has no scheduler."
        if area and not self.claims_feature(area, requirement.needs_feature):
            return f"The target does not claim the feature {requirement.feature}."
        return None
