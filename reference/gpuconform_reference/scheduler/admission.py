"""Admitting one gang: all of its quorum in one transaction, or nobody.

- A gang that is incomplete or invalid waits, and holds nothing.
- If the quorum fits now, the transaction is committed and the members are bound.
- If it fits once terminating pods, and perhaps victims, have gone, the victims are evicted and the room is held.
- Otherwise the transaction is discarded, and nobody is bound or evicted.

Members beyond a minimum follow one by one, or subgroup by subgroup, each in a transaction of its own.
"""

from collections.abc import Callable
from functools import partial

from gpuconform_reference.scheduler import fitting, parts, queues, topology, victims
from gpuconform_reference.scheduler.cluster import Cluster, Gang
from gpuconform_reference.scheduler.devices import claims
from gpuconform_reference.scheduler.gang_dialects import GangState
from gpuconform_reference.scheduler.objects import Pod
from gpuconform_reference.scheduler.transaction import Transaction

BACKOFF_AFTER_TIMEOUT = 1.0
REFUSALS_BORNE, BACKOFF_AFTER_REFUSAL = 1.0, 0.5


def admit(cluster: Cluster, gang: Gang) -> GangState:
    """Place what can be placed of a gang that has pending members."""
    pending, staying = cluster.pending(gang), [each.pod for each in cluster.placed(gang)]
    placed, quorum = len(staying), cluster.quorum(gang)
    exact = cluster.settings.gangs.exact and not pending[0].plain
    if obstacle := _obstacle(cluster, gang, exact=exact):
        return obstacle
    if (placed + len(pending) < quorum and not (exact and placed)) or parts.lacking(cluster, gang, staying + pending):
        return GangState.INCOMPLETE
    if exact and placed >= quorum:
        return GangState.FULL
    if _has_timed_out(cluster, gang):
        return GangState.TIMED_OUT
    if _stands_back(cluster, gang):
        return GangState.REFUSED
    missing = 0 if exact and placed else max(quorum - placed, parts.lacking(cluster, gang, staying))
    # Large pods are the hardest to fit, so they go first, unless there is a choice of leaving them out.
    pending.sort(key=lambda pod: (claims.size(cluster, pod), _size(pod)), reverse=len(pending) == missing)
    state = GangState.REFILLED if gang.memory.admitted else GangState.ADMITTED
    if missing:
        state = _attempt(cluster, gang, pending, missing)
    if state.is_placed:
        surplus = cluster.pending(gang)[: quorum - placed - missing if exact else None]
        for pods, needed in parts.surplus(cluster, gang, surplus):
            outcome = _attempt(cluster, gang, pods, needed)
            state = state if outcome.is_placed else outcome
    return state


def _obstacle(cluster: Cluster, gang: Gang, *, exact: bool) -> GangState | None:
    members = [pod for pod in gang.members if not pod.finished]
    specs = {cluster.spec_of(pod) for pod in members}
    if None in specs:
        return GangState.NO_GROUP
    if len(specs) > 1:
        return GangState.DISAGREES
    if not queues.is_open(cluster, cluster.queue_of(members[0])):
        return GangState.NO_QUEUE
    if exact and any(map(cluster.is_leaving, members)):
        return GangState.TERMINATING
    return None


def _has_timed_out(cluster: Cluster, gang: Gang) -> bool:
    """An attempt that has held room for the gang's timeout ends, which gives others a turn before the next one."""
    spec, since = cluster.spec_of(cluster.pending(gang)[0]), gang.memory.holding_since
    if spec and spec.timeout is not None and since is not None and cluster.now - since > spec.timeout:
        gang.remember(backoff_until=cluster.now + BACKOFF_AFTER_TIMEOUT)
    return cluster.now < gang.memory.backoff_until


def is_being_refused(gang: Gang) -> bool:
    """Its Bindings or claims have been refused for a while, so others get a turn. Not if it is half bound."""
    first, last = gang.memory.failures or (0, 0)
    return last - first > REFUSALS_BORNE and (gang.memory.bound == 0 or bool(gang.memory.admitted))


def _stands_back(cluster: Cluster, gang: Gang) -> bool:
    _, last = gang.memory.failures or (0, 0)
    return is_being_refused(gang) and cluster.now < last + BACKOFF_AFTER_REFUSAL


def _size(pod: Pod) -> tuple[list[int], int, int]:
    devices = [amount for name, amount in sorted(pod.requests.items()) if "/" in name]
    return devices, sum(want.memory for want in pod.ask), pod.requests.get("cpu", 0)


def _attempt(cluster: Cluster, gang: Gang, pods: list[Pod], needed: int) -> GangState:
    """One transaction, which places `needed` of these pods or changes nothing."""
    domains = topology.domains(cluster, parts.spec_of(cluster, gang).tier, cluster.placed(gang))
    if not (transaction := _in_one(domains, pods, partial(_place_parts, cluster, gang, needed))):
        return GangState.NO_ROOM
    transaction.commit()
    if any(victim.queue != cluster.queue_of(pods[0]) for victim in transaction.victims):
        gang.remember(reclaiming=True)
    if transaction.must_wait:
        return GangState.HOLDING
    if not transaction.has_devices:
        return GangState.ALLOCATING
    return GangState.PROVISIONING if transaction.volumes else GangState.ADMITTED


def _in_one(
    domains: list[topology.Nodes], pods: list[Pod], place: Callable[[list[Pod]], Transaction | None]
) -> Transaction | None:
    """In the first domain whose room is free, or else in the one that costs the fewest victims."""
    costs = {}
    for nodes in domains:
        if trial := place(topology.confined(pods, nodes)):
            if not trial.must_wait or len(domains) == 1:
                return trial
            costs[nodes] = len(trial.victims)
            trial.discard()
    return place(topology.confined(pods, min(costs, key=costs.__getitem__))) if costs else None


def _place_parts(cluster: Cluster, gang: Gang, needed: int, pods: list[Pod]) -> Transaction | None:
    """The minimum of each role, then whole subgroups, and only then whichever pods make up the number."""
    if not (spec := parts.spec_of(cluster, gang)).has_parts:
        return _place_together(cluster, needed, pods)
    transaction, staying = Transaction(cluster), [each.pod for each in cluster.placed(gang)]
    roles, short = parts.short_roles(cluster, gang, staying), parts.short_policies(cluster, gang, staying)
    has_roles = all(_take(cluster, transaction, [p for p in pods if p.role == role], n) for role, n in roles.items())
    for each in parts.subgroups(cluster, gang, pods) if has_roles else ():
        if (short[each.policy] > 0 and each.lacking) or len(transaction.assignments) < needed:
            domains = topology.domains(cluster, each.policy.tier, each.placed)
            if whole := _in_one(domains, each.pending, partial(_place_together, cluster, each.lacking or 1)):
                transaction.absorb(whole)
                short[each.policy] -= bool(each.lacking)
    taken = {each.pod.uid for each in transaction.assignments}
    others = [pod for pod in pods if pod.uid not in taken and not parts.key_of(spec, pod)]
    if has_roles and not +short and _take(cluster, transaction, others, max(needed - len(taken), 0)):
        return transaction
    transaction.discard()
    return None


def _place_together(cluster: Cluster, count: int, pods: list[Pod]) -> Transaction | None:
    if _take(cluster, transaction := Transaction(cluster), pods, count):
        return transaction
    transaction.discard()
    return None


def _take(cluster: Cluster, transaction: Transaction, pods: list[Pod], count: int) -> bool:
    """Whether so many more of these pods could be placed."""
    needed = len(transaction.assignments) + count
    _make_room(cluster, transaction, _allocate(cluster, transaction, pods, needed), needed)
    return len(transaction.assignments) >= needed


def _allocate(cluster: Cluster, transaction: Transaction, pods: list[Pod], needed: int) -> list[Pod]:
    """Use the room that is free. Returns the pods that found none."""
    unplaced = []
    for pod in pods:
        if len(transaction.assignments) == needed:
            break
        if placement := fitting.find(cluster, pod, later=False):
            transaction.allocate(pod, placement)
        else:
            unplaced.append(pod)
    return unplaced


def _make_room(cluster: Cluster, transaction: Transaction, pods: list[Pod], needed: int) -> None:
    """Use the room that is being freed, and then evict."""
    for index, pod in enumerate(pods):
        short = needed - len(transaction.assignments)
        if not 0 < short <= len(pods) - index:
            break
        if placement := fitting.find(cluster, pod, later=True):
            transaction.pipeline(pod, placement)
        elif eviction := victims.choose(cluster, pod, rest=pods[index : index + short]):
            for victim in eviction.victims:
                transaction.evict(victim)
            transaction.pipeline(pod, eviction.placement)
