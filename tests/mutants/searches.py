"""Programs that remember something false until they are restarted, and bugs that every generated scenario shows."""

from dataclasses import replace

from gpuconform_reference.claims import health, placement
from gpuconform_reference.fields import condition
from gpuconform_reference.scheduler import admission, fitting, objects
from gpuconform_reference.scheduler.gang_dialects import GangState
from mutants import mutant, replaces

WAS_DOWN, FIRST_UIDS, SEEN_RUNNING, GIVEN_UP = set(), {}, set(), set()


@mutant("GANG-50", neighbour="GANG-01", cases=("not-ready",))
@replaces(objects.node)
def never_uses_a_node_again_that_it_saw_not_ready(original, obj, settings):
    node = original(obj, settings)
    if condition(obj, "Ready").get("status") != "True":
        WAS_DOWN.add(node.name)
    return node._replace(allocatable={}) if node.name in WAS_DOWN else node


@mutant("GANG-50", neighbour="GANG-01", cases=("deleted",))
@replaces(objects.node)
def takes_a_node_that_returns_for_the_one_that_was_deleted(original, obj, settings):
    node, uid = original(obj, settings), obj["metadata"]["uid"]
    return node if FIRST_UIDS.setdefault(node.name, uid) == uid else node._replace(allocatable={})


@mutant("SHARE-60", neighbour="SHARE-01")
@replaces(objects.pod)
def misses_that_a_pod_which_it_saw_running_has_failed(original, obj, settings):
    pod = original(obj, settings)
    if pod.phase == "Running":
        SEEN_RUNNING.add(pod.uid)
    return pod._replace(phase="Running") if pod.uid in SEEN_RUNNING and pod.phase == "Failed" else pod


@replaces(admission.admit)
def gives_up_a_gang_that_found_no_room(original, cluster, gang):
    """Only the work `a`, since any other may overtake its node. That breaks no rule about restarts."""
    state = GangState.NO_ROOM if gang.key in GIVEN_UP else original(cluster, gang)
    if state is GangState.NO_ROOM and gang.members[0].name == "a-0":
        GIVEN_UP.add(gang.key)
    return state


def fit_as_if_empty(fit, cluster, pod, node):
    return fit(cluster, pod, node, lambda name: cluster.ledger.nodes[node.name].capacity.get(name, 0))


@mutant("GANG-51", neighbour="GANG-11")
@replaces(fitting.fit)
def compares_a_pod_with_the_size_of_the_node(original, cluster, pod, node, free):
    return fit_as_if_empty(original, cluster, pod, node)


@mutant("SHARE-61", neighbour="SHARE-01")
@replaces(fitting.fit)
def compares_a_share_with_the_size_of_the_card(original, cluster, pod, node, free):
    return fit_as_if_empty(original, cluster, pod, node)


@mutant("SET-21", neighbour="ATT-01")
@replaces(placement.has_room)
def finds_room_on_every_node_that_has_a_free_unit(original, draft, claims, node):
    return original(draft, [replace(claim, count=1) for claim in claims[:1]], node)


@mutant("SET-20", neighbour="NODE-02", cases=("deleted",))
@replaces(health.is_usable)
def knows_a_node_by_the_first_uid_of_its_name(original, draft, node, gpu_class):
    return FIRST_UIDS.setdefault(node.name, node.uid) == node.uid and original(draft, node, gpu_class)


@replaces(admission.admit)
def tries_nothing_else_while_a_gang_waits(original, cluster, gang):
    waits = any(
        cluster.pending(each) and not each.members[0].plain and each is not gang for each in cluster.gangs.values()
    )
    return GangState.NO_QUEUE if waits and len(gang.members) == 1 else original(cluster, gang)
