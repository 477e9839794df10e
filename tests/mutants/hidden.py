"""Bugs that no fixed scenario shows. `sweep` finds each that names a fault point, and `explore` the others."""

from typing import NamedTuple

from mutants import Edit
from mutants.gangs import edit


class Hidden(NamedTuple):
    name: str
    edits: list[Edit]
    requirement: str
    """Its fixed scenarios pass the mutant, which is then found to break it."""
    point: str = ""
    steps: str = ""
    """A short scenario that shows it, of the kind that `explore` saves."""


CONFLICT = "                if error.status not in OUTCOME_UNKNOWN:\n"
REFUSED = "                if error.status == 409:\n                    return\n"
HIDDEN = [
    Hidden(
        "takes-a-conflict-for-a-bind-that-landed",
        [edit("writer", CONFLICT, REFUSED + CONFLICT)],
        "TXN-15",
        point="gang.conflict.bind-pods.1",
    ),
    Hidden(
        "takes-a-server-error-for-a-finished-eviction",
        [
            Edit(
                "kube",
                '            self._call("DELETE", path, {}, body)\n',
                '            self._call("DELETE", path, {}, body, once="/pods/" in path)\n',
            ),
            Edit("kube", "if error.status != 404 and not (", "if error.status not in (404, 500) and not ("),
        ],
        "TXN-03",
        point="preemption.refuse.delete-pods.1",
    ),
    Hidden(
        "frees-the-room-of-a-bind-whose-reply-was-lost",
        [
            edit(
                "writer",
                "                in_doubt = in_doubt or",
                "                if error.status == 0:\n                    raise\n"
                "                in_doubt = in_doubt or",
            ),
            edit("cluster", "seat.stage in (Stage.QUEUED, Stage.SENT):", "not seat.tentative:"),
            edit("cluster", "if pod.active and not pod.gated", "if pod.active and not pod.node and not pod.gated"),
        ],
        "GANG-07",
        point="gang.lose.bind-pods.1",
    ),
    Hidden(
        "rebuilds-only-the-cards-after-a-restart",
        [
            edit(
                "shell",
                "        cluster, next_tick = self._cluster, 0.0\n",
                "        cluster, next_tick = self._cluster, 0.0\n        self._receive(until=0)\n"
                "        for seat in [seat for seat in cluster.ledger.seats.values() if not seat.decision]:\n"
                "            cluster.ledger.put(seat.pod.uid, seat._replace(pod=seat.pod._replace(requests={})))\n",
            )
        ],
        "GANG-07",
        steps='node("n1", 3); gang("g2", 2); fault("kill"); top_up()',
    ),
    Hidden(
        "never-lowers-a-nodes-allocatable",
        [
            edit(
                "ledger",
                "        if node == old:\n",
                "        if node and old:\n"
                "            most = {k: max(n, old.allocatable.get(k, 0)) for k, n in node.allocatable.items()}\n"
                "            node = node._replace(allocatable=most)\n"
                "        if node == old:\n",
            )
        ],
        "GANG-07",
        steps='node("n2", 7); resize("n2", 1); check(); gang("g4", 2)',
    ),
    Hidden(
        "keeps-the-gpus-of-a-pod-that-succeeded",
        [
            edit(
                "cluster",
                "if pod and not pod.finished:",
                'if pod and not (pod.phase == "Failed" or pod.finished and pod.ask):',
            )
        ],
        "GANG-03",
        steps='node("n2", 3); pods("p1", 3, gpus=3); end("p1", "succeed")',
    ),
    Hidden(
        "misses-a-cordon-of-a-node-that-it-knows",
        [
            edit(
                "shell",
                "            self._nodes[name] = obj\n",
                '            was = self._nodes.get(name, obj)["spec"].get("unschedulable")\n'
                '            obj["spec"]["unschedulable"] = was and obj["spec"].get("unschedulable")\n'
                "            self._nodes[name] = obj\n",
            )
        ],
        "GANG-02",
        steps='node("n1", 7); gang("g2", 2); gang("g3", 2, gpus=3); cordon("n1"); end("g2", "fail")',
    ),
    Hidden(
        "rounds-a-request-up-to-a-power-of-two",
        [
            edit(
                "objects",
                "    ask = settings.shares.ask(containers)\n",
                "    ask = settings.shares.ask(containers)\n"
                '    if gpus := requests.get("nvidia.com/gpu"):\n'
                '        requests["nvidia.com/gpu"] = 1000 << (gpus // 1000 - 1).bit_length()\n',
            )
        ],
        "GANG-03",
        steps='node("n1", 3); pods("p1", 1, gpus=3)',
    ),
    Hidden(
        "rounds-a-cards-size-up-to-an-even-number",
        [edit("cards.model", "whole(totals, memory) // number,", "(whole(totals, memory) // number + 1) // 2 * 2,")],
        "SHARE-04",
        steps='node("n2", 13, 13); pods("p1", 4, count=3); pods("p2", 1, count=2)',
    ),
    Hidden(
        "gives-up-a-custom-resources-watch-once-it-has-expired",
        [
            Edit(
                "kube",
                "                if error.status == 404 and self._optional:\n",
                "                if error.status == 410 and self._optional:\n                    return\n"
                "                if error.status == 404 and self._optional:\n",
            )
        ],
        "ORD-01",
        steps='node("n2", 9); claim("c1"); fault("break"); claim("c5", 3)',
    ),
    Hidden(
        "takes-the-members-of-a-set-for-equal-in-size",
        [
            Edit(
                "claims.sets",
                "    if node := placement.choose(draft, claims):\n",
                "    from dataclasses import replace\n"
                "    most = max(claim.count for claim in claims)\n"
                "    if node := placement.choose(draft, [replace(claim, count=most) for claim in claims]):\n",
            )
        ],
        "SET-02",
        steps='node("n1", 3); claim("c1", 2); claim("c2"); vm("vm3", "c1", "c2"); check(); node("n3", 3); remove("n1")',
    ),
    Hidden(
        "notes-only-that-a-first-container-was-served",
        [Edit("plugin.units", "str(handshake.served + 1)", '"1"')],
        "HAND-17",
        steps='node("n1", 1); pod("p1", 5, 5, 1)',
    ),
    Hidden(
        "grants-a-fraction-of-the-cards-true-size",
        [Edit("plugin.units", "str(size * self.unit_mib)", "str(size * cards[0].mib // self.size)")],
        "HAND-05",
        steps='node("n1", 1, mib=81559); pod("p1", 1, 1)',
    ),
]
