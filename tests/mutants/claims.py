"""Claim controllers that break a rule, and one that only has another policy."""

from mutants import Edit, Mutant


def mutant(requirement, name, neighbour, *edits):
    return Mutant(requirement, name, [Edit(f"claims.{module}", old, new) for module, old, new in edits], neighbour)


EMPTIEST_NODE = ("placement", "return -already_here, free, node.name", "return -already_here, -free, node.name")
OTHER_POLICY = [
    Edit(f"claims.{module}", old, new)
    for module, old, new in (
        EMPTIEST_NODE,
        ("draft", "key=lambda claim: claim.seniority)", "key=lambda claim: claim.seniority, reverse=True)"),
    )
]
"""The emptiest node in place of the fullest, and the youngest claim first. It breaks no MUST."""

REPAIR = "any(claim.held for claim in claims):\n            _gather_or_lose(draft, claims)"
MUST_LEAVE = "if any(standing.must_leave for standing in standings):"
NO_MARK = ("placement", 'Waiting.CAPACITY if movers[-1].held and claim is not movers[-1] else ""', '""')
WRITE_ORDER = "return claim.lost, claim.held and health.standing(draft, claim).must_leave"

SETS = [
    mutant("SET-01", "never-repairs-a-mixed-set", "SET-04", ("plan", "    sets.repair_mixed,\n", "")),
    mutant(
        "SET-02",
        "repairs-by-writing-only-the-lost-members",
        "SET-01",
        (
            "placement",
            "    for claim in movers:\n",
            "    for claim in [each for each in movers if each.lost] or movers:\n",
        ),
    ),
    mutant(
        "SET-03", "writes-lost-members-first", "SET-02", ("placement", "return claim.lost, ", "return not claim.lost, ")
    ),
    mutant(
        "SET-04",
        "moves-members-one-by-one",
        "SET-05",
        (
            "sets",
            f"{MUST_LEAVE}\n        _gather_or_lose(draft, claims)",
            f"{MUST_LEAVE}\n        for claim in claims:\n            _gather_or_lose(draft, [claim])",
        ),
    ),
    mutant(
        "SET-05",
        "spares-healthy-members",
        "SET-04",
        (
            "sets",
            "    for claim in claims:\n        draft.update(claim, phase=Phase.LOST",
            "    for claim in [each for each in claims if each.lost or health.standing(draft, each).must_leave]:\n"
            "        draft.update(claim, phase=Phase.LOST",
        ),
    ),
    mutant(
        "SET-06",
        "leaves-the-remainder-to-a-step-that-skips-mixed-sets",
        "SET-05",
        ("sets", "and any(claim.held for claim", "and any(claim.held and claim.node in draft.nodes for claim"),
    ),
    mutant(
        "SET-07",
        "rebinds-members-one-by-one",
        "SET-04",
        (
            "sets",
            "if all(claim.lost for claim in claims):\n            _gather_or_lose(draft, claims)",
            "for claim in claims if all(claim.lost for claim in claims) else ():\n"
            "            _gather_or_lose(draft, [claim])",
        ),
    ),
    mutant(
        "SET-08",
        "places-the-rest-of-a-half-written-rebind-alone",
        "SET-07",
        (
            "sets",
            REPAIR,
            "any(claim.held for claim in claims):\n"
            "            rest = [claim for claim in claims if claim.lost]\n"
            "            _gather_or_lose(draft, rest if placement.choose(draft, rest) else claims)",
        ),
    ),
    mutant(
        "SET-09",
        "gathers-every-split-set",
        "SET-04",
        ("sets", "if split and any(claim.waiting == Waiting.CAPACITY for claim in claims):", "if split:"),
    ),
    mutant(
        "SET-10",
        "gives-a-shared-claim-to-one-vm",
        "SET-04",
        ("sets", "union(*(together[key] for key in named if key in members))", "union(members.keys() & named)"),
    ),
    mutant(
        "SET-11",
        "counts-attached-claims-as-members",
        "SET-01",
        ("sets", "claim.placed and not claim.attached_to and", "claim.placed and"),
    ),
    mutant("SET-12", "writes-a-move-oldest-first", "SET-04", NO_MARK, ("placement", WRITE_ORDER, "return claim.lost")),
    mutant(
        "SET-13",
        "waits-for-a-newer-version-after-a-conflict",
        "SET-06",
        ("writing", "log = logging.getLogger(__name__)", "log = logging.getLogger(__name__)\nCONFLICTED = []"),
        (
            "writing",
            "            try:\n",
            "            version = self._version(write.claim) if isinstance(write, SetStatus) else None\n"
            "            if version and version in CONFLICTED:\n"
            "                continue\n"
            "            try:\n",
        ),
        (
            "writing",
            "errors.append(error)",
            "errors.append(error); CONFLICTED.extend([version] * (error.status == 409))",
        ),
    ),
]

CAPACITY = [
    mutant(
        "CAP-01",
        "counts-its-placements-only-in-the-next-pass",
        "ORD-01",
        ("draft", "            self._count(before, -1)\n            self._count(after, +1)\n", ""),
    ),
    mutant(
        "CAP-02", "goes-on-after-a-failed-write", "CAP-01", ("writing", "if isinstance(write, Decisive):", "if False:")
    ),
    mutant(
        "CAP-02",
        "holds-back-only-pods-after-a-failed-write",
        "GATE-01",
        ("writing", "if isinstance(write, Decisive):", "if False:"),
        (
            "writing",
            "            try:\n",
            "            if errors and isinstance(write, Release):\n                continue\n            try:\n",
        ),
    ),
    mutant(
        "CAP-03", "places-on-tainted-nodes", "CAP-01", ("health", "and not matching.repels(node, gpu_class)\n", "\n")
    ),
    mutant("CAP-04", "ignores-other-pods", "CAP-01", ("draft", "self.held[pool] - used_by_pods", "self.held[pool]")),
    mutant(
        "CAP-04",
        "counts-a-launcher-pod-and-its-claims",
        "CAP-01",
        ("draft", "self._requested[pool][vmi] - covered", "self._requested[pool][vmi]"),
    ),
    mutant(
        "CAP-05",
        "attaches-a-lost-claim-without-checking-room",
        "ATT-03",
        ("attachments", "claim.lost and past_gate and", "claim.lost and"),
        ("attachments", " and claim.count <= draft.free(pool) + draft.uncovered(pool, vmi.key)", ""),
    ),
    mutant(
        "ORD-01",
        "never-looks-again-at-a-pending-order",
        "SET-04",
        ("sets", "if claim.placed or claim.attached_to or", "if claim.phase or claim.attached_to or"),
    ),
    mutant(
        "ORD-02",
        "binds-orders-before-lost-sets",
        "ORD-01",
        ("plan", "    sets.rebind_lost,\n    sets.bind_orders,\n", "    sets.bind_orders,\n    sets.rebind_lost,\n"),
    ),
    mutant("ORD-03", "takes-the-emptiest-node", "ORD-01", EMPTIEST_NODE),
    mutant(
        "ORD-03", "serves-orders-by-name", "ORD-01", ("model", "return self.created, self.key", "return 0, self.key")
    ),
    mutant(
        "ORD-04",
        "counts-unusable-nodes-as-free",
        "SET-07",
        ("upkeep", "for node in nodes if health.is_usable(draft, node, gpu_class)]", "for node in nodes]"),
    ),
]

NODES = [
    mutant(
        "NODE-01",
        "leaves-a-tainted-node",
        "NODE-02",
        (
            "health",
            "if not serves(draft, node, gpu_class):",
            "if not serves(draft, node, gpu_class) or matching.repels(node, gpu_class):",
        ),
    ),
    mutant(
        "NODE-01",
        "gives-a-shortfall-no-grace",
        "NODE-03",
        ("health", " and draft.has_lasted(pool, draft.graces.lost)", ""),
    ),
    mutant(
        "NODE-02",
        "stays-on-a-node-that-is-no-longer-selected",
        "NODE-04",
        ("health", "if not serves(draft, node, gpu_class):", "if is_contested(draft, node, gpu_class):"),
    ),
    mutant(
        "NODE-03",
        "sheds-every-unattached-claim-of-a-short-node",
        "NODE-02",
        ("health", "if claim.count <= spare:", "if claim.attached_to:"),
        (
            "draft",
            "        self.held = Counter[Pool]()\n",
            "        self.held = Counter[Pool]()\n        self.short = {}\n",
        ),
        (
            "health",
            "return draft.allocatable(pool) < draft.held[pool] and",
            "return draft.short.setdefault(pool, draft.allocatable(pool) < draft.held[pool]) and",
        ),
    ),
    mutant(
        "NODE-04",
        "treats-move-as-stay",
        "NODE-02",
        ("reading", 'dig(obj, "spec", "onCordon") == "Stay"', 'dig(obj, "spec", "onCordon") is not None'),
    ),
    mutant(
        "NODE-05",
        "loses-a-cordoned-set-that-fits-nowhere",
        "NODE-04",
        (
            "sets",
            "    if reason and (node :=",
            "    if reason:\n        _gather_or_lose(draft, claims)\n    elif reason and (node :=",
        ),
    ),
    mutant(
        "NODE-06",
        "pins-only-a-set-of-nothing-but-stay-claims",
        "NODE-04",
        (
            "health",
            "return any(draft.nodes[claim.node].cordoned",
            "return bool(held) and all(draft.nodes[claim.node].cordoned",
        ),
    ),
    mutant(
        "NODE-06",
        "drops-the-pin-on-a-tainted-node",
        "NODE-04",
        ("health", "any(draft.nodes[claim.node].cordoned and", "any(standing(draft, claim) is Standing.CORDONED and"),
    ),
    mutant(
        "NODE-07",
        "keeps-the-pin-on-a-down-node",
        "NODE-06",
        (
            "health",
            "if any(standing(draft, claim).must_leave for claim in held):",
            "if any(claim.node not in draft.nodes for claim in held):",
        ),
        ("sets", MUST_LEAVE, f"{MUST_LEAVE[:-1]} and not health.has_stay_pin(draft, claims):"),
    ),
]

LIFE_CYCLE = [
    mutant(
        "ATT-01",
        "takes-only-a-failed-vmi-as-final",
        "ATT-03",
        ("reading", 'final=status.get("phase") in FINISHED', 'final=status.get("phase") == "Failed"'),
    ),
    mutant(
        "ATT-02",
        "takes-a-terminating-vmi-as-final",
        "ATT-01",
        ("attachments", "if vmi and not vmi.final:", "if vmi and not vmi.final and not vmi.deleting:"),
    ),
    mutant(
        "ATT-03",
        "counts-the-vmis-own-pod-against-its-return",
        "ATT-02",
        ("attachments", " + draft.uncovered(pool, vmi.key)", ""),
    ),
    mutant(
        "ATT-04",
        "starts-the-attachment-grace-again-in-every-pass",
        "ATT-01",
        ("attachments", "(claim.key, claim.uid, claim.attached_to)", "(claim.key, draft.now)"),
    ),
    mutant(
        "DEL-01",
        "keeps-a-deleted-claim-only-while-its-vmi-starts",
        "ATT-01",
        ("upkeep", "return not vmi.final and not waits_at_gate", "return vmi.unscheduled and not waits_at_gate"),
    ),
    mutant("DEL-02", "lets-a-class-go-under-a-lost-claim", "DEL-01", ("upkeep", "if claim.placed}", "if claim.held}")),
]

GATES = [
    mutant(
        "GATE-01",
        "releases-the-pod-before-it-writes-the-set",
        "GATE-02",
        (
            "gates",
            "    placement.gather(draft, claims, destination)\n    draft.writes.append(Release(pod, destination))",
            "    draft.writes.append(Release(pod, destination))\n    placement.gather(draft, claims, destination)",
        ),
    ),
    mutant(
        "GATE-02",
        "ignores-the-pods-own-affinity",
        "GATE-01",
        ("matching", " and (not pod.terms or any(_term_holds(term, node) for term in pod.terms))", ""),
    ),
    mutant(
        "GATE-03",
        "releases-a-split-set-because-all-of-it-is-held",
        "GATE-02",
        (
            "gates",
            "        placement.wait(draft, claims, destination)\n",
            "        placement.wait(draft, claims, destination)\n"
            "        draft.writes += [Release(pod, claims[0].node)] * all(claim.held for claim in claims)\n",
        ),
    ),
    mutant(
        "GATE-04",
        "forgets-the-stay-pin-at-the-gate",
        "NODE-06",
        ("gates", "if in_use or health.has_stay_pin(draft, claims):", "if in_use:"),
    ),
    mutant(
        "GATE-05",
        "takes-a-users-claim-for-a-template",
        "GATE-02",
        ("gates", "obstacle = obstacle or Waiting.NAME_TAKEN", "claims.append(claim)"),
    ),
    mutant(
        "GATE-06",
        "releases-each-pod-only-once",
        "GATE-02",
        ("writing", "log = logging.getLogger(__name__)", "log = logging.getLogger(__name__)\nRELEASED = set()"),
        (
            "writing",
            "            case Release(pod, node):\n",
            "            case Release(pod, node) if pod.uid in RELEASED:\n"
            "                pass\n"
            "            case Release(pod, node):\n"
            "                RELEASED.add(pod.uid)\n",
        ),
    ),
    mutant(
        "GATE-07", "deletes-a-vmi-that-will-not-restart", "GATE-06", ("attachments", "vm and vm.restarts and", "vm and")
    ),
    mutant(
        "GATE-08",
        "deletes-a-refused-pod-without-rejecting-the-node",
        "GATE-06",
        ("rejections", "                _reject(draft, claims, node)\n", "                pass\n"),
    ),
]

MUTANTS = SETS + CAPACITY + NODES + LIFE_CYCLE + GATES
