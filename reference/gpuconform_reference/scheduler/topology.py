"""The domains, such as racks, in which a gang or a subgroup may be tried."""

from collections.abc import Collection, Mapping

from gpuconform_reference import affinity
from gpuconform_reference.fields import Obj, dig
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.ledger import Assignment
from gpuconform_reference.scheduler.objects import Domain, Pod

Nodes = frozenset[str] | None
"""None is the whole cluster."""


def domains(cluster: Cluster, tier: int, placed: Collection[Assignment]) -> list[Nodes]:
    """The narrowest first. Where members are placed already, that decides: nothing else has to survive a restart."""
    if not tier:
        return [None]
    allowed = sorted((each for each in cluster.snapshot.domains.values() if each.tier <= tier), key=lambda d: d.tier)
    found = dict.fromkeys(_nodes(cluster, each) for each in allowed)
    return [nodes for nodes in found if all(each.node in nodes for each in placed)]


def confined(pods: list[Pod], nodes: Nodes) -> list[Pod]:
    if nodes is None:
        return pods
    return [pod._replace(within=nodes if pod.within is None else pod.within & nodes) for pod in pods]


def _nodes(cluster: Cluster, domain: Domain) -> frozenset[str]:
    """A child has a lower tier, so a cycle leads nowhere."""
    nodes = (node for node in cluster.snapshot.nodes if _is_selected(domain.nodes, node.name, node.labels))
    lower = ((name, each) for name, each in cluster.snapshot.domains.items() if each.tier < domain.tier)
    children = (_nodes(cluster, each) for name, each in lower if _is_selected(domain.children, name, {}))
    return frozenset(node.name for node in nodes).union(*children)


def _is_selected(selectors: list[Obj], name: str, labels: Mapping[str, str]) -> bool:
    for each in selectors:
        wanted = dig(each, "labelMatch", "matchLabels")
        if dig(each, "exactMatch", "name") == name or (wanted and affinity.selects(wanted, labels)):
            return True
    return False
