"""Schedulers with a memory that outlives its cause, or that a restart should not have cleared."""

from gpuconform_reference.scheduler import admission, objects, removal, rounds
from gpuconform_reference.scheduler.gang_dialects import GangState
from mutants import mutant, replaces
from mutants.gangs import GPU, running_members_do_not_count
from mutants.shares import first_snapshot
from mutants.starts import notes_its_first_list

DROPPED, FORGOTTEN, FIRST_SPECS, FIRST_PODS, FIRST_CARDS, LAST_NODES = set(), set(), {}, {}, {}, {}


@mutant("SHARE-47", neighbour="SHARE-14", cases=("not-ready",))
@mutant("GANG-39", neighbour="GANG-13", cases=("not-ready",))
@replaces(objects.node)
def drops_a_node_that_is_not_ready_for_good(original, obj, settings):
    """As in volcano#1492."""
    node = original(obj, settings)
    if any(each["type"] == "Ready" and each["status"] != "True" for each in obj["status"].get("conditions", ())):
        DROPPED.add(node.name)
    return node._replace(allocatable={}) if node.name in DROPPED else node


@mutant("GANG-39", neighbour="GANG-13", cases=("cordoned", "without-gpus", "deselected"))
@replaces(objects.node)
def merges_each_update_of_a_node_into_what_it_knew(original, obj, settings):
    """What an update lacks, or sets to zero, stays as it was."""
    node = original(obj, settings)
    old = LAST_NODES.get(obj["metadata"]["uid"], node)
    allocatable = old.allocatable | {name: amount for name, amount in node.allocatable.items() if amount}
    cordons = [each for each in old.taints if each["key"].endswith("unschedulable")]
    node = node._replace(labels=old.labels | node.labels, allocatable=allocatable, taints=node.taints + cordons[:1])
    LAST_NODES[obj["metadata"]["uid"]] = node
    return node


@mutant("SHARE-47", neighbour="SHARE-14", cases=("unregistered",))
@mutant("GANG-39", neighbour="GANG-13", cases=("unregistered",))
@replaces(rounds.decide)
def forgets_a_nodes_pods_with_the_node(original, snapshot, memory, settings):
    nodes = {node.name for node in snapshot.nodes}
    FORGOTTEN.update(pod.uid for pod in snapshot.pods if pod.node in LAST_NODES.keys() - nodes)
    LAST_NODES.update(dict.fromkeys(nodes))
    return original(
        snapshot._replace(pods=[pod for pod in snapshot.pods if pod.uid not in FORGOTTEN]), memory, settings
    )


@mutant("SHARE-47", neighbour="SHARE-14", cases=("without-cards",))
@replaces(rounds.decide)
def makes_its_table_of_cards_afresh_when_their_number_changes(original, snapshot, memory, settings):
    changed = {node.name for node in snapshot.nodes if FIRST_CARDS.setdefault(node.name, node.cards) != node.cards}
    FIRST_CARDS.update((node.name, node.cards) for node in snapshot.nodes)
    FORGOTTEN.update(pod.uid for pod in snapshot.pods if pod.node in changed)
    pods = [pod._replace(decision=()) if pod.uid in FORGOTTEN else pod for pod in snapshot.pods]
    return original(snapshot._replace(pods=pods), memory, settings)


@mutant("SHARE-48", neighbour="SHARE-17")
@replaces(objects.node)
def only_ever_drops_cards(original, obj, settings):
    node = original(obj, settings)
    return node._replace(cards=node.cards[: len(FIRST_CARDS.setdefault(node.name, node.cards))])


@mutant("GANG-40", neighbour="GANG-02", cases=("more-members",))
@replaces(objects.group)
def keeps_a_groups_spec_under_its_name(original, obj, dialect):
    group = original(obj, dialect)
    return group._replace(spec=FIRST_SPECS.setdefault(group.path, group.spec))


@mutant("GANG-40", neighbour="GANG-02", cases=("larger-members",))
@replaces(objects.pod)
def keeps_a_pods_size_under_its_name(original, obj, settings):
    pod = original(obj, settings)
    return pod._replace(requests=FIRST_PODS.setdefault(pod.path, pod.requests))


@mutant("GANG-41", neighbour="GANG-03", also=[notes_its_first_list], cases=("waiting_gang",))
@replaces(admission.admit)
def queues_a_gang_only_when_a_member_is_added(original, cluster, gang):
    listed = {pod.uid for pod in first_snapshot(cluster.snapshot).pods if GPU in pod.requests}
    return GangState.INCOMPLETE if listed >= gang.memory.members else original(cluster, gang)


@mutant("GANG-41", neighbour="GANG-10", also=[notes_its_first_list], cases=("running_gang",))
@replaces(removal.remove_members)
def clears_up_the_gangs_that_it_did_not_admit_itself(original, cluster, gang):
    listed = {pod.uid for pod in first_snapshot(cluster.snapshot).pods if pod.node}
    gang.remember(to_delete=gang.memory.members & listed if len(gang.members) > 1 else frozenset())
    original(cluster, gang)


@replaces(removal._was_admitted)
def takes_a_gang_with_a_bound_member_for_admitted(original, cluster, gang):
    return any(pod.node for pod in gang.members)


@mutant("TXN-25", neighbour="GANG-01", also=[takes_a_gang_with_a_bound_member_for_admitted])
@replaces(admission.admit)
def counts_only_the_members_that_it_bound_itself(original, cluster, gang):
    return running_members_do_not_count.function(original, cluster, gang)


@mutant("SHARE-46", neighbour="SHARE-29")
@mutant("TXN-19", neighbour="TXN-15")
@replaces(admission.is_being_refused)
def always_tries_the_oldest_work_first(original, gang):
    """As in KAI-Scheduler#2075."""
    return False
