"""Broken card accounting. Several are faults that real schedulers have had."""

import itertools
import math
from contextlib import suppress

from gpuconform_reference import resources
from gpuconform_reference.kube import ApiError
from gpuconform_reference.scheduler import admission, binding, fitting, objects, rounds, victims
from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.cards.hami import Hami
from gpuconform_reference.scheduler.cards.volcano import INDEX, Volcano
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.ledger import Assignment, Ledger, Placement, Stage
from gpuconform_reference.scheduler.writer import Writer
from gpuconform_reference.scheduler.writes import Patch
from mutants import HAMI, mutant, replaces
from mutants.gangs import commit_short_quorum

DECIDED, FIRST_CARDS, LAST_HOLDERS, LAST_LABELS = {}, {}, {}, {}
FORGOTTEN, EVER_UNHEALTHY = set(), set()
SNAPSHOTS = []


def first_snapshot(snapshot):
    SNAPSHOTS[1:] = [snapshot]
    return SNAPSHOTS[0]


def each_slice(decision, change):
    return tuple(tuple(map(change, slices)) for slices in decision)


def without_decisions(snapshot, which):
    return snapshot._replace(pods=[pod._replace(decision=()) if which(pod) else pod for pod in snapshot.pods])


def patch_decision(writer, bind):
    writer._client.patch(bind.pod.path, {"metadata": {"annotations": bind.annotations}})


def decide_afresh(cluster, info):
    for pod in [each.pod for each in info.assignments.values() if each.decision and each.stage is Stage.BOUND]:
        if decision := model.place(pod.ask, info.node.cards, info.free_now):
            placed = model.Placed(info.node.name, info.node.cards, pod.containers, decision)
            annotations = cluster.settings.shares.write(placed, cluster.now)
            cluster.writes.append(Patch(pod.path, {"metadata": {"annotations": annotations}}))


@mutant("SHARE-01", neighbour="SHARE-27")
@replaces(model.equal_cards)
def counts_cards_from_one(original, node, *, count, memory, unhealthy=""):
    return original(node, count=count, memory=memory, unhealthy=unhealthy)[1:]


@mutant("SHARE-02", neighbour="SHARE-01")
@replaces(Writer._bind)
def decides_after_the_bind(original, self, bind):
    original(self, bind._replace(annotations={}))
    patch_decision(self, bind)


@mutant("SHARE-03", neighbour="SHARE-02", cases=("names_a_card",))
@replaces(model.equal_cards)
def numbers_cards_from_one(original, node, *, count, memory, unhealthy=""):
    cards = original(node, count=count, memory=memory, unhealthy=unhealthy)
    return tuple(card._replace(id=str(int(card.id) + 1)) for card in cards)


@replaces(Hami.read)
def reads_gib_for_mib(original, self, annotations, ask):
    return each_slice(original(self, annotations, ask), lambda piece: piece._replace(memory=piece.memory * 1024))


@mutant("SHARE-03", neighbour="SHARE-06", target=HAMI, also=[reads_gib_for_mib], cases=("names_a_card",))
@replaces(Hami.write)
def records_gib_for_mib(original, self, pod, now):
    decision = each_slice(pod.decision, lambda piece: piece._replace(memory=piece.memory // 1024))
    return original(self, pod._replace(decision=decision), now)


@mutant("SHARE-04", neighbour="SHARE-05", cases=("third_pod",))
@replaces(Assignment.charge)
def accounts_by_node_only(original, self):
    return self.pod.requests


@mutant("SHARE-04", neighbour="SHARE-06", target=HAMI, cases=("small_card",))
@replaces(Hami.cards)
def gives_every_card_the_first_ones_size(original, self, node):
    cards = original(self, node)
    return tuple(card._replace(memory=cards[0].memory) for card in cards)


@mutant("SHARE-35", neighbour="SHARE-06", target=HAMI, cases=("init-container",))
@replaces(objects.pod)
def takes_the_apps_share_for_a_plain_init_containers(original, obj, settings):
    """As HAMi does. It drops a decision's empty entries, and frees those of init containers once they have run."""
    pod = original(obj, settings)
    if pod.phase != "Running":
        return pod
    entries = zip(pod.ask, filter(None, pod.decision), strict=False)
    return pod._replace(decision=tuple(() if want.role == "init" else slices for want, slices in entries))


@mutant("SHARE-35", neighbour="SHARE-06", target=HAMI)
@replaces(Hami.read)
def stops_reading_at_an_empty_entry(original, self, annotations, ask):
    return tuple(itertools.takewhile(bool, original(self, annotations, ask)))


@mutant("SHARE-36", neighbour="SHARE-04")
@replaces(fitting.fit)
def takes_a_pod_with_a_decision_as_placed(original, cluster, pod, node, free):
    """As Volcano's vGPU does, to spare a pod that it has tried before a second search."""
    found = original(cluster, pod, node, free)
    return found._replace(decision=pod.decision) if pod.decision and isinstance(found, Placement) else found


@mutant("SHARE-05", neighbour="SHARE-04", cases=("larger_than_any_card",))
@replaces(model.place)
def an_idle_card_takes_anything(original, ask, cards, free):
    idle = {f"{card.id} memory" for card in cards if free(f"{card.id} slots") == card.slots}
    return original(ask, cards, lambda name: float("inf") if name in idle else free(name))


@mutant("SHARE-05", neighbour="SHARE-04", cases=("32_bits",))
@replaces(resources.parse)
def keeps_gpu_amounts_in_32_bits(original, quantities):
    limit = resources.UNIT << 32
    return {name: amount % limit if "/" in name else amount for name, amount in original(quantities).items()}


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


@mutant("SHARE-11", neighbour="SHARE-14", cases=("restart",))
@replaces(Cluster.__init__)
def decides_afresh_after_a_restart(original, self, snapshot, memory, settings):
    original(self, snapshot, memory, settings)
    for info in self.ledger.nodes.values() if snapshot is first_snapshot(snapshot) else ():
        decide_afresh(self, info)


@mutant("SHARE-11", neighbour="SHARE-14", cases=("updates",))
@replaces(Cluster.__init__)
def repacks_a_node_when_a_pod_has_gone(original, self, snapshot, memory, settings):
    original(self, snapshot, memory, settings)
    for name, info in self.ledger.nodes.items():
        holders = {uid for uid, each in info.assignments.items() if each.stage is Stage.BOUND}
        if LAST_HOLDERS.get(name, set()) - holders:
            decide_afresh(self, info)
        LAST_HOLDERS[name] = holders


@mutant("SHARE-11", neighbour="SHARE-14", cases=("preemption",))
@replaces(victims.Search._try)
def trial_eviction_strips_the_decision(original, self, info, picks):
    self.cluster.writes += [Patch(each.pod.path, {"metadata": {"annotations": {INDEX: None}}}) for each in picks]
    return original(self, info, picks)


@mutant("SHARE-12", neighbour="SHARE-04", cases=("node_without_cards",))
@replaces(fitting.fit)
def skips_the_check_on_a_node_without_cards(original, cluster, pod, node, free):
    return original(cluster, pod if node.cards else pod._replace(ask=()), node, free)


@mutant("SHARE-12", neighbour="SHARE-04", cases=("gets_no_decision",))
@replaces(binding._bind)
def finds_a_card_for_a_request_of_nothing(original, cluster, node, queued):
    bind = original(cluster, node, queued)
    return bind._replace(annotations={INDEX: node.cards[0].id}) if node.cards and not queued.decision else bind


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


@mutant("SHARE-16", neighbour="SHARE-13", cases=("card_count_of_zero",), crashes=True)
@replaces(Ledger._count)
def charges_a_node_that_has_no_table_of_cards(original, self, assignment, sign):
    """As in Volcano, a node whose card count is 0 has none."""
    if assignment.decision and (info := self.nodes.get(assignment.node)):
        table = {card.id: card for card in info.node.cards} or None
        decision = tuple(tuple(piece for piece in slices if piece.card in table) for slices in assignment.decision)
        assignment = assignment._replace(decision=decision)
    original(self, assignment, sign)


@mutant("SHARE-16", neighbour="SHARE-13", cases=("malformed",), crashes=True)
@replaces(Cluster._add_pod)
def trusts_the_index_on_a_bound_pod(original, self, pod, memory):
    if INDEX in pod.annotations and (info := self.ledger.nodes.get(pod.node)) and info.node.cards:
        cards = [info.node.cards[int(index)] for index in pod.annotations[INDEX].split(",")]
        slices = tuple(model.Slice(card.id, pod.ask[0].memory, slots=pod.ask[0].slots) for card in cards)
        pod = pod._replace(decision=(slices,))
    original(self, pod, memory)


@mutant("SHARE-17", neighbour="SHARE-14")
@replaces(objects.node)
def caches_cards_for_good(original, obj, settings):
    node = original(obj, settings)
    FIRST_CARDS[node.name] = FIRST_CARDS.get(node.name) or node.cards
    return node._replace(cards=FIRST_CARDS[node.name])


@mutant("SHARE-20", neighbour="SHARE-04")
@replaces(model.equal_cards)
def ignores_health(original, node, *, count, memory, unhealthy=""):
    return original(node, count=count, memory=memory)


@mutant("SHARE-21", neighbour="SHARE-20", cases=("emptied",))
@replaces(Volcano.cards)
def reads_an_empty_signal_as_card_zero(original, self, node):
    is_empty = node["metadata"].get("annotations", {}).get("volcano.sh/gpu-unhealthy-ids") == ""
    return tuple(card._replace(healthy=False) if is_empty and card.id == "0" else card for card in original(self, node))


@mutant("SHARE-21", neighbour="SHARE-20")
@replaces(objects.node)
def never_takes_a_card_off_its_list_of_unhealthy_ones(original, obj, settings):
    node = original(obj, settings)
    EVER_UNHEALTHY.update((node.name, card.id) for card in node.cards if not card.healthy)
    cards = (card._replace(healthy=(node.name, card.id) not in EVER_UNHEALTHY) for card in node.cards)
    return node._replace(cards=tuple(cards))


@mutant("SHARE-22", neighbour="SHARE-04")
@replaces(Volcano.read)
def forgets_whole_cards_once_bound(original, self, annotations, ask):
    return each_slice(original(self, annotations, ask), lambda piece: piece._replace(slots=0))


@mutant("SHARE-24", neighbour="SHARE-04")
@replaces(Volcano.ask)
def charges_the_first_container_only(original, self, containers):
    return original(self, containers[:1])


@mutant("SHARE-25", neighbour="SHARE-24", cases=("running_init",))
@replaces(Volcano.ask)
def ignores_init_containers(original, self, containers):
    return original(self, [(role, requests) for role, requests in containers if role != "init"])


@mutant("SHARE-25", neighbour="SHARE-24", cases=("sidecar_adds",))
@replaces(resources.containers)
def takes_sidecars_for_init_containers(original, spec):
    return [("init" if role == "sidecar" else role, requests) for role, requests in original(spec)]


@mutant("SHARE-50", neighbour="SHARE-24")
@replaces(Volcano.ask)
def adds_up_init_containers(original, self, containers):
    return original(self, [("app", requests) for _, requests in containers])


def in_whole_percent(snapshot, rounded):
    """Of the first card that it knows, as on a cluster with one model."""
    cards = (card for node in snapshot.nodes for card in node.cards if card.memory and "probe" not in node.name)
    size = next((card.memory for card in cards), 100)

    def change(part):
        return part._replace(memory=rounded(part.memory * 100 / size) * size / 100)

    pods = [p._replace(ask=tuple(map(change, p.ask)), decision=each_slice(p.decision, change)) for p in snapshot.pods]
    return snapshot._replace(pods=pods)


@mutant("SHARE-44", neighbour="SHARE-04")
@replaces(rounds.decide)
def rounds_a_share_down_to_a_percent(original, snapshot, memory, settings):
    """As in KAI-Scheduler#416."""
    return original(in_whole_percent(snapshot, math.floor), memory, settings)


@mutant("SHARE-45", neighbour="SHARE-04")
@replaces(rounds.decide)
def rounds_a_share_up_to_a_percent(original, snapshot, memory, settings):
    return original(in_whole_percent(snapshot, math.ceil), memory, settings)


@mutant("SHARE-26", neighbour="SHARE-27")
@replaces(Cluster.is_locked_by_another)
def compares_seconds_with_milliseconds(original, self, node):
    return original(self, node) and self.now * 1000 < node.lock.taken + self.settings.lock_expiry


@mutant("SHARE-26", neighbour="SHARE-27", target=HAMI, cases=("init_container",))
@replaces(fitting.fit)
def heeds_the_lock_for_app_containers_only(original, cluster, pod, node, free):
    needs_lock = any(want.cards for want in pod.ask if want.role == "app")
    return original(cluster, pod, node if needs_lock else node._replace(lock=None), free)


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


@mutant("SHARE-30", neighbour="SHARE-08")
@replaces(victims.Search._with_gangs)
def victims_free_no_card(original, self, picks):
    return [victim._replace(decision=()) for victim in original(self, picks)]


@mutant("SHARE-30", neighbour="SHARE-08")
@replaces(victims.Search.on)
def evicts_from_every_card(original, self, info):
    """It takes all the candidates off the node to see whether the pod fits, and puts none back."""
    candidates = list(filter(self._is_eligible, info.assignments.values()))
    return self._try(info, candidates) if candidates else None


@mutant("SHARE-32", neighbour="GANG-02")
@replaces(admission._attempt)
def admits_by_the_node_total(original, cluster, gang, pods, needed):
    def total_is_enough(rest):
        nodes = cluster.ledger.nodes.values()
        results = (fitting.fit(cluster, p._replace(ask=()), info.node, info.free_now) for p in rest for info in nodes)
        return any(isinstance(result, Placement) for result in results)

    return commit_short_quorum(original, cluster, gang, pods, needed, seems_to_fit=total_is_enough)


@replaces(rounds._precedence)
def never_takes_back_room_that_it_gave(original, cluster, gang):
    return not gang.memory.nominations, original(cluster, gang)


@mutant("SHARE-41", neighbour="SHARE-30", also=[never_takes_back_room_that_it_gave])
@replaces(victims.Search._is_eligible)
def evicts_a_pod_that_waits_for_its_handshake(original, self, victim):
    return original(self, victim._replace(stage=Stage.BOUND) if victim.stage is Stage.QUEUED else victim)


@mutant("SHARE-54", neighbour="SHARE-04", target=HAMI)
@replaces(Hami.cards)
def leaves_the_slots_to_the_nodes_count(original, self, node):
    return tuple(card._replace(slots=model.ALL_SLOTS) for card in original(self, node))
