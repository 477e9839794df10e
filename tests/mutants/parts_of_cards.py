"""Broken shares on several cards, percentages and reservations."""

from contextlib import suppress

from gpuconform_reference.kube import ApiError
from gpuconform_reference.scheduler import groups, reserving, rounds
from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.cards.hami import Hami
from gpuconform_reference.scheduler.cards.kai import NAMESPACE
from gpuconform_reference.scheduler.cluster import Cluster
from mutants import HAMI, KAI, mutant, replaces

EVER_BOUND = set()


@mutant("SHARE-37", neighbour="SHARE-04", target=HAMI)
@replaces(Hami.read)
def charges_a_containers_first_card_alone(original, self, annotations, ask):
    return tuple(slices[:1] for slices in original(self, annotations, ask))


@mutant("SHARE-37", neighbour="SHARE-04", target=HAMI)
@replaces(model.place)
def takes_the_best_card_for_each_of_several(original, ask, cards, free):
    decision = original(ask, cards, free)
    return decision and tuple(slices[:1] * len(slices) for slices in decision)


@mutant("SHARE-38", neighbour="SHARE-04", target=HAMI)
@replaces(Cluster.assignment)
def books_whole_percents_rounded_down(original, self, pod, placement, stage):
    """As Koordinator does for a request in bytes."""
    info = self.ledger.nodes.get(placement.node)
    sizes = {card.id: card.memory for card in info.node.cards} if info and pod.node else {}

    def rounded(piece):
        size = sizes.get(piece.card)
        return piece._replace(memory=piece.memory * 100 // size * size // 100) if size else piece

    decision = tuple(tuple(map(rounded, slices)) for slices in placement.decision)
    return original(self, pod, placement._replace(decision=decision), stage)


@mutant("SHARE-39", neighbour="SHARE-04", target=KAI)
@replaces(reserving.reserve)
def takes_the_first_card_when_no_answer_comes(original, client, node, group):
    reserving.PATIENCE = 0.3
    with suppress(ApiError):
        return original(client, node, group)
    return "0"


@mutant("SHARE-39", neighbour="SHARE-04", target=KAI)
@replaces(reserving.grant)
def grants_by_the_groups_place_in_the_decision(original, client, bind, cards):
    original(client, bind, [str(place) for place in range(len(cards))])


@mutant("SHARE-40", neighbour="SHARE-39", target=KAI, cases=("finished",))
@replaces(groups.unused_reservations)
def takes_a_finished_pod_for_a_user(original, snapshot, assigned):
    return original(snapshot, [*assigned, *(pod.decision for pod in snapshot.pods if pod.finished)])


@mutant("SHARE-40", neighbour="SHARE-39", target=KAI, cases=("deleted", "never_bound"))
@replaces(rounds.end_reservations)
def looks_only_when_a_pod_finishes(original, cluster):
    if any(pod.phase == "Succeeded" for pod in cluster.snapshot.pods):
        original(cluster)


@mutant("SHARE-40", neighbour="SHARE-39", target=KAI, cases=("never_bound",))
@replaces(groups.unused_reservations)
def ends_only_the_groups_of_bound_pods(original, snapshot, assigned):
    bound = (pod for pod in snapshot.pods if pod.node and pod.namespace != NAMESPACE)
    EVER_BOUND.update(piece.card for pod in bound for slices in pod.decision for piece in slices)
    return [pod for pod in original(snapshot, assigned) if pod.decision[0][0].card in EVER_BOUND]


@replaces(groups.unused_reservations)
def ends_a_reservation_once_its_pod_runs(original, snapshot, assigned):
    running = [pod.decision for pod in snapshot.pods if pod.phase == "Running" and pod.ask]
    return original(snapshot, [each for each in assigned if each not in running])


@replaces(rounds.end_reservations)
def deletes_a_running_share(original, cluster):
    original(cluster)
    for pod in cluster.snapshot.pods:
        if pod.phase == "Running" and pod.ask and not cluster.is_leaving(pod):
            cluster.delete([pod], "Moved", "to make the cluster more compact")


@replaces(Hami.write)
def drops_the_entries_of_plain_containers(original, self, pod, now):
    return original(self, pod._replace(decision=tuple(filter(None, pod.decision))), now)
