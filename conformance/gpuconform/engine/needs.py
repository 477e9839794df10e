"""What an area needs of a cluster."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gpuconform_clusters.existing import Permission
from gpuconform_clusters.kinds import Obj


@dataclass(frozen=True, kw_only=True)
class ClusterNeeds:
    crds: Sequence[Obj] = ()
    """Installed before the implementation starts, wherever the cluster has none of that name."""
    permissions: Sequence[Permission] = ()
    """What the user of an existing cluster needs, beyond the usual verbs on pods, nodes and the kinds of `crds`."""
    feature_gates: Mapping[str, bool] = field(default_factory=dict)
    """For a control plane that the kit creates. The target's `[cluster]` table has the last word."""
    runtime_config: Mapping[str, bool] = field(default_factory=dict)
    """API versions to switch on or off there."""
    controllers: Sequence[str] = ()
    """Those of kube-controller-manager that a `local` cluster has to run."""
    node_labels: Mapping[str, str] = field(default_factory=dict)
    """Those of a node that has GPUs."""
    gpu_resource: str = ""
    """What `world.add_nodes` counts GPUs in, if not `nvidia.com/gpu`."""
    owns: Sequence[Callable[[Obj, str], bool]] = ()
    """Each says whether a cluster-wide object belongs to the scenario with this id, though its name lacks that prefix.

    If its kind is recorded, such an object is in the scenario's history, and is deleted in its teardown.
    """


def combined(needs: Iterable[ClusterNeeds]) -> ClusterNeeds:
    every = list(needs)
    return ClusterNeeds(
        crds=[crd for each in every for crd in each.crds],
        permissions=[permission for each in every for permission in each.permissions],
        feature_gates={name: on for each in every for name, on in each.feature_gates.items()},
        runtime_config={name: on for each in every for name, on in each.runtime_config.items()},
        controllers=[name for each in every for name in each.controllers],
        node_labels={key: value for each in every for key, value in each.node_labels.items()},
        gpu_resource=next((each.gpu_resource for each in every if each.gpu_resource), "nvidia.com/gpu"),
        owns=[rule for each in every for rule in each.owns],
    )
