"""The parts of a gang that have a minimum of their own: roles and subgroups."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from gpuconform_reference import affinity
from gpuconform_reference.scheduler.cluster import Cluster, Gang
from gpuconform_reference.scheduler.gang_dialects import Policy, Spec
from gpuconform_reference.scheduler.ledger import Assignment
from gpuconform_reference.scheduler.objects import Pod

Key = tuple[Policy, tuple[str, ...]]


class Subgroup(NamedTuple):
    policy: Policy
    pending: list[Pod]
    placed: list[Assignment]
    lacking: int


def spec_of(cluster: Cluster, gang: Gang) -> Spec:
    return cluster.spec_of(next((pod for pod in gang.members if not pod.finished), gang.members[0])) or Spec()


def key_of(spec: Spec, pod: Pod) -> Key | None:
    """None for a pod that is in no subgroup."""
    for policy in spec.policies:
        if affinity.selects(dict(policy.selector), pod.labels) and all(key in pod.labels for key in policy.keys):
            return policy, tuple(pod.labels[key] for key in policy.keys)
    return None


def short_roles(cluster: Cluster, gang: Gang, having: Iterable[Pod]) -> dict[str, int]:
    """How many each role lacks, if the gang has these pods and those that have succeeded."""
    if not (roles := spec_of(cluster, gang).roles):
        return {}
    counts = Counter(pod.role for pod in (*having, *_succeeded(gang)))
    return {role: minimum - counts[role] for role, minimum in roles if counts[role] < minimum}


def short_policies(cluster: Cluster, gang: Gang, having: Iterable[Pod]) -> Counter[Policy]:
    """The same, in whole subgroups."""
    if not (spec := spec_of(cluster, gang)).policies:
        return Counter()
    sizes = Counter(filter(None, (key_of(spec, pod) for pod in (*having, *_succeeded(gang)))))
    whole = Counter(policy for (policy, _), size in sizes.items() if size >= policy.size)
    return Counter({policy: policy.needed for policy in spec.policies}) - whole


def lacking(cluster: Cluster, gang: Gang, having: list[Pod]) -> int:
    """With these pods, at least how many more the gang needs for the minimums of its parts."""
    if not spec_of(cluster, gang).has_parts:
        return 0
    return sum(short_roles(cluster, gang, having).values()) + short_policies(cluster, gang, having).total()


def subgroups(cluster: Cluster, gang: Gang, pods: Iterable[Pod]) -> list[Subgroup]:
    """Those that these pending pods are in. One that is begun comes first."""
    spec, pending = spec_of(cluster, gang), dict[Key, list[Pod]]()
    for pod in pods if spec.policies else ():
        if key := key_of(spec, pod):
            pending.setdefault(key, []).append(pod)
    found = []
    for key, members in pending.items():
        placed = [each for each in cluster.placed(gang) if key_of(spec, each.pod) == key]
        done = sum(key_of(spec, pod) == key for pod in _succeeded(gang))
        found.append(Subgroup(key[0], members, placed, max(key[0].size - len(placed) - done, 0)))
    return sorted(found, key=lambda each: (not each.lacking, not each.placed))


def surplus(cluster: Cluster, gang: Gang, pods: list[Pod]) -> list[tuple[list[Pod], int]]:
    """Pods beyond the minimums, each with how many have to start together: one, or what a subgroup lacks."""
    if not pods:
        return []
    units = [(each.pending, each.lacking) for each in subgroups(cluster, gang, pods) if each.lacking]
    together = {pod.uid for members, _ in units for pod in members}
    return units + [([pod], 1) for pod in pods if pod.uid not in together]


def _succeeded(gang: Gang) -> list[Pod]:
    return [pod for pod in gang.members if pod.phase == "Succeeded"]
