"""The area's description."""

from collections.abc import Collection, Iterator, Mapping

from gpuconform.areas.common.starter import SCHEDULER_PROCESS
from gpuconform.areas.dra import invariants, showing
from gpuconform.areas.dra.driver.fixture import Driver
from gpuconform.areas.dra.driver.slices import is_for_a_node_of
from gpuconform.areas.dra.fixture import Dra
from gpuconform.areas.dra.kinds import CLAIM, CLASS, KINDS, SLICE, TEMPLATE
from gpuconform.areas.dra.planner import DraPlanner
from gpuconform.areas.dra.table import DraSection
from gpuconform.config.area import Section
from gpuconform.config.target import Target
from gpuconform.engine.area import Area, LaneState, Style
from gpuconform.engine.needs import ClusterNeeds
from gpuconform.engine.permissions import to_manage
from gpuconform.judge.conditions import invariants_in
from gpuconform.judge.view import View
from gpuconform_clusters.existing import Permission
from gpuconform_clusters.kinds import Obj
from gpuconform_clusters.node_roles import DRIVER

_GATES = {
    "partitions": "DRAPartitionableDevices",
    "consumable-capacity": "DRAConsumableCapacity",
    "device-taints": "DRADeviceTaints",
}
_DRIVER_PROCESS = """\
# One for each node, with NODE_NAME and a fake NVML. Without it, the PREP requirements are unsupported.
# [[process]]
# role = "dra-driver"
# command = ["bin/<name>-driver"]
"""
_GATES_HINT = """\
# The features partitions, consumable-capacity and device-taints need feature gates. If your scheduler does too, give
# it the argument "--feature-gates={feature-gates}".
"""


class DraArea(Area):
    name = "dra"
    title = "Dynamic Resource Allocation"
    position = 4
    table = DraSection
    roles = ("scheduler", "controller", DRIVER)
    role_of_family = {"DRA": "scheduler", "PREP": DRIVER}
    acts = ("dra-registered", "dra-answer")
    invariants = invariants_in(invariants)
    fixtures = (Dra, Driver)
    planners = (DraPlanner,)
    starter_processes = (SCHEDULER_PROCESS, _GATES_HINT, _DRIVER_PROCESS)
    device_kinds = (CLAIM.key, SLICE.key)
    laneless_kinds = (SLICE.key, CLASS.key, TEMPLATE.key)

    def table_problems(self, tables: Mapping[str, Section]) -> Iterator[str]:
        own = tables[self.name]
        assert isinstance(own, DraSection)
        if "gang" not in tables and "gang-claims" in own.features:
            yield "features: 'gang-claims' cannot be tested without a [gang] table, which says how to declare a gang"
        if "gang" not in tables and own.queue_label:
            yield "queue-label: needs a [gang] table, whose dialect makes the queue"

    def needs(self, target: Target) -> ClusterNeeds:
        claimed = target.tables[DraSection].features
        has_taints = "device-taints" in claimed
        controllers = ["resourceclaim-controller", *["device-taint-eviction-controller"] * has_taints]
        return ClusterNeeds(
            permissions=[
                *(to_manage(kind.key, namespaced=kind.namespaced) for kind in KINDS),
                Permission(f"{CLAIM.key}/status", "patch"),
            ],
            feature_gates={gate: True for feature, gate in _GATES.items() if feature in claimed},
            # With the gate of taints, kube-scheduler waits for a list of DeviceTaintRules.
            runtime_config={f"{CLAIM.group}/v1alpha3": True} if has_taints else {},
            controllers=controllers if target.has_role("scheduler") else (),
            owns=[is_for_a_node_of],
        )

    def notices(self, target: Target, fixtures: Collection[str]) -> Iterator[str]:
        schedulers = [each for each in target.deployment.process if each.role == "scheduler"]
        given = " ".join(word for each in schedulers for word in (*each.command, *each.env.values()))
        lacking = [gate for gate in self.needs(target).feature_gates if gate not in given]
        if schedulers and lacking and "{feature-gates}" not in given and Dra.fixture_name in fixtures:
            yield f"The control plane gets {', '.join(lacking)}. If your scheduler needs them, pass {{feature-gates}}."

    def facts(self, obj: Obj) -> dict[str, str]:
        return showing.facts(obj)

    def standing(self, obj: Obj) -> tuple[Style, str] | None:
        return showing.standing(obj)

    def device_lanes(self, view: View, node: Obj) -> Iterator[LaneState]:
        return showing.device_lanes(view, node)


AREA = DraArea()
