"""Which faults a target has promised to survive."""

from gpuconform.search.plans import AREAS
from gpuconform.steps.faults import CHANGES
from gpuconform.target.model import Target


def claimed_faults(target: Target, area: str) -> list[str]:
    """Gangs and claims have to survive all. Shares and plugins claim `api-faults` and `restart`."""
    api = area in ("gangs", "claims") or target.claims_feature("share", "api-faults")
    restarts = area in ("gangs", "claims") or target.claims_feature("share", "restart")
    kinds = ["refuse", "conflict", "lose", "lag", "break"] * api + ["kill"] * restarts
    # A quota counts no nodes, so only a scheduler that fits pods to them can be asked to follow their changes.
    follows_nodes = area != "gangs" or target.claims_feature("gang", "node-fit")
    return kinds + ["deny", *CHANGES * follows_nodes] * (api and area != "plugin")


def has_proxy(target: Target, area: str) -> bool:
    """The proxy, and a kill, need processes that the kit starts."""
    return any(each.role == AREAS[area].steps.role for each in target.deployment.process)
