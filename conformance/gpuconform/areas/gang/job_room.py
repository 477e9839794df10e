"""Whether work plainly fits, once its launcher, its volumes, its rack and its queue have had their say.

Wherever the answer depends on a scheduler's policy, it is no.
"""

import collections

from gpuconform.areas.gang.domains import domain_of
from gpuconform.areas.gang.quotas import gpus_of, lineage, quotas_of, use_of, users_of
from gpuconform.areas.gang.room import Frees, plain_room, plain_room_by_node
from gpuconform.areas.gang.table import GangSection
from gpuconform.areas.gang.volume_rules import claims_of, volume_of
from gpuconform.areas.gang.work import Work, is_launcher, work_of, works_of
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.objects import allocatable_of, is_terminating, node_of
from gpuconform_fixtures.storage import node_of_volume, selected_node


def is_plain(view: View, work: Work) -> bool:
    """Its pods are copies of each other, and only nodes limit them."""
    return not (work.within or work.local or work.provisioned or work.launchers or view.notes("quota"))


def rule_of(view: View, work: Work, needed: int) -> str:
    """The requirement that the admission of work which fits is owed under, if it is not plain."""
    quota = quotas_of(view).get(work.queue)
    borrows = quota and use_of(view, work.queue) + _gpus(view, work, needed) > quota.guarantee
    rules = {
        "QUOTA-06": borrows,
        "VOL-01": (work.local or work.provisioned) and view.tables.claims("gang", "volumes"),
        "TOPO-01": work.within,
        "ROLE-01": work.launchers,
    }
    return next(filter(rules.get, rules), "")


def fits(view: View, work: Work, needed: int, frees: Frees, *, locked: bool = True) -> bool:
    if len(work.ready) < needed or not _has_quota(view, work, needed):
        return False
    if work.launchers and (work.within or plain_room(view, next(filter(is_launcher, work.pending)), frees) < needed):
        return False
    rooms = plain_room_by_node(view, work.sample, frees, locked=locked)
    if work.local:
        rooms = {work.local: rooms.get(work.local, 0)}
    return any(_has_room(view, work, needed - work.launchers, each) for each in _domains(view, work, rooms))


def can_reclaim(view: View, work: Work, needed: int) -> bool:
    """Only where every pod that holds a GPU is a single one with one GPU, so that any choice of victims will do."""
    quotas, pod = quotas_of(view), work.sample
    if work.queue not in quotas or not view.tables.claims("gang", "guarantee") or not _is_alone_in_waiting(view, work):
        return False
    if work.within or work.local or work.provisioned or work.launchers or (work.had_bound and not work.alone):
        return False
    if gpus_of(view, pod) != 1 or use_of(view, work.queue) + needed > quotas[work.queue].guarantee:
        return False
    holders = [each for queue in quotas for each in users_of(view, queue)]
    if not all(_is_small_single(view, each) for each in holders) or not _are_guarantees_real(view):
        return False
    everything = plain_room(view, pod, lambda _: True) == _capacity(view)
    excess = sum(max(use_of(view, queue) - quota.guarantee, 0) for queue, quota in quotas.items())
    return everything and min(len(work.ready), plain_room(view, pod, is_terminating) + excess) >= needed


def _is_small_single(view: View, pod: Obj) -> bool:
    work = work_of(view, pod)
    return work is not None and work.alone and not work.stuck and gpus_of(view, pod) == 1


def _domains(view: View, work: Work, rooms: dict[str, int]) -> list[dict[str, int]]:
    if not work.within:
        return [rooms]
    domains = collections.defaultdict[str, dict[str, int]](dict)
    for node, room in rooms.items():
        domains[domain_of(view, node, work.within)][node] = room
    if work.had_bound and (work.was_cut or work.was_evicted or view.notes("shake")):
        return []  # a scheduler may keep a gang to the domain that it had, or not
    taken = {domain_of(view, node_of(pod), work.within) for pod in work.bound}
    return [nodes for domain, nodes in domains.items() if domain and taken <= {domain}]


def _has_room(view: View, work: Work, needed: int, rooms: dict[str, int]) -> bool:
    """A pod is tied to the node that its volume was ordered for. The others may be put there first."""
    ties = collections.Counter(filter(None, (_tie(view, pod) for pod in work.pending)))
    free = len(work.pending) - ties.total()
    is_safe = all(rooms.get(node, 0) >= count + free * (len(rooms) > 1) for node, count in ties.items())
    only = [node for node, room in rooms.items() if room]
    return sum(rooms.values()) >= needed and (is_safe or (len(only) == 1 and list(ties) == only))


def _tie(view: View, pod: Obj) -> str:
    for claim in claims_of(view, pod):
        return node_of_volume(volume) if (volume := volume_of(view, claim)) else selected_node(claim)
    return ""


def _has_quota(view: View, work: Work, needed: int) -> bool:
    """How idle room is divided between queues that both want it is policy."""
    if not (quotas := quotas_of(view)):
        return True
    if not _are_guarantees_real(view):
        return False
    more = _gpus(view, work, needed)
    may_borrow = view.tables.claims("gang", "borrowing") and _is_alone_in_waiting(view, work)
    for queue in lineage(view, work.queue):
        quota, use = quotas[queue], use_of(view, queue) + more
        if use > quota.guarantee and not (may_borrow and (quota.limit is None or use <= quota.limit)):
            return False
    return True


def _gpus(view: View, work: Work, needed: int) -> int:
    return gpus_of(view, work.sample) * (needed - work.launchers)


def _is_alone_in_waiting(view: View, work: Work) -> bool:
    return not any(each.pending for each in works_of(view).values() if each is not work)


def _are_guarantees_real(view: View) -> bool:
    """They add up to just the GPUs that there are, and none of those has come or gone unannounced."""
    guaranteed = sum(each.guarantee for each in quotas_of(view).values() if not each.parent)
    return guaranteed == _capacity(view) and not view.notes("shake")


def _capacity(view: View) -> int:
    return int(sum(allocatable_of(node).get(view.tables[GangSection].resource, 0) for node in view.all(NODE)))
