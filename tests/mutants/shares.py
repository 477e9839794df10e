"""Broken card accounting. Several are faults that real schedulers have had."""

import time
from contextlib import suppress

from gpuconform_reference import resources
from gpuconform_reference.informer import Informer
from gpuconform_reference.kube import ApiError
from gpuconform_reference.scheduler import admission, fitting, objects, rounds, victims
from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.cards.aliyun import PREFIX, Aliyun
from gpuconform_reference.scheduler.cards.hami import Hami
from gpuconform_reference.scheduler.cards.volcano import Volcano
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.lease import Lease
from gpuconform_reference.scheduler.ledger import Assignment, Placement, Stage
from gpuconform_reference.scheduler.transaction import Transaction
from gpuconform_reference.scheduler.writer import Writer
from gpuconform_reference.scheduler.writes import Bind, Patch
from mutants import HAMI, PFNET, leaks, mutant, replaces
from mutants.gangs import commit_short_quorum

CHARGED, DECIDED, FIRST_CARDS, LAST_LABELS, RELEASED = {}, {}, {}, {}, {}
FORGOTTEN, OWN = set(), set()
SNAPSHOTS, LED_SINCE = [], []


def first_snapshot(snapshot):
    SNAPSHOTS[1:] = [snapshot]
    return SNAPSHOTS[0]


def each_slice(decision, change):
    return tuple(tuple(map(change, slices)) for slices in decision)


def without_decisions(snapshot, which):
    return snapshot._replace(pods=[pod._replace(decision=()) if which(pod) else pod for pod in snapshot.pods])


def leak_at_deletion(cluster, when=lambda pod: True):
    """The pods that were charged in the last round, and are gone in this one, leave their cards charged."""
    for uid in CHARGED.keys() - {pod.uid for pod in cluster.snapshot.pods}:
        if when(CHARGED[uid].pod):
            leaks.leak_cards(CHARGED[uid])
    CHARGED.clear()
    CHARGED.update((uid, each) for uid, each in cluster.ledger.assignments.items() if each.decision)
    for node, amounts in leaks.LEAKED.values():
        leaks.charge(cluster, node, amounts)


def patch_decision(writer, bind):
    writer._client.patch(bind.pod.path, {"metadata": {"annotations": bind.annotations}})


@mutant("SHARE-01", neighbour="SHARE-27")
@replaces(model.equal_cards)
def counts_cards_from_one(original, node, *, count, memory, unhealthy=""):
    return original(node, count=count, memory=memory, unhealthy=unhealthy)[1:]


@mutant("SHARE-02", neighbour="SHARE-01")
@replaces(Writer._bind)
def decides_after_the_bind(original, self, bind):
    original(self, bind._replace(annotations={}))
    patch_decision(self, bind)


@mutant("SHARE-03", neighbour="SHARE-02")
@replaces(model.equal_cards)
def numbers_cards_from_one(original, node, *, count, memory, unhealthy=""):
    cards = original(node, count=count, memory=memory, unhealthy=unhealthy)
    return tuple(card._replace(id=str(int(card.id) + 1)) for card in cards)


@replaces(Hami.read)
def reads_gib_for_mib(original, self, annotations, ask):
    return each_slice(original(self, annotations, ask), lambda piece: piece._replace(memory=piece.memory * 1024))


@mutant("SHARE-03", neighbour="SHARE-06", target=HAMI, also=[reads_gib_for_mib])
@replaces(Hami.write)
def records_gib_for_mib(original, self, pod, now):
    decision = each_slice(pod.decision, lambda piece: piece._replace(memory=piece.memory // 1024))
    return original(self, pod._replace(decision=decision), now)


@mutant("SHARE-04", neighbour="SHARE-05")
@replaces(Assignment.charge)
def accounts_by_node_only(original, self):
    return self.pod.requests


@mutant("SHARE-04", neighbour="SHARE-06", target=HAMI)
@replaces(Hami.cards)
def gives_every_card_the_first_ones_size(original, self, node):
    cards = original(self, node)
    return tuple(card._replace(memory=cards[0].memory) for card in cards)


@mutant("SHARE-05", neighbour="SHARE-04")
@replaces(model.place)
def an_idle_card_takes_anything(original, ask, cards, free):
    idle = {f"{card.id} memory" for card in cards if free(f"{card.id} slots") == card.slots}
    return original(ask, cards, lambda name: float("inf") if name in idle else free(name))


@mutant("SHARE-06", neighbour="SHARE-04")
@replaces(model.place)
def never_fills_a_card(original, ask, cards, free):
    return original(ask, cards, lambda name: free(name) - 1)


@replaces(fitting.find)
def keeps_its_first_decision(original, cluster, pod, *, later):
    DECIDED[pod.uid] = DECIDED.get(pod.uid) or original(cluster, pod, later=later)
    return DECIDED[pod.uid]


@mutant("SHARE-07", neighbour="SHARE-24", also=[keeps_its_first_decision])
@replaces(Assignment.charge)
def charges_cards_only_once_bound(original, self):
    return original(self) if self.stage is Stage.BOUND else self.pod.requests


@mutant("SHARE-08", neighbour="SHARE-09")
@replaces(Cluster.__init__)
def deletion_leaks(original, self, snapshot, memory, settings):
    original(self, snapshot, memory, settings)
    leak_at_deletion(self)


@mutant("SHARE-09", neighbour="SHARE-08")
@replaces(objects.Pod.finished)
def finished_pods_keep_their_cards(original, self):
    return original(self) and not self.decision


@mutant("SHARE-10", neighbour="SHARE-08")
@replaces(Assignment.charge)
def frees_cards_when_deletion_starts(original, self):
    return self.pod.requests if self.leaving else original(self)


@mutant("SHARE-11", neighbour="SHARE-14")
@replaces(Cluster.__init__)
def decides_afresh_after_a_restart(original, self, snapshot, memory, settings):
    original(self, snapshot, memory, settings)
    for info in self.ledger.nodes.values() if snapshot is first_snapshot(snapshot) else ():
        for pod in [each.pod for each in info.assignments.values() if each.decision]:
            if decision := model.place(pod.ask, info.node.cards, info.free_now):
                placed = model.Placed(info.node.name, info.node.cards, pod.containers, decision)
                self.writes.append(Patch(pod.path, {"metadata": {"annotations": settings.shares.write(placed, 0)}}))


@mutant("SHARE-12", neighbour="SHARE-04")
@replaces(fitting.fit)
def skips_the_check_on_a_node_without_cards(original, cluster, pod, node, free):
    return original(cluster, pod if node.cards else pod._replace(ask=()), node, free)


@mutant("SHARE-13", neighbour="SHARE-04")
@replaces(model.place)
def subtracts_unsigned(original, ask, cards, free):
    return original(ask, cards, lambda name: free(name) % (1 << 64))


@mutant("SHARE-14", neighbour="SHARE-04")
@replaces(rounds.decide)
def node_update_resets_cards(original, snapshot, memory, settings):
    updated = {node.name for node in snapshot.nodes if LAST_LABELS.get(node.name, node.labels) != node.labels}
    LAST_LABELS.update((node.name, node.labels) for node in snapshot.nodes)
    FORGOTTEN.update(pod.uid for pod in snapshot.pods if pod.node in updated)
    return original(without_decisions(snapshot, lambda pod: pod.uid in FORGOTTEN), memory, settings)


@mutant("SHARE-15", neighbour="SHARE-08")
@replaces(Cluster.__init__)
def releases_each_name_once(original, self, snapshot, memory, settings):
    original(self, snapshot, memory, settings)
    leak_at_deletion(self, lambda pod: RELEASED.setdefault(pod.path, pod.uid) != pod.uid)


@mutant("SHARE-16", neighbour="SHARE-13")
@replaces(fitting.fit)
def one_bad_decision_stops_all(original, cluster, pod, node, free):
    if pod.ask and any(each.pod.ask and not each.decision for each in cluster.ledger.assignments.values()):
        return "the use of cards cannot be worked out"
    return original(cluster, pod, node, free)


@mutant("SHARE-17", neighbour="SHARE-14")
@replaces(objects.node)
def caches_cards_for_good(original, obj, settings):
    node = original(obj, settings)
    FIRST_CARDS[node.name] = FIRST_CARDS.get(node.name) or node.cards
    return node._replace(cards=FIRST_CARDS[node.name])


@mutant("SHARE-18", neighbour="SHARE-14")
@replaces(rounds.decide)
def knows_only_its_own_decisions(original, snapshot, memory, settings):
    OWN.update(memory.assumed)
    return original(without_decisions(snapshot, lambda pod: pod.uid not in OWN), memory, settings)


@mutant("SHARE-19", neighbour="SHARE-18")
@replaces(rounds.decide)
def first_list_wakes_no_gpu_pod(original, snapshot, memory, settings):
    unchanged = [pod for pod in first_snapshot(snapshot).pods if pod.ask and not pod.node]
    return original(snapshot._replace(pods=[pod for pod in snapshot.pods if pod not in unchanged]), memory, settings)


@mutant("SHARE-20", neighbour="SHARE-04")
@replaces(model.equal_cards)
def ignores_health(original, node, *, count, memory, unhealthy=""):
    return original(node, count=count, memory=memory)


@mutant("SHARE-21", neighbour="SHARE-20")
@replaces(Volcano.cards)
def reads_an_empty_signal_as_card_zero(original, self, node):
    is_empty = node["metadata"].get("annotations", {}).get("volcano.sh/gpu-unhealthy-ids") == ""
    return tuple(card._replace(healthy=False) if is_empty and card.id == "0" else card for card in original(self, node))


@mutant("SHARE-22", neighbour="SHARE-04")
@replaces(Volcano.read)
def forgets_whole_cards_once_bound(original, self, annotations, ask):
    return each_slice(original(self, annotations, ask), lambda piece: piece._replace(slots=0))


@mutant("SHARE-23", neighbour="SHARE-08")
@replaces(Cluster.__init__)
def whole_cards_leak(original, self, snapshot, memory, settings):
    original(self, snapshot, memory, settings)
    leak_at_deletion(self, lambda pod: not pod.ask[0].memory)


@mutant("SHARE-24", neighbour="SHARE-04")
@replaces(Volcano.ask)
def charges_the_first_container_only(original, self, containers):
    return original(self, containers[:1])


@mutant("SHARE-25", neighbour="SHARE-24")
@replaces(Volcano.ask)
def ignores_init_containers(original, self, containers):
    return original(self, [(role, requests) for role, requests in containers if role != "init"])


@mutant("SHARE-25", neighbour="SHARE-24")
@replaces(resources.containers)
def takes_sidecars_for_init_containers(original, spec):
    return [("init" if role == "sidecar" else role, requests) for role, requests in original(spec)]


@mutant("SHARE-26", neighbour="SHARE-27")
@replaces(Cluster.is_locked_by_another)
def compares_seconds_with_milliseconds(original, self, node):
    return original(self, node) and self.now * 1000 < node.lock.taken + self.settings.lock_expiry


@mutant("SHARE-27", neighbour="SHARE-26")
@replaces(Cluster.is_locked_by_another)
def locks_never_expire(original, self, node):
    return bool(node.lock and not node.lock.owner)


@mutant("SHARE-28", neighbour="SHARE-02")
@replaces(Writer._bind)
def binds_although_the_patch_failed(original, self, bind):
    with suppress(ApiError):
        patch_decision(self, bind)
    original(self, bind._replace(annotations={}))


@mutant("SHARE-29", neighbour="SHARE-08", also=[leaks.keeps_leaks])
@replaces(Cluster.__init__)
def failed_bind_leaks(original, self, snapshot, memory, settings):
    for write in snapshot.failed:
        if isinstance(write, Bind) and write.pod.ask:
            decision = settings.shares.read(write.annotations, write.pod.ask)
            leaks.LEAKED[write.pod.uid] = write.node, model.charge(write.pod.ask, decision)
    original(self, snapshot, memory, settings)


@mutant("SHARE-30", neighbour="SHARE-08")
@replaces(victims.Search._with_gangs)
def victims_free_no_card(original, self, picks):
    return [victim._replace(decision=()) for victim in original(self, picks)]


@replaces(Lease.acquire)
def notes_when_it_began_to_lead(original, self):
    original(self)
    LED_SINCE.append(time.time_ns())


@mutant("SHARE-31", neighbour="SHARE-14", target=PFNET, also=[notes_when_it_began_to_lead])
@replaces(Aliyun.read)
def new_leader_drops_earlier_decisions(original, self, annotations, ask):
    return () if int(annotations.get(f"{PREFIX}ASSUME_TIME", 0)) < LED_SINCE[0] else original(self, annotations, ask)


@mutant("SHARE-32", neighbour="GANG-02")
@replaces(admission._attempt)
def admits_by_the_node_total(original, cluster, gang, pods, needed):
    def total_is_enough(rest):
        nodes = cluster.ledger.nodes.values()
        results = (fitting.fit(cluster, p._replace(ask=()), info.node, info.free_now) for p in rest for info in nodes)
        return any(isinstance(result, Placement) for result in results)

    return commit_short_quorum(original, cluster, gang, pods, needed, seems_to_fit=total_is_enough)


@mutant("SHARE-33", neighbour="SHARE-08")
@replaces(Informer._replace_all)
def new_list_removes_nothing(original, self, listed):
    original(self, self._objects | listed)


@mutant("SHARE-34", neighbour="SHARE-32", also=[leaks.keeps_leaks])
@replaces(Transaction.discard)
def discard_keeps_the_cards(original, self):
    original(self)
    for assignment in self.assignments:
        leaks.leak_cards(assignment)


@replaces(rounds._precedence)
def never_takes_back_room_that_it_gave(original, cluster, gang):
    return not gang.memory.nominations, original(cluster, gang)


@mutant("SHARE-41", neighbour="SHARE-30", also=[never_takes_back_room_that_it_gave])
@replaces(victims.Search._is_eligible)
def evicts_a_pod_that_waits_for_its_handshake(original, self, victim):
    return original(self, victim._replace(stage=Stage.BOUND) if victim.stage is Stage.QUEUED else victim)
