"""Schedulers that break a rule about transactions: discard, preemption, reclaim and rollback."""

from mutants import Mutant
from mutants.gangs import INCOMPLETE, MISSING, edit

EVICTS_EQUALS = [
    edit("victims", "return seat.priority < self.priority", "return seat.priority <= self.priority"),
    edit("victims", "all(priority >= search.priority", "all(priority > search.priority"),
]


def evictions_outlive_a_discard(which):
    old = "        transaction.discard()\n        return Standing.NO_ROOM"
    new = f"""        transaction.discard()
        from gpuconform_reference.scheduler.transaction import doom
        writes += [doom(cluster, each, "Evict", "") for each in transaction._victims.values() if {which}]
        return Standing.NO_ROOM"""
    return edit("admission", old, new)


MUTANTS = [
    Mutant("TXN-01", "preempts-pods-of-equal-priority", EVICTS_EQUALS, neighbour="TXN-03"),
    Mutant(
        "TXN-02",
        "discard-forgets-the-first-step-in-the-nodes-sums",
        [
            edit(
                "transaction",
                "            self._cluster.ledger.put(uid, before)\n",
                "            self._cluster.ledger.put(uid, before)\n"
                "        for seat in self.seats[:1]:\n"
                "            self._cluster.ledger._count(seat, +1)\n",
            )
        ],
        neighbour="GANG-01",
    ),
    Mutant(
        "TXN-03",
        "preempts-only-for-single-pods",
        [
            edit(
                "admission",
                "elif eviction := victims.choose(cluster, pod, rest=pods[index : index + short]):",
                "elif needed == 1 and (eviction := victims.choose(cluster, pod, rest=[pod])):",
            )
        ],
        neighbour="TXN-01",
    ),
    Mutant("TXN-04", "preemption-is-not-undone", [evictions_outlive_a_discard("not reclaimed")], neighbour="TXN-03"),
    Mutant(
        "TXN-05",
        "makes-room-for-members-as-they-arrive",
        [
            edit("admission", INCOMPLETE, "if False:"),
            edit("admission", MISSING, "missing = min(max(quorum - placed, 0), len(pending))"),
            edit(
                "transaction",
                "        return any(seat.stage is",
                "        gang = self._cluster.gangs[self.seats[0].pod.gang]\n"
                "        return len(gang.members) < self._cluster.quorum(gang) or any(seat.stage is",
            ),
        ],
        neighbour="GANG-11",
    ),
    Mutant(
        "TXN-06",
        "priority-only-orders-the-victims",
        [edit("victims", "return seat.priority < self.priority", "return seat.priority != self.priority")],
        neighbour="TXN-01",
    ),
    Mutant(
        "TXN-07",
        "ignores-the-preemption-policy",
        [edit("victims", "if not cluster.class_of(pod).preempts:", "if False:")],
        neighbour="TXN-03",
    ),
    Mutant(
        "TXN-08",
        "binds-the-members-that-need-not-wait",
        [
            edit("transaction", "if not self.must_wait:", "if True:"),
            edit(
                "transaction",
                "for seat in self.seats:\n",
                "for seat in [s for s in self.seats if s.stage is Stage.HELD]:\n",
            ),
        ],
        neighbour="GANG-02",
    ),
    Mutant(
        "TXN-09",
        "overlooks-the-room-that-is-being-freed",
        [edit("admission", "if spot := fitting.find(cluster, pod, later=True):", "if spot := None:")],
        neighbour="TXN-03",
    ),
    Mutant(
        "TXN-10",
        "holds-no-room-while-the-victims-go",
        [
            edit(
                "transaction",
                "        return [\n",
                "        for seat in self.seats * self.must_wait:\n"
                "            cluster.ledger.put(seat.pod.uid, None)\n        return [\n",
            )
        ],
        neighbour="TXN-03",
    ),
    Mutant(
        "TXN-11",
        "takes-single-members-out-of-a-gang",
        [edit("victims", "if len(placed) - count < self.cluster.quorum(gang):", "if False:")],
        neighbour="TXN-03",
    ),
    Mutant(
        "TXN-12",
        "reclaims-only-strictly-below-the-share",
        [edit("queues", "beyond + amount > 0", "beyond + amount >= 0")],
        neighbour="TXN-03",
    ),
    Mutant("TXN-13", "reclaim-is-not-undone", [evictions_outlive_a_discard("reclaimed")], neighbour="TXN-04"),
    Mutant(
        "TXN-14",
        "keeps-nominations-to-itself",
        [edit("reporting", 'nominated = gang.nominations.get(pod.uid, "")', 'nominated = ""')],
        neighbour="TXN-03",
    ),
    Mutant(
        "TXN-15",
        "takes-a-refused-binding-for-done",
        [edit("shell", "cluster.unseat(write.pod.uid)", "pass")],
        neighbour="GANG-01",
    ),
    Mutant(
        "TXN-16",
        "each-failure-starts-the-grace-again",
        [edit("cluster", "if gang.stalled_since is None:", "if True:")],
        neighbour="TXN-15",
    ),
    Mutant(
        "TXN-17",
        "reclaims-while-below-the-share-even-to-go-above-it",
        [edit("queues", "beyond + amount > 0", "beyond >= 0")],
        neighbour="TXN-12",
    ),
    Mutant(
        "TXN-18",
        "takes-a-refused-eviction-for-done",
        [edit("shell", "cluster.set_doomed(pod.uid, False)", "pass")],
        neighbour="TXN-03",
    ),
]
