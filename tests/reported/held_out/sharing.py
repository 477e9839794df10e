"""Reported bugs in the accounting of cards."""

from gpuconform_reference import resources
from gpuconform_reference.fields import dig
from gpuconform_reference.scheduler.cards import hami, model, volcano
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.ledger import Assignment, Stage
from gpuconform_reference.scheduler.writes import Bind
from mutants import HAMI, replaces
from reported import reported


@reported("volcano-sh/volcano#3824")
@replaces(Assignment.charge)
def forgets_which_whole_cards_bound_pods_have(original, assignment):
    """Pods that ask for whole cards, one after the other, are given the same card."""
    if assignment.stage is Stage.BOUND and volcano.NUMBER in assignment.pod.requests:
        return assignment.pod.requests
    return original(assignment)


@reported("Project-HAMi/HAMi@1e3d46c1", target=HAMI)
@replaces(model.place)
def takes_a_percentage_of_the_first_card_it_looks_at(original, ask, cards, free):
    """On a node with unequal cards, a percentage is worked out for one card and then booked on another."""
    if first := next((card for card in reversed(cards) if free(f"{card.id} slots") > 0), None):
        ask = tuple(want._replace(memory=want.memory + first.memory * want.percent // 100, percent=0) for want in ask)
    return original(ask, cards, free)


@reported("Project-HAMi/HAMi@5c1374fb", target=HAMI)
@replaces(Assignment.charge)
def charges_one_slot_for_all_of_a_pods_containers(original, assignment):
    """Containers of one pod on one card count as one tenant, so the card gets more than it has slots for."""
    return {name: 1 if name.endswith(" slots") else amount for name, amount in original(assignment).items()}


_registers = {}


@reported("Project-HAMi/HAMi@500fcef7", target=HAMI)
@replaces(hami.Hami.cards)
def reads_the_register_again_only_when_the_count_changes(original, dialect, node):
    """A change to a node's register goes unseen while the node's allocatable number of devices stays the same."""
    uid, count = node["metadata"]["uid"], dig(node, "status", "allocatable", hami.COUNT)
    known_count, known_cards = _registers.get(uid, (None, ()))
    if known_count != count or not known_cards:
        _registers[uid] = count, original(dialect, node)
    return _registers[uid][1]


_never_released = {}


@reported("Project-HAMi/HAMi@900e3a33", target=HAMI)
@replaces(Cluster.__init__)
def keeps_the_share_of_a_pod_deleted_before_its_bind(original, cluster, snapshot, *rest):
    """The share of a pod that is deleted between the decision and the bind stays booked for ever."""
    original(cluster, snapshot, *rest)
    for bind in snapshot.failed:
        if isinstance(bind, Bind) and bind.pod.ask and all(pod.uid != bind.pod.uid for pod in snapshot.pods):
            decision = cluster.settings.shares.read(bind.annotations, bind.pod.ask)
            _never_released[bind.pod.uid] = bind.node, model.charge(bind.pod.ask, decision)
    for node, charge in _never_released.values():
        if info := cluster.ledger.nodes.get(node):
            resources.add(info.now, charge)
            resources.add(info.later, charge)


@reported("Project-HAMi/HAMi@7c16fcce", target=HAMI)
@replaces(hami.Hami.write)
def writes_all_containers_cards_as_one_entry(original, dialect, pod, *rest):
    """The decision for a pod with two GPU containers gives all of the cards to the first, and none to the second."""
    written = original(dialect, pod, *rest)
    if sum(map(bool, pod.decision)) < 2:
        return written
    devices = written[hami.ALLOCATED]
    return {key: devices.replace(";", "") + ";" if value == devices else value for key, value in written.items()}
