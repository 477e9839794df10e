"""Schedulers that are wrong in a general way, and others that are odd but legal. Each is a list of replacements."""

import random
import threading
import time

from gpuconform_reference.kube import ApiError
from gpuconform_reference.scheduler import admission, rounds, victims
from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.gang_dialects import GangState
from gpuconform_reference.scheduler.ledger import Ledger
from gpuconform_reference.scheduler.writer import Writer
from gpuconform_reference.scheduler.writes import Bind, Delete
from mutants import replaces

CYCLE, LATENESS, BACK_OFF = 5, 15, 25
ARRIVED, REFUSED = {}, {}
NEXT_CYCLE = [0.0]


def waits_for_a_gpu(pod):
    return not pod.node and any("/" in name for name in pod.requests)


def without(snapshot, is_hidden):
    return snapshot._replace(pods=[pod for pod in snapshot.pods if not is_hidden(pod)])


@replaces(admission.admit)
def hangs_at_the_first_pod_that_has_no_room(original, cluster, gang):
    """A probe may overtake the label that it selects. That is no pod that has to wait."""
    state = original(cluster, gang)
    if state is GangState.NO_ROOM and "probe" not in gang.members[0].name:
        threading.Event().wait()
    return state


@replaces(victims.choose)
def never_evicts(original, cluster, pod, *, rest):
    return None


@replaces(rounds.decide)
def is_late_for_gpu_pods(original, snapshot, memory, settings):
    def is_too_new(pod):
        return waits_for_a_gpu(pod) and snapshot.now < ARRIVED.setdefault(pod.uid, snapshot.now) + LATENESS

    return original(without(snapshot, is_too_new), memory, settings)


@replaces(Writer.send)
def gives_up_after_any_error(original, self, write):
    try:
        original(self, write)
    except ApiError:
        if not isinstance(write, Bind | Delete):
            raise


WRONG = {
    "hangs": [hangs_at_the_first_pod_that_has_no_room],
    "never-evicts": [never_evicts],
    "late-for-gpu-pods": [is_late_for_gpu_pods],
    "gives-up": [gives_up_after_any_error],
}


@replaces(admission.admit)
def looks_at_gpu_pods_once_in_a_cycle(original, cluster, gang):
    """What has room already keeps it in between."""
    if cluster.now >= NEXT_CYCLE[0]:
        NEXT_CYCLE[:] = cluster.now + CYCLE, cluster.now
    is_due = cluster.now == NEXT_CYCLE[1] or gang.memory.nominations or not any(map(waits_for_a_gpu, gang.members))
    return original(cluster, gang) if is_due else gang.memory.state or GangState.INCOMPLETE


@replaces(Ledger.search_order)
def draws_a_node_by_lot(original, self):
    return iter(random.sample(list(self.nodes.values()), len(self.nodes)))


@replaces(model.place)
def draws_a_card_by_lot(original, ask, cards, free):
    return original(ask, tuple(random.sample(cards, len(cards))), free)


@replaces(Writer._bind)
def writes_the_decision_before_the_binding(original, self, bind):
    if bind.annotations:
        self._client.patch(bind.pod.path, {"metadata": {"uid": bind.pod.uid, "annotations": bind.annotations}})
    original(self, bind._replace(annotations={}))


@replaces(Cluster.pending)
def backs_off_after_a_refused_binding(original, self, gang):
    REFUSED.update(dict.fromkeys(self.refused, self.now))
    return [pod for pod in original(self, gang) if self.now > REFUSED.get(pod.uid, -BACK_OFF) + BACK_OFF]


@replaces(Writer._delete)
def tells_a_victim_first(original, self, delete):
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    for pod in delete.pods:
        self._client.patch(f"{pod.path}/status", {"status": {"conditions": [condition]}}, "strategic-merge")
    time.sleep(0.2)
    original(self, delete)


LEGAL = {
    "gpu-cycle": [looks_at_gpu_pods_once_in_a_cycle],
    "by-lot": [draws_a_node_by_lot, draws_a_card_by_lot],
    "several-writes": [writes_the_decision_before_the_binding, tells_a_victim_first],
    "backs-off": [backs_off_after_a_refused_binding],
}
