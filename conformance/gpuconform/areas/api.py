"""The public names for an area in a package of its own."""

from gpuconform.areas.common.probes import SchedulerProbes
from gpuconform.areas.common.steps import Steps, step
from gpuconform.config.area import DialectSection, Section
from gpuconform.config.files import Model, Seconds
from gpuconform.engine.area import Area, LaneState
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.needs import ClusterNeeds
from gpuconform.engine.plans import Planner, do
from gpuconform.judge.conditions import invariant
from gpuconform_clusters.existing import Permission
from gpuconform_clusters.kinds import Kind
from gpuconform_clusters.manifests import minimal_crd

__all__ = [
    "Area",
    "ClusterNeeds",
    "DialectSection",
    "Fixture",
    "Kind",
    "LaneState",
    "Model",
    "Permission",
    "Planner",
    "SchedulerProbes",
    "Seconds",
    "Section",
    "Steps",
    "do",
    "invariant",
    "minimal_crd",
    "step",
]
