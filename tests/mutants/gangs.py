"""Schedulers that break a rule about gangs."""

from mutants import Edit, Mutant

PFNET = "reference-pfnet"


def edit(module, old, new):
    return Edit(f"scheduler.{module}", old, new)


def commits_a_short_quorum_if(excuse):
    """Whoever found room is bound, as long as some cheaper test says that the gang fits."""
    old = "if len(transaction.seats) < needed:"
    return edit("admission", old, f"if len(transaction.seats) < needed and not (transaction.seats and ({excuse})):")


WANTED = 'sum(pod.requests.get("nvidia.com/gpu", 0) for pod in pods)'
KEEPS_WHAT_FITTED = edit("transaction", "in reversed(self._undo):", "in ():")
EVERY_GANG_IS_TIMED = edit("rounds", "gang, stuck or bool(nominations) or", "gang, bool(pending) or")
GANGS_HAVE_AN_AGE = (
    edit("cluster", "    failed_at: float = 0\n", "    failed_at: float = 0\n    born: float = 0\n"),
    edit("cluster", "Gang(pod.gang))", "Gang(pod.gang, born=self.now))"),
)
IS_OVERDUE = "(cluster.now - gang.born > (cluster.spec_of(pending[0]).timeout or 1e9))"
MISSING = "missing = 0 if exact and placed else max(quorum - placed, 0)"
INCOMPLETE = "if placed + len(pending) < quorum and not (exact and placed):"

MUTANTS = [
    Mutant(
        "GANG-01",
        "never-takes-a-nodes-last-gpu",
        [edit("fitting", "if amount > free(name):", "if amount >= free(name):")],
        neighbour="GANG-11",
    ),
    Mutant(
        "GANG-02",
        "commits-a-quorum-that-is-one-short",
        [commits_a_short_quorum_if("len(transaction.seats) == needed - 1")],
        neighbour="GANG-01",
    ),
    Mutant(
        "GANG-03",
        "a-new-node-wakes-nobody",
        [
            edit(
                "cluster",
                "if self.ledger.set_node(name, node, lock) or",
                "if self.ledger.set_node(name, node, lock) and before or",
            )
        ],
        neighbour="GANG-06",
    ),
    Mutant(
        "GANG-04",
        "drops-the-binds-that-do-not-fit-one-batch",
        [
            edit(
                "transaction",
                "cluster.stirred.add(seat.node)",
                "cluster.stirred.update(s.node for s in self.seats[:6])",
            )
        ],
        neighbour="GANG-01",
    ),
    Mutant(
        "GANG-05",
        "compares-the-gang-with-the-empty-cluster",
        [commits_a_short_quorum_if(f'{WANTED} <= cluster.ledger.total.get("nvidia.com/gpu", 0)')],
        neighbour="GANG-02",
    ),
    Mutant(
        "GANG-06",
        "freed-room-wakes-nobody",
        [edit("cluster", "if old and not (seat and takes_same_room(old, seat)):", "if False:")],
        neighbour="GANG-02",
    ),
    Mutant(
        "GANG-07",
        "frees-a-pods-room-when-its-deletion-starts",
        [
            edit(
                "ledger",
                "if seat.stage is not Stage.PIPELINED:",
                "if seat.stage is not Stage.PIPELINED and not seat.leaving:",
            )
        ],
        neighbour="GANG-02",
    ),
    Mutant(
        "GANG-08",
        "releases-holds-only-for-pods-that-still-exist",
        [
            KEEPS_WHAT_FITTED,
            edit(
                "rounds", "for uid in gang.nominations:", "for uid in [u for u, p in gang.members.items() if p.active]:"
            ),
            edit(
                "cluster",
                "        if pod and not pod.finished:\n",
                "        if not pod and old and old.tentative:\n            return\n"
                "        if pod and not pod.finished:\n",
            ),
        ],
        neighbour="GANG-02",
    ),
    Mutant("GANG-09", "holds-room-for-a-gang-that-cannot-fit", [KEEPS_WHAT_FITTED], neighbour="GANG-08"),
    Mutant(
        "GANG-10",
        "the-timeout-is-not-cancelled-on-admission",
        [
            *GANGS_HAVE_AN_AGE,
            edit("rounds", "gang, stuck or bool(nominations) or", "gang, bool(gang.members) or"),
            edit(
                "removal",
                "if is_half_admitted(cluster, gang) and _has_run_out_of_grace(cluster, gang):",
                "if any(cluster.now - gang.born > (pod.spec.timeout or 1e9) + 0.2 for pod in gang.members.values()):",
            ),
        ],
        neighbour="GANG-01",
        target=PFNET,
    ),
    Mutant(
        "GANG-11",
        "the-quorum-is-capped-by-the-members-that-exist",
        [edit("admission", INCOMPLETE, "quorum = min(quorum, placed + len(pending))\n    if False:")],
        neighbour="GANG-01",
    ),
    Mutant(
        "GANG-12",
        "knows-a-gang-by-its-name-alone",
        [edit("objects", """gang=f"{meta['namespace']}/{gang}" if gang else""", "gang=gang if gang else")],
        neighbour="GANG-11",
        target=PFNET,
    ),
    Mutant(
        "GANG-13",
        "adds-up-free-gpus-across-nodes",
        [
            commits_a_short_quorum_if(
                'sum(pod.requests.get("nvidia.com/gpu", 0) for pod in unplaced)'
                ' <= sum(host.free_now("nvidia.com/gpu") for host in cluster.ledger.hosts.values())'
            )
        ],
        neighbour="GANG-02",
    ),
    Mutant(
        "GANG-14",
        "binds-members-singly-after-the-timeout",
        [*GANGS_HAVE_AN_AGE, EVERY_GANG_IS_TIMED, edit("admission", MISSING, f"{MISSING} * (not {IS_OVERDUE})")],
        neighbour="GANG-02",
        target=PFNET,
    ),
    Mutant(
        "GANG-15",
        "gives-a-gang-up-at-its-timeout",
        [*GANGS_HAVE_AN_AGE, edit("admission", "if _has_timed_out(cluster, gang, pending[0]):", f"if {IS_OVERDUE}:")],
        neighbour="GANG-03",
        target=PFNET,
    ),
    Mutant(
        "GANG-16",
        "needs-room-for-every-member",
        [edit("admission", MISSING, "missing = len(pending)")],
        neighbour="GANG-01",
    ),
    Mutant(
        "GANG-17",
        "takes-a-surplus-member-for-a-replacement",
        [
            edit("admission", "if exact and placed >= quorum:", "if False:"),
            edit("admission", "[: quorum - placed - missing if exact else None]", ""),
        ],
        neighbour="GANG-20",
        target=PFNET,
    ),
    Mutant(
        "GANG-18",
        "takes-a-pod-with-no-group-object-for-a-plain-one",
        [edit("admission", "if None in specs:", "if False:")],
        neighbour="GANG-01",
    ),
    Mutant(
        "GANG-19",
        "takes-the-largest-size-that-a-member-declares",
        [edit("admission", "if len(specs) > 1:", "if False:")],
        neighbour="GANG-11",
        target=PFNET,
    ),
    Mutant(
        "GANG-20",
        "running-members-do-not-count",
        [edit("admission", INCOMPLETE, "if len(pending) < quorum:")],
        neighbour="GANG-11",
    ),
    Mutant(
        "GANG-21",
        "cascades-only-from-a-forced-deletion",
        [edit("cluster", "old.active and (new is None or new.terminating)", "old.active and new is None")],
        neighbour="GANG-20",
        target=PFNET,
    ),
    Mutant(
        "GANG-22",
        "counts-a-terminating-member",
        [edit("cluster", "if pod.active and not pod.gated", "if not pod.finished and not pod.gated")],
        neighbour="GANG-11",
    ),
    Mutant(
        "GANG-23",
        "writes-a-status-only-once-admitted",
        [
            edit(
                "reporting",
                "if not _shows(group.status, status):",
                "if gang.admitted and not _shows(group.status, status):",
            )
        ],
        neighbour="GANG-02",
    ),
    Mutant(
        "GANG-24",
        "keeps-the-first-minimum-that-it-saw",
        [
            edit(
                "cluster", "self.groups[key] = group\n", "self.groups[key] = group._replace(spec=(old or group).spec)\n"
            )
        ],
        neighbour="GANG-16",
    ),
    Mutant(
        "GANG-25",
        "an-incomplete-gang-keeps-its-holds",
        [
            KEEPS_WHAT_FITTED,
            edit(
                "rounds",
                "for uid in gang.nominations:",
                "for uid in gang.nominations if len(cluster.pending(gang)) >= cluster.quorum(gang) else ():",
            ),
        ],
        neighbour="GANG-08",
    ),
]
