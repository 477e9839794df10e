"""Device plugins that break a rule of the handshake. A few need a scheduler that binds in haste to show it."""

from mutants import Edit, Mutant

ALIYUN, HAMI, VOLCANO = "reference-pfnet", "reference-hami", "reference"
CALLERS = "callers = [each for each in live if each.waiting and fits(each.remaining[:1])]"
LISTED = "return [self._dialect.read(pod) for pod in pods]"
SMALLEST = "min(card.mib for card in cards) // unit_mib"
HOLDER_DONE = "return any(not each.waiting for each in named)"

OLDEST_DECISION_WINS = Edit(
    "plugin.handshake",
    "    chosen = max(callers, key=lambda each: each.served)\n",
    '    return min(callers, key=lambda each: annotations(each.pod).get("ALIYUN_COM_GPU_MEM_ASSUME_TIME", "9"))\n',
)
BINDS_WITHOUT_WAITING = Edit("scheduler.binding", "elif not (seat.decision and busy):", "elif True:")


def only_callers(test):
    return Edit("plugin.handshake", CALLERS, f"{CALLERS[:-1]} and {test}]")


MUTANTS = [
    Mutant(
        "HAND-01",
        "tries-an-api-version-that-does-not-exist-first",
        [
            Edit(
                "plugin.server",
                'request = pb.RegisterRequest(version="v1beta1",',
                'version, self._version = getattr(self, "_version", "v1"), "v1beta1"\n'
                "        request = pb.RegisterRequest(version=version,",
            )
        ],
        "HAND-03",
        ALIYUN,
    ),
    Mutant(
        "HAND-02",
        "rounds-a-cards-size-up",
        [Edit("plugin.units", SMALLEST, "-(-min(card.mib for card in cards) // unit_mib)")],
        "HAND-03",
        ALIYUN,
    ),
    Mutant(
        "HAND-03",
        "misspells-the-acknowledgement",
        [Edit("plugin.units", 'self.assigned: "true"}', 'self.assigned: "True"}')],
        "HAND-05",
        ALIYUN,
    ),
    Mutant(
        "HAND-04",
        "grants-the-card-of-the-first-id",
        [
            Edit(
                "plugin.server",
                "add(envs=env)",
                'add(envs={**env, "NVIDIA_VISIBLE_DEVICES": container.devices_ids[0].split("-_-")[0]})',
            )
        ],
        "HAND-05",
        ALIYUN,
    ),
    Mutant(
        "HAND-05",
        "grants-units-where-mib-are-due",
        [Edit("plugin.units", "str(size * self.unit_mib)", "str(size)")],
        "HAND-04",
        VOLCANO,
    ),
    Mutant(
        "HAND-06",
        "matches-any-pending-pod-with-a-decision",
        [
            Edit("plugin.units", 'len(calls) if notes.get(self.assigned) == "true" else counted', "counted"),
            Edit("plugin.handshake", '"startTime" in status or ', ""),
            only_callers("each.decided"),
        ],
        "HAND-07",
        ALIYUN,
    ),
    Mutant(
        "HAND-07",
        "reads-a-missing-index-as-zero",
        [Edit("plugin.units", '.get(self.index, "")', '.get(self.index, "0")')],
        "HAND-04",
        ALIYUN,
    ),
    Mutant(
        "HAND-08",
        "reports-a-refusal-as-success",
        [
            Edit(
                "plugin.server",
                "context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(refusal))",
                'env = {"NVIDIA_VISIBLE_DEVICES": "none"}',
            )
        ],
        "HAND-07",
        ALIYUN,
    ),
    Mutant(
        "HAND-09",
        "lists-the-pods-of-every-node",
        [Edit("plugin.node", 'f"spec.nodeName={self._name}"', '"spec.nodeName!="'), OLDEST_DECISION_WINS],
        "HAND-10",
        ALIYUN,
    ),
    Mutant(
        "HAND-10",
        "ignores-the-size-of-the-call",
        [Edit("plugin.handshake", CALLERS, "callers = [each for each in live if each.waiting]"), OLDEST_DECISION_WINS],
        "HAND-04",
        ALIYUN,
    ),
    Mutant(
        "HAND-11", "tells-equal-pods-apart-by-time", [OLDEST_DECISION_WINS, BINDS_WITHOUT_WAITING], "HAND-10", ALIYUN
    ),
    Mutant("HAND-12", "overlooks-pods-with-no-decision", [only_callers("each.decided")], "HAND-07", ALIYUN),
    Mutant("HAND-13", "swaps-cards-in-a-burst", [OLDEST_DECISION_WINS, BINDS_WITHOUT_WAITING], "HAND-03", ALIYUN),
    Mutant("HAND-14", "binds-faster-than-the-plugin-can-tell-pods-apart", [BINDS_WITHOUT_WAITING], "HAND-11", ALIYUN),
    Mutant(
        "HAND-15",
        "registers-once",
        [
            Edit(
                "plugin.server",
                "if kubelet == self._registered_with and self._socket.exists():",
                "if self._registered_with:",
            )
        ],
        "HAND-16",
        ALIYUN,
    ),
    Mutant(
        "HAND-16",
        "knows-only-pods-bound-since-it-started",
        [
            Edit(
                "plugin.node",
                "self._hurry_until = 0.0",
                "self._hurry_until, self._before = 0.0, ()\n"
                "        self._before = [each.uid for each in self._handshakes()]",
            ),
            Edit("plugin.node", LISTED, f'{LISTED[:-1]} if pod["metadata"]["uid"] not in self._before]'),
        ],
        "HAND-15",
        ALIYUN,
    ),
    Mutant(
        "HAND-17",
        "acknowledges-at-the-first-container",
        [Edit("plugin.units", "if len(handshake.remaining) > 1:", "if False:")],
        "HAND-03",
        ALIYUN,
    ),
    Mutant(
        "HAND-18",
        "ignores-init-containers",
        [Edit("plugin.handshake", '    yield from pod["spec"].get("initContainers", ())\n', "")],
        "HAND-17",
        ALIYUN,
    ),
    Mutant(
        "HAND-19", "overlooks-pods-with-several-containers", [only_callers("len(each.calls) == 1")], "HAND-10", ALIYUN
    ),
    Mutant(
        "HAND-20",
        "keeps-the-lock-after-a-refusal",
        [Edit("plugin.node", HOLDER_DONE, "return any(not each.remaining for each in named)")],
        "HAND-21",
        HAMI,
    ),
    Mutant(
        "HAND-21",
        "unlocks-at-the-first-container",
        [Edit("plugin.node", HOLDER_DONE, "return any(each.served or not each.waiting for each in named)")],
        "HAND-20",
        HAMI,
    ),
    Mutant(
        "HAND-22",
        "fails-every-card-at-an-xid",
        [Edit("plugin.cards", "self.failed |= {index}", "self.failed |= set(self._indexes.values())")],
        "HAND-02",
        VOLCANO,
    ),
    Mutant(
        "HAND-23",
        "takes-xid-45-for-a-fault-of-the-card",
        [Edit("plugin.cards", "43, 45, 68", "43, 68")],
        "HAND-22",
        VOLCANO,
    ),
    Mutant(
        "HAND-24",
        "lists-a-device-for-each-mib",
        [Edit("plugin.hami", "for n in range(SEATS)", "for n in range(card.mib)")],
        "HAND-03",
        HAMI,
    ),
    Mutant(
        "HAND-25",
        "gives-every-card-the-size-of-the-first",
        [Edit("plugin.units", SMALLEST, "cards[0].mib // unit_mib")],
        "HAND-02",
        ALIYUN,
    ),
    Mutant(
        "HAND-26",
        "reads-the-index-as-a-minor-number",
        [
            Edit(
                "plugin.units",
                "by_index = {str(card.index): card for card in self.cards}",
                "from pynvml import nvmlDeviceGetHandleByIndex as handle, nvmlDeviceGetMinorNumber as minor\n"
                "        by_index = {str(minor(handle(card.index))): card for card in self.cards}",
            )
        ],
        "HAND-04",
        ALIYUN,
    ),
    Mutant("HAND-27", "gives-up-after-a-conflict", [Edit("plugin.node", "    @persistent\n", "")], "HAND-03", ALIYUN),
    Mutant(
        "HAND-28",
        "serves-every-call-from-the-lock-holder",
        [
            Edit(
                "plugin.node",
                "            self._waiting = {each",
                '            lock = annotations(self._client.get(f"/api/v1/nodes/{self._name}"))[self._dialect.lock]\n'
                '            handshakes = [h for h in handshakes if lock.endswith("," + h.pod["metadata"]["name"])]\n'
                "            self._waiting = {each",
            )
        ],
        "HAND-20",
        HAMI,
    ),
]
