"""What other areas may use of this one."""

from gpuconform.areas.gang.conditions import GANG_LABEL
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.gang import Gang
from gpuconform.areas.gang.pod_planner import PodPlanner
from gpuconform.areas.gang.pod_steps import PodSteps
from gpuconform.areas.gang.work import work_invariants
from gpuconform.areas.gang.work_steps import PRIORITIES, Order, Submission

__all__ = [
    "GANG_LABEL",
    "PRIORITIES",
    "Gang",
    "Gangs",
    "Order",
    "PodPlanner",
    "PodSteps",
    "Submission",
    "work_invariants",
]
