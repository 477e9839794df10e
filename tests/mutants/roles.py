"""Schedulers that take a gang for so many equal pods."""

from gpuconform_reference.scheduler import admission, objects, parts
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.gang_dialects import GangState, Spec, Volcano
from mutants import mutant, replaces
from mutants.gangs import GPU, active


def admit_by_one_size(admit, cluster, gang, sample):
    free = sum(info.free_later(GPU) for info in cluster.ledger.nodes.values())
    is_too_large = not cluster.placed(gang) and sample.requests.get(GPU, 0) * cluster.quorum(gang) > free
    return GangState.NO_ROOM if is_too_large else admit(cluster, gang)


@mutant("ROLE-01", neighbour="GANG-01", cases=("launcher-first",))
@replaces(admission.admit)
def sizes_a_gang_by_its_latest_member(original, cluster, gang):
    return admit_by_one_size(original, cluster, gang, gang.members[-1])


@mutant("ROLE-01", neighbour="GANG-01", cases=("launcher-last",))
@replaces(admission.admit)
def sizes_a_gang_by_its_first_member(original, cluster, gang):
    return admit_by_one_size(original, cluster, gang, gang.members[0])


@mutant("ROLE-02", neighbour="GANG-02")
@replaces(objects.pod)
def lets_a_pod_with_no_gpu_take_the_fast_path(original, obj, settings):
    pod = original(obj, settings)
    return pod if GPU in pod.requests else pod._replace(gang=pod.uid, spec=Spec())


@mutant("ROLE-03", neighbour="ROLE-04")
@replaces(parts.short_roles)
def holds_a_minimum_against_the_pods_that_exist(original, cluster, gang, having):
    return original(cluster, gang, active(gang))


@mutant("ROLE-04", neighbour="ROLE-03")
@replaces(parts.short_roles)
def learns_of_roles_from_their_pods(original, cluster, gang, having):
    known = {pod.role for pod in gang.members}
    return {role: count for role, count in original(cluster, gang, having).items() if role in known}


@mutant("ROLE-05", neighbour="ROLE-03")
@replaces(admission._place_parts)
def fills_the_quorum_in_order_and_then_looks_at_roles(original, cluster, gang, needed, pods):
    """As in volcano#1725."""
    return original(cluster, gang, needed, pods[:needed] if parts.spec_of(cluster, gang).roles else pods)


@mutant("ROLE-06", neighbour="ROLE-03", cases=("binds_nobody",))
@replaces(Volcano.spec)
def starts_each_subgroup_as_a_gang_of_its_own(original, self, group):
    spec = original(self, group)
    policies = tuple(each._replace(needed=1) for each in spec.policies)
    return spec._replace(policies=policies, quorum=policies[0].size) if policies else spec


@mutant("ROLE-06", neighbour="ROLE-03", cases=("not_needed",))
@replaces(parts.subgroups)
def places_members_singly_once_the_gang_is_ready(original, cluster, gang, pods):
    is_ready = len(cluster.placed(gang)) >= cluster.quorum(gang)
    return [each._replace(lacking=0) if is_ready else each for each in original(cluster, gang, pods)]


@mutant("ROLE-07", neighbour="ROLE-02")
@replaces(Cluster.quorum)
def counts_a_pod_with_no_requests_as_placed(original, self, gang):
    return original(self, gang) - sum(pod.requests.keys() == {"pods"} for pod in self.pending(gang))


@mutant("ROLE-08", neighbour="TXN-11")
@replaces(parts.lacking)
def protects_only_the_total_of_a_running_gang(original, cluster, gang, having):
    return 0 if gang.memory.admitted else original(cluster, gang, having)
