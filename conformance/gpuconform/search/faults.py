"""Which faults a target is given."""

from gpuconform.search.plans import AREAS
from gpuconform.steps.faults import CHANGES
from gpuconform.target.model import Target


def faults_for(target: Target, area: str) -> list[str]:
    """Every target meets failed writes and restarts. Its features decide only whether it owes progress after them."""
    # A quota counts no nodes, so only a scheduler that fits pods to them can be asked to follow their changes.
    follows_nodes = area != "gangs" or target.claims_feature("gang", "node-fit")
    return ["refuse", "conflict", "lose", "lag", "break", "kill"] + ["deny", *CHANGES * follows_nodes] * (
        area != "plugin"
    )


def has_proxy(target: Target, area: str) -> bool:
    """The proxy, and a kill, need processes that the kit starts."""
    return any(each.role == AREAS[area].steps.role for each in target.deployment.process)
