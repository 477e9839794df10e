"""Schedulers that spread a gang which requires one domain, or that forget the domain when they evict."""

from gpuconform_reference.scheduler import admission, gang_dialects, parts, topology, victims
from gpuconform_reference.scheduler.gang_dialects import GangState
from mutants import mutant, replaces

TRIED = set()


@mutant("TOPO-01", neighbour="GANG-01", cases=("[rack",))
@replaces(topology.domains)
def gives_up_after_the_first_domain(original, cluster, tier, placed):
    return original(cluster, tier, placed)[:1]


@mutant("TOPO-01", neighbour="TOPO-02", cases=("[block",))
@replaces(topology._nodes)
def takes_only_the_direct_members_of_a_domain(original, cluster, domain):
    return original(cluster, domain._replace(children=[]))


@mutant("TOPO-02", neighbour="TOPO-01")
@replaces(topology.domains)
def widens_the_domain_until_the_gang_fits(original, cluster, tier, placed):
    return original(cluster, tier and tier + 1, placed)


@mutant("TOPO-03", neighbour="TOPO-02")
@replaces(gang_dialects._policy)
def reads_a_constraint_only_from_the_gang(original, policy):
    return original(policy)._replace(tier=0)


@mutant("TOPO-04", neighbour="TOPO-01")
@replaces(topology.domains)
def chooses_a_domain_afresh_for_each_attempt(original, cluster, tier, placed):
    return original(cluster, tier, ())


@replaces(topology.confined)
def notes_the_pods_that_it_has_tried(original, pods, nodes):
    TRIED.update(pod.uid for pod in pods)
    return original(pods, nodes)


@mutant("TOPO-04", neighbour="TOPO-01", also=[notes_the_pods_that_it_has_tried], cases=("restart",))
@replaces(topology.domains)
def keeps_the_domain_of_a_gang_only_in_memory(original, cluster, tier, placed):
    """As in volcano#3877."""
    return original(cluster, tier, [each for each in placed if each.pod.uid in TRIED])


@mutant("TOPO-05", neighbour="TXN-03")
@replaces(victims.choose)
def never_preempts_for_a_gang_with_a_constraint(original, cluster, pod, *, rest):
    """As in volcano#4374."""
    return original(cluster, pod, rest=rest) if pod.within is None else None


@mutant("TOPO-06", neighbour="TOPO-05")
@replaces(admission._attempt)
def chooses_victims_without_the_constraint(original, cluster, gang, pods, needed):
    state = original(cluster, gang, pods, needed)
    is_confined = state is GangState.NO_ROOM and parts.spec_of(cluster, gang).tier
    if is_confined and (trial := admission._place_parts(cluster, gang, needed, pods)):
        trial.discard()
        for victim in trial.victims:
            cluster.delete([victim.pod], "Evict", "evicted to make room")
    return state
