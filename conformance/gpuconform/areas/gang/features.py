"""What the features for real jobs ask of a dialect, and of a cluster."""

from collections.abc import Collection, Iterator

from gpuconform.areas.common.templates import ObjectKind
from gpuconform.areas.gang.dialect import GangDialect
from gpuconform.areas.gang.spellings import Spelling

VOLUME_FEATURES = {"volumes", "volume-fit", "provisioning"}
TOPOLOGY_FEATURES = {"topology", "subgroup-topology", "topology-refill", "topology-preemption"}
QUOTA_FEATURES = {"queue-limit", "borrowing", "guarantee", "queue-hierarchy", "reserved-quota"}


def unspelt(dialect: GangDialect) -> dict[str, str]:
    """For each feature that the dialect cannot spell, what it lacks."""
    roles, subgroups, topology, quotas = dialect.roles, dialect.subgroups, dialect.topology, dialect.quotas
    within = _lack("topology", topology, "constraint")
    limit = _lack("quotas", quotas, "limit", "borrowable")
    guarantee = _lack("quotas", quotas, "guarantee")
    has_parents = quotas and (quotas.parent or quotas.listing)
    lacks = {
        "mixed-members": dialect.declares_one_shape and _lack("roles", roles, "requests"),
        "role-minimum": _lack("roles", roles, "minimum", "minimums"),
        "subgroups": _lack("subgroups", subgroups, "needed"),
        **dict.fromkeys(TOPOLOGY_FEATURES, within),
        "subgroup-topology": _lack("subgroups", subgroups, "constraint") or (not topology and within),
        "queue-limit": limit,
        "borrowing": guarantee or limit,
        "guarantee": guarantee,
        "queue-hierarchy": limit or (not has_parents and "has no [quotas.parent]"),
        "reserved-quota": _lack("quotas", quotas, "reserved", "lendable", "lends"),
    }
    return {feature: why for feature, why in lacks.items() if why}


def _lack(table: str, spelling: Spelling | None, *placeholders: str) -> str:
    if spelling is None:
        return f"has no [{table}]"
    wanted = " or ".join(f"{{{each}}}" for each in placeholders)
    return "" if any(map(spelling.uses, placeholders)) else f"never uses {wanted} under [{table}]"


def further_kinds(dialect: GangDialect, features: Collection[str]) -> Iterator[ObjectKind]:
    """Those that are made only for a target with these features."""
    if (topology := dialect.topology) and TOPOLOGY_FEATURES.intersection(features):
        yield from (*topology.layout.values(), *topology.queue.values())
    if (quotas := dialect.quotas) and QUOTA_FEATURES.intersection(features):
        yield from quotas.queue.values()
        yield from quotas.parent.values() if "queue-hierarchy" in features else ()
        yield from filter(None, [quotas.listing])
