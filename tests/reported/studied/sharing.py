"""Reported bugs in the accounting of cards."""

from gpuconform_reference.scheduler import fitting, objects
from gpuconform_reference.scheduler.cards import model, volcano
from mutants import HAMI, replaces
from reported import reported


@reported("volcano-sh/volcano@ca94392e7")
@replaces(model.place)
def counts_up_to_the_number_of_healthy_cards(original, ask, cards, free):
    """With an unhealthy card on a node, the healthy card of the highest index gets no memory share."""
    if any(want.memory for want in ask):
        cards = cards[: sum(card.healthy for card in cards)]
    return original(ask, cards, free)


@reported("NVIDIA/KAI-Scheduler@da89ae53")
@replaces(fitting.fit)
def gives_a_share_the_cpu_of_terminating_pods(original, cluster, pod, node, free):
    """A pod with a GPU share is bound at once into CPU or memory that a terminating pod still holds."""
    if volcano.MEMORY not in pod.requests:
        return original(cluster, pod, node, free)
    later = cluster.ledger.nodes[node.name].free_later
    return original(
        cluster, pod, node, lambda name: max(free(name), later(name)) if name in ("cpu", "memory") else free(name)
    )


_nodes_with_cards, _is_counted = set(), {}


@replaces(objects.node)
def notes_whose_cards_are_known(original, *arguments, **keywords):
    node = original(*arguments, **keywords)
    if node.cards:
        _nodes_with_cards.add(node.name)
    return node


@reported("koordinator-sh/koordinator@7e76258c", target=HAMI, also=[notes_whose_cards_are_known])
@replaces(objects.pod)
def drops_the_share_of_a_pod_seen_before_its_nodes_cards(original, *arguments, **keywords):
    """A running pod that a starting scheduler sees before its node's cards is never charged, and its card overfills."""
    pod = original(*arguments, **keywords)
    counted = _is_counted.setdefault(pod.uid, not pod.node or pod.node in _nodes_with_cards)
    return pod if counted else pod._replace(decision=())
