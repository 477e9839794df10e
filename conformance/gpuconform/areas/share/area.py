"""The area's description."""

import collections
import contextlib
from collections.abc import Iterator

from gpuconform.areas.common.starter import SCHEDULER_PROCESS
from gpuconform.areas.gang.public import work_invariants
from gpuconform.areas.share import invariants
from gpuconform.areas.share.accounting import CardAccounting
from gpuconform.areas.share.card_use import placement_of
from gpuconform.areas.share.cards import GIB, Malformed, charges
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.fixture import Shares
from gpuconform.areas.share.planner import SharePlanner
from gpuconform.areas.share.plugin.fixture import Plugin
from gpuconform.areas.share.plugin.planner import PluginPlanner
from gpuconform.areas.share.table import ShareSection
from gpuconform.config.target import Target
from gpuconform.engine.area import Area, LaneState, fullness
from gpuconform.engine.needs import ClusterNeeds
from gpuconform.judge.conditions import invariants_in
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_clusters.manifests import minimal_crd
from gpuconform_clusters.node_roles import PLUGIN
from gpuconform_fixtures.objects import name_of, node_of, phase_of

_PLUGIN_PROCESS = """\
# One for each node, with NODE_NAME and a fake NVML. Without it, the HAND requirements are unsupported.
# [[process]]
# role = "device-plugin"
# command = ["bin/<name>-plugin"]
"""


class ShareArea(Area, CardAccounting):
    name = "share"
    title = "Shares"
    position = 2
    table = ShareSection
    dialect = ShareDialect
    roles = ("scheduler", PLUGIN)
    role_of_family = {"SHARE": "scheduler", "HAND": PLUGIN}
    invariants = (*invariants_in(invariants), *work_invariants("SHARE-10", "SHARE-20", "SHARE-32"))
    acts = ("registered", "devices", "allocate", "health-config-map", "reservation", "config-map-grant")
    fixtures = (Shares, Plugin)
    planners = (SharePlanner, PluginPlanner)
    starter_processes = (SCHEDULER_PROCESS, _PLUGIN_PROCESS)

    def unspelt_features(self, dialect: ShareDialect) -> dict[str, str]:
        names, one = dialect.resources, "sets resources.in-annotations, which gives a pod one share"
        lacks = {
            "multi-container": names.in_annotations and one,
            "init-container": names.in_annotations and one,
            "multi-card": not (names.shares_name_cards or names.share_cards) and "has no resources.share-cards",
            "percent": not names.percent and "has no resources.percent",
            "reservation": not dialect.reservation and "has no [reservation]",
        }
        return {feature: why for feature, why in lacks.items() if why}

    def needs(self, target: Target) -> ClusterNeeds:
        inventory = target.tables[ShareDialect].inventory
        crds = [minimal_crd(each.of, status=each.status_subresource) for each in [inventory.object] if each]
        return ClusterNeeds(crds=crds, node_labels=inventory.labels)

    def device_lanes(self, view: View, node: Obj) -> Iterator[LaneState]:
        try:
            cards = [card for card in view.tables[ShareDialect].cards(node) if card.mib]
        except Malformed:
            return
        used = collections.Counter[int]()
        for pod in view.pods_on(name_of(node)) if cards else ():
            used.update(_load(view, pod))
        for card in cards:
            text = f"{used[card.index] / GIB:.3g} of {card.mib / GIB:.3g} GiB"
            yield LaneState(f"card {card.index}", fullness(used[card.index], card.mib), text)

    def pod_details(self, view: View, pod: Obj) -> list[str]:
        return [f"{mib / GIB:.3g} GiB of card {index}" for index, mib in _load(view, pod).items()]


def _load(view: View, pod: Obj) -> dict[int, int]:
    """MiB by card."""
    dialect, node = view.tables[ShareDialect], view.get(NODE, node_of(pod))
    with contextlib.suppress(ValueError, IndexError):  # a decision that cannot be read is a finding of its own
        if node and dialect.has_decision(pod):
            placement = placement_of(view, pod, dialect.cards(node))
            return charges(dialect.request(pod), placement, initialised=phase_of(pod) == "Running")
    return {}


AREA = ShareArea()
