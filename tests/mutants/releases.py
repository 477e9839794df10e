"""Schedulers that give a share back too early, twice or never."""

import threading
import time
from contextlib import suppress

from gpuconform_reference.informer import Informer
from gpuconform_reference.kube import ApiError
from gpuconform_reference.scheduler import admission, objects
from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.gang_dialects import GangState
from gpuconform_reference.scheduler.ledger import Assignment
from gpuconform_reference.scheduler.shell import Scheduler
from gpuconform_reference.scheduler.transaction import Transaction
from gpuconform_reference.scheduler.writes import Bind
from mutants import leaks, mutant, replaces

PARKED, TO_RELEASE = {}, []


def keep_charged(pod, *, times=1):
    amounts = model.charge(pod.ask, pod.decision)
    leaks.LEAKED[pod.uid] = pod.node, {name: amount * times for name, amount in amounts.items()}


@mutant("SHARE-08", neighbour="SHARE-09", also=[leaks.keeps_leaks], cases=("graceful",))
@replaces(Scheduler._note_deletion)
def frees_a_card_at_the_terminal_phase_and_again_at_the_deletion(original, self, old, new):
    original(self, old, new)
    if old.finished and new is None:
        keep_charged(old, times=-1)


@mutant("SHARE-08", neighbour="SHARE-09", also=[leaks.keeps_leaks])
@replaces(Cluster.__init__)
def deletion_leaks(original, self, snapshot, memory, settings):
    for pod in snapshot.deleted:
        keep_charged(pod)
    original(self, snapshot, memory, settings)


@mutant("SHARE-09", neighbour="SHARE-08")
@replaces(objects.Pod.finished)
def finished_pods_keep_their_cards(original, self):
    return original(self) and not self.decision


@mutant("SHARE-10", neighbour="SHARE-08")
@replaces(Assignment.charge)
def frees_cards_when_deletion_starts(original, self):
    return self.pod.requests if self.leaving else original(self)


@mutant("SHARE-15", neighbour="SHARE-08", also=[leaks.keeps_leaks])
@replaces(Cluster.__init__)
def keys_its_cache_by_name(original, self, snapshot, memory, settings):
    """It works off deletions when it next needs room. One whose name is in the cache again passes for an update."""
    TO_RELEASE.extend(snapshot.deleted)
    if any(pod.ask and not pod.node for pod in snapshot.pods):
        cache = {pod.path: pod for pod in snapshot.pods if pod.active}
        for pod in TO_RELEASE:
            if pod.path in cache:
                keep_charged(pod)
        TO_RELEASE.clear()
    original(self, snapshot, memory, settings)


@mutant("SHARE-23", neighbour="SHARE-08", also=[leaks.keeps_leaks])
@replaces(Cluster.__init__)
def whole_cards_leak(original, self, snapshot, memory, settings):
    for pod in snapshot.deleted:
        if pod.ask and not pod.ask[0].memory:
            keep_charged(pod)
    original(self, snapshot, memory, settings)


@mutant("SHARE-29", neighbour="SHARE-08", also=[leaks.keeps_leaks])
@replaces(Cluster.__init__)
def failed_bind_leaks(original, self, snapshot, memory, settings):
    for write in snapshot.failed:
        if isinstance(write, Bind) and write.pod.ask:
            decision = settings.shares.read(write.annotations, write.pod.ask)
            leaks.LEAKED[write.pod.uid] = write.node, model.charge(write.pod.ask, decision)
    original(self, snapshot, memory, settings)


@mutant("SHARE-33", neighbour="SHARE-08")
@replaces(Informer._replace_all)
def new_list_removes_nothing(original, self, listed):
    original(self, self._objects | listed)


@mutant("SHARE-33", neighbour="SHARE-08", also=[new_list_removes_nothing])
@replaces(Scheduler.run)
def also_polls_a_list_on_the_side(original, self):
    """As for its metrics. That list is no reason for its old watch to go on."""

    def poll():
        while True:
            with suppress(ApiError):
                self._client.get("/api/v1/pods")
            time.sleep(0.1)

    threading.Thread(target=poll, daemon=True).start()
    original(self)


@mutant("SHARE-34", neighbour="SHARE-32", also=[leaks.keeps_leaks])
@replaces(Transaction.discard)
def discard_keeps_the_cards(original, self):
    original(self)
    for assignment in self.assignments:
        leaks.leak_cards(assignment)


@mutant("SHARE-43", neighbour="SHARE-08")
@replaces(admission._attempt)
def a_release_wakes_nobody(original, cluster, gang, pods, needed):
    """A pod that found no room is tried again only when a node has changed."""
    nodes = [node._replace(version="", lock=None) for node in cluster.snapshot.nodes]
    if PARKED.get(gang.key) == nodes:
        return GangState.NO_ROOM
    state = original(cluster, gang, pods, needed)
    if state is GangState.NO_ROOM:
        PARKED[gang.key] = nodes
    return state
