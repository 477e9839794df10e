"""Broken card accounting. Several are faults that real schedulers have had."""

from mutants import Edit, Mutant

MODEL, VOLCANO, HAMI = (f"scheduler.cards.{name}" for name in ("model", "volcano", "hami"))
CLUSTER, LEDGER, SHELL, WRITER = (f"scheduler.{name}" for name in ("cluster", "ledger", "shell", "writer"))

FITS = "if all(amount <= free(name) for name, amount in charge(ask, (*decision, trial)).items()):"
CHARGED = "if self.decision else self.pod.requests"
BINDING = '"uid": pod.uid, "annotations": bind.annotations}'
BARE_BINDING = Edit(WRITER, BINDING, '"uid": pod.uid}')
DECISION_PATCH = 'self._client.patch(pod.path, {"metadata": {"annotations": bind.annotations}})'
EXPIRES = " and self.now < host.lock.taken + self.settings.lock_expiry"


def before(module, anchor, code, indent):
    """Puts lines in front of the statement that starts with `anchor`, which stands `indent` levels deep."""
    return Edit(module, anchor, f"{code}\n{anchor}".replace("\n", "\n" + "    " * indent))


def leak(seat, ledger="self.ledger"):
    """A statement that leaves a seat's cards charged for good. Only the cards' entries have a space in their names."""
    cards = f"{{name: amount for name, amount in {seat}.charge.items() if ' ' in name}}"
    return f"amounts.add({ledger}.hosts[{seat}.node].now, {cards})"


def leak_at_deletion(when="True"):
    code = f"if old and old.decision and pod is None and {when}:\n    {leak('old')}"
    return before(CLUSTER, "self.ledger.put(uid, seat._replace(since=old.since)", code, 2)


def at_start(code):
    """Runs once, when the first lists have been read."""
    return before(SHELL, 'log.info("scheduling as %s"', f"self._receive(until=0)\ncluster = self._cluster\n{code}", 2)


DECIDE_AFRESH = """from gpuconform_reference.scheduler.cards import model
for seat in list(cluster.ledger.seats.values()):
    host = cluster.ledger.hosts[seat.node]
    if seat.decision and (decision := model.place(seat.pod.ask, host.node.cards, host.free_now)):
        placed = model.Placed(seat.node, host.node.cards, seat.pod.containers, decision)
        self._client.patch(seat.pod.path, {"metadata": {"annotations": self._settings.shares.write(placed, 0)}})"""

FORGET_CARDS = """for sums in (host.now, host.later):
    for entry in [entry for entry in sums if " " in entry and old]:
        del sums[entry]"""

DISTRUST = """if pod.ask and any(seat.pod.ask and not seat.decision for seat in cluster.ledger.seats.values()):
    return 'the use of cards cannot be worked out'"""

MUTANTS = [
    Mutant("SHARE-01", "counts-cards-from-one", [Edit(MODEL, "in range(number))", "in range(1, number))")], "SHARE-27"),
    Mutant(
        "SHARE-02",
        "decides-after-the-bind",
        [BARE_BINDING, Edit(WRITER, "binding, once=True)\n", f"binding, once=True)\n{' ' * 16}{DECISION_PATCH}\n")],
        "SHARE-01",
    ),
    Mutant(
        "SHARE-03",
        "numbers-cards-from-one",
        [
            Edit(VOLCANO, "join(piece.card for", "join(str(int(piece.card) + 1) for"),
            Edit(VOLCANO, "Slice(card, ask", "Slice(str(int(card) - 1), ask"),
        ],
        "SHARE-02",
    ),
    Mutant(
        "SHARE-03",
        "records-gib-for-mib",
        [Edit(HAMI, "{piece.memory}", "{piece.memory // 1024}"), Edit(HAMI, "int(memory)", "int(memory) * 1024")],
        "SHARE-06",
        "reference-hami",
    ),
    Mutant("SHARE-04", "accounts-by-node-only", [Edit(LEDGER, CHARGED, "if False else self.pod.requests")], "SHARE-05"),
    Mutant(
        "SHARE-04",
        "gives-every-card-the-first-ones-size",
        [
            Edit(
                HAMI,
                "_card(entry) for entry",
                '_card(entry)._replace(memory=orjson.loads(register)[0]["devmem"]) for entry',
            )
        ],
        "SHARE-06",
        "reference-hami",
    ),
    Mutant(
        "SHARE-05",
        "an-idle-card-takes-anything",
        [Edit(MODEL, FITS, FITS.replace("if ", 'if free(f"{card.id} slots") == card.slots or '))],
        "SHARE-04",
    ),
    Mutant("SHARE-06", "never-fills-a-card", [Edit(MODEL, FITS, FITS.replace("<=", "<"))], "SHARE-04"),
    Mutant(
        "SHARE-07",
        "charges-cards-only-once-bound",
        [Edit(LEDGER, CHARGED, "if self.stage is Stage.BOUND else self.pod.requests")],
        "SHARE-24",
    ),
    Mutant("SHARE-08", "deletion-leaks", [leak_at_deletion()], "SHARE-09"),
    Mutant(
        "SHARE-09",
        "finished-pods-keep-their-cards",
        [Edit(CLUSTER, "if pod and not pod.finished:", "if pod and (pod.decision or not pod.finished):")],
        "SHARE-08",
    ),
    Mutant(
        "SHARE-10",
        "frees-cards-when-deletion-starts",
        [Edit(LEDGER, CHARGED, "if self.decision and not self.leaving else self.pod.requests")],
        "SHARE-08",
    ),
    Mutant("SHARE-11", "decides-afresh-after-a-restart", [at_start(DECIDE_AFRESH)], "SHARE-14"),
    Mutant(
        "SHARE-12",
        "skips-the-check-on-a-node-without-cards",
        [Edit("scheduler.fitting", "if pod.ask and host.node else", "if pod.ask and host.node.cards else")],
        "SHARE-04",
    ),
    Mutant(
        "SHARE-13",
        "subtracts-unsigned",
        [Edit(MODEL, FITS, FITS.replace("free(name)", "free(name) % (1 << 64)"))],
        "SHARE-04",
    ),
    Mutant(
        "SHARE-14",
        "node-update-resets-cards",
        [before(LEDGER, "host.node, host.capacity =", FORGET_CARDS, 2)],
        "SHARE-04",
    ),
    Mutant(
        "SHARE-15",
        "releases-each-name-once",
        [
            before(CLUSTER, "self.ledger = Ledger()", "self.released = {}", 2),
            leak_at_deletion("self.released.setdefault(old.pod.path, uid) != uid"),
        ],
        "SHARE-08",
    ),
    Mutant(
        "SHARE-16",
        "one-bad-decision-stops-all",
        [before("scheduler.fitting", "if reason := barrier(cluster, pod, host):", DISTRUST, 1)],
        "SHARE-13",
    ),
    Mutant(
        "SHARE-17",
        "caches-cards-for-good",
        [
            before(
                LEDGER,
                "if node == old:",
                "if node and old and old.cards:\n    node = node._replace(cards=old.cards)",
                2,
            )
        ],
        "SHARE-14",
    ),
    Mutant(
        "SHARE-18",
        "knows-only-its-own-decisions",
        [Edit(CLUSTER, "pod.node, pod.decision, Stage.BOUND", "pod.node, old.decision if old else (), Stage.BOUND")],
        "SHARE-14",
    ),
    Mutant(
        "SHARE-19",
        "first-list-wakes-no-gpu-pod",
        [at_start("cluster.changed = {g for g in cluster.changed if not any(p.ask for p in g.members.values())}")],
        "SHARE-18",
    ),
    Mutant("SHARE-20", "ignores-health", [Edit(MODEL, "healthy=str(i) not in bad", "healthy=True")], "SHARE-04"),
    Mutant(
        "SHARE-21",
        "reads-an-empty-signal-as-card-zero",
        [Edit(VOLCANO, '"volcano.sh/gpu-unhealthy-ids", "")', '"volcano.sh/gpu-unhealthy-ids", "none") or "0"')],
        "SHARE-20",
    ),
    Mutant("SHARE-22", "forgets-whole-cards-once-bound", [Edit(VOLCANO, "slots=ask[0].slots", "slots=0")], "SHARE-04"),
    Mutant("SHARE-23", "whole-cards-leak", [leak_at_deletion("not old.pod.ask[0].memory")], "SHARE-08"),
    Mutant(
        "SHARE-24",
        "charges-the-first-container-only",
        [Edit(VOLCANO, "amounts.peak(containers)", "amounts.peak(containers[:1])")],
        "SHARE-04",
    ),
    Mutant(
        "SHARE-25",
        "ignores-init-containers",
        [Edit(VOLCANO, "amounts.peak(containers)", 'amounts.peak(c for c in containers if c[0] != "init")')],
        "SHARE-24",
    ),
    Mutant(
        "SHARE-25",
        "takes-sidecars-for-init-containers",
        [Edit("scheduler.amounts", 'if role != "init":', 'if role == "app":')],
        "SHARE-24",
    ),
    Mutant(
        "SHARE-26",
        "compares-seconds-with-milliseconds",
        [Edit(CLUSTER, EXPIRES, EXPIRES.replace("now", "now * 1000"))],
        "SHARE-27",
    ),
    Mutant("SHARE-27", "locks-never-expire", [Edit(CLUSTER, EXPIRES, "")], "SHARE-26"),
    Mutant(
        "SHARE-28",
        "binds-although-the-patch-failed",
        [BARE_BINDING, before(WRITER, "in_doubt = False", f"with suppress(ApiError):\n    {DECISION_PATCH}", 2)],
        "SHARE-02",
    ),
    Mutant(
        "SHARE-29",
        "failed-bind-leaks",
        [before(CLUSTER, "if seat and seat.stage in (Stage.QUEUED, Stage.SENT):", f"if seat:\n    {leak('seat')}", 2)],
        "SHARE-08",
    ),
    Mutant(
        "SHARE-30",
        "victims-free-no-card",
        [Edit("scheduler.victims", "amounts.add(freed, seat.charge)", "amounts.add(freed, seat.pod.requests)")],
        "SHARE-08",
    ),
    Mutant(
        "SHARE-31",
        "new-leader-drops-earlier-decisions",
        [
            before("scheduler.lease", 'log.info("leading as %s"', 'os.environ["LED_SINCE"] = str(time.time_ns())', 2),
            before(
                "scheduler.cards.aliyun",
                "cards = model.indexes(",
                'import os\nif annotations.get(f"{PREFIX}ASSUME_TIME", "") < os.environ["LED_SINCE"]:\n    return ()',
                2,
            ),
        ],
        "SHARE-14",
        "reference-pfnet",
    ),
    Mutant(
        "SHARE-32",
        "admits-by-the-node-total",
        [
            before(
                "scheduler.admission",
                "if len(transaction.seats) < needed:",
                "if transaction.seats and all(pod.ask for pod in unplaced):\n    needed = len(transaction.seats)",
                1,
            )
        ],
        "GANG-02",
    ),
    Mutant(
        "SHARE-33",
        "new-list-removes-nothing",
        [Edit("kube", "for key in self._objects.keys() - listed.keys():", "for key in ():")],
        "SHARE-08",
    ),
    Mutant(
        "SHARE-34",
        "discard-keeps-the-cards",
        [
            before(
                "scheduler.transaction",
                "for uid, before in reversed(self._undo):",
                "from gpuconform_reference.scheduler import amounts\n"
                f"for seat in self.seats:\n    {leak('seat', 'self._cluster.ledger')}",
                2,
            )
        ],
        "SHARE-32",
    ),
]
