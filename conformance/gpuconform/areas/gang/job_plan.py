"""What `explore` mixes into a plan for gangs, where the target claims it: launchers, volumes, racks and quotas."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpuconform.areas.common.planner import Made, without_defaults
from gpuconform.areas.gang.pod_planner import PodPlanner
from gpuconform.engine.plans import Step

_RACKS = ("a1", "a1", "a2", "b1")
_PLAIN = {"gpus", "present", "priority", "preempts", "queue", "local", "provisioned"}


class JobPlan:
    """Only a scheduler that fits pods to nodes can be asked to mix racks or volumes with everything else."""

    def __init__(self, planner: PodPlanner) -> None:
        self._planner = planner
        self.queues: list[str] = []
        on_nodes = ["volumes", "provisioning", "topology"] * planner.claims("node-fit")
        features = ("mixed-members", "queue-limit", *on_nodes)
        self._uses = {feature for feature in features if planner.claims(feature) and planner.chance(25)}

    def quotas(self, nodes: Sequence[Made]) -> list[Step]:
        """Their guarantees fit on the first nodes."""
        left, steps = sum(each.args[1] for each in nodes if isinstance(each, Step)), []
        for _ in range(self._planner.number(1, 2) if "queue-limit" in self._uses else 0):
            self.queues.append(self._planner.new_name("q"))
            left -= (guarantee := self._planner.number(min(left, 1), min(left, 4)))
            more = self._planner.pick((0, 2, None)) if self._planner.claims("borrowing") else 0
            steps.append(
                Step("quota", (self.queues[-1], guarantee), {} if more is None else {"limit": guarantee + more})
            )
        return steps

    def node_traits(self) -> dict[str, Any]:
        return {"rack": self._planner.pick(_RACKS)} if "topology" in self._uses else {}

    def traits(self) -> dict[str, Any]:
        pick, local = self._planner.pick, self._now("volumes") and self._planner.pick(self._planner.nodes)
        return without_defaults(
            queue=self.queues and pick(["", *self.queues, *self.queues]),
            local=local,
            provisioned=not local and self._now("provisioning"),
        )

    def gang_traits(self, others: Mapping[str, Any]) -> dict[str, Any]:
        return without_defaults(
            within=self._now("topology") and self._planner.pick(("rack", "rack", "block")),
            launcher=others.keys() <= _PLAIN and self._now("mixed-members"),
        )

    def writes(self) -> list[str]:
        writes = {"volumes": "update persistentvolumes", "provisioning": "update persistentvolumeclaims"}
        return [write for feature, write in writes.items() if feature in self._uses] + ["delete pods"] * bool(
            self.queues
        )

    def _now(self, feature: str) -> bool:
        return feature in self._uses and self._planner.chance(60)
