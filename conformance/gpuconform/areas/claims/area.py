"""The area's description."""

from gpuconform.areas.claims import conditions, step_rules, volumes
from gpuconform.areas.claims.dialect import ClaimsDialect
from gpuconform.areas.claims.fixture import Claims
from gpuconform.areas.claims.planner import ClaimPlanner
from gpuconform.areas.claims.table import ClaimsSection, ClaimsTiming
from gpuconform.config.target import Target
from gpuconform.engine.area import Area
from gpuconform.engine.needs import ClusterNeeds
from gpuconform.judge.conditions import invariants_in
from gpuconform_clusters.existing import Permission

_CONTROLLER_PROCESS = """\
[[process]]
role = "controller"
command = ["bin/<name>-controller", "--kubeconfig={kubeconfig}"]
"""
_GRACES = """\
# The run waits out these graces. Start your controller with shorter ones, and say so here.
# lost-capacity-grace = "5m"
# attachment-grace = "2m"
"""


class ClaimsArea(Area):
    name = "claims"
    title = "Claims"
    position = 3
    table = ClaimsSection
    dialect = ClaimsDialect
    timing = ClaimsTiming
    roles = ("controller",)
    invariants = (*invariants_in(conditions), *invariants_in(step_rules))
    status_fields = ("attachedTo",)
    fixtures = (Claims,)
    planners = (ClaimPlanner,)
    starter_processes = (_CONTROLLER_PROCESS,)
    starter_timing = _GRACES

    def needs(self, target: Target) -> ClusterNeeds:
        dialect = target.tables[ClaimsDialect]
        statuses = [Permission(f"{kind.key}/status", "patch") for kind in (dialect.claim_kind, dialect.class_kind)]
        return ClusterNeeds(crds=dialect.crds(), permissions=[*statuses, *volumes.PERMISSIONS])


AREA = ClaimsArea()
