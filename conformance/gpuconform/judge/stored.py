"""Reads a saved history of any released version as one of the present version."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpuconform.judge.conditions import COMBINATIONS, Condition, before
from gpuconform_fixtures.history import Entry, read_history

NAMES_IN_VERSION_1 = {
    "claim_sets.owes_nothing": "claim-steps/owes-nothing",
    "claims.attached": "claim/attached",
    "claims.attached_to": "claim/attached-to",
    "claims.before": "time/before",
    "claims.class_offers": "claim/class-offers",
    "claims.exists": "claim/exists",
    "claims.has_room": "claim/has-room",
    "claims.held": "claim/held",
    "claims.in_phase": "claim/in-phase",
    "claims.on_node": "claim/on-node",
    "claims.records_node": "claim/records-node",
    "claims.rejects": "claim/rejects",
    "claims.together": "claim/together",
    "claims.touched": "claim/touched",
    "claims.waiting": "claim/waiting",
    "claims.waiting_for": "claim/waiting-for",
    "claims_start.half_released": "vm-start/half-released",
    "claims_start.made_for": "vm-start/made-for",
    "claims_start.made_more_than": "vm-start/made-more-than",
    "claims_start.released": "vm-start/released",
    "claims_start.released_on": "vm-start/released-on",
    "claims_start.vmi_deleted": "vm-start/vmi-deleted",
    "faults.has_struck": "fault/has-struck",
    "gangs.has_admitted": "gang/has-admitted",
    "gangs.has_admitted_member": "gang/has-admitted-member",
    "gangs.has_bound": "gang/has-bound",
    "gangs.has_evicted": "gang/has-evicted",
    "gangs.has_nominated_member": "gang/has-nominated-member",
    "gangs.shows": "gang/shows",
    "handshakes.acknowledged": "handshake/acknowledged",
    "handshakes.altered": "handshake/altered",
    "handshakes.answered": "handshake/answered",
    "handshakes.container_granted": "handshake/container-granted",
    "handshakes.failed_visibly": "handshake/failed-visibly",
    "handshakes.granted": "handshake/granted",
    "handshakes.only_own_cards": "handshake/only-own-cards",
    "handshakes.overcommitted": "handshake/overcommitted",
    "handshakes.right_amounts": "handshake/right-amounts",
    "handshakes.served": "handshake/served",
    "handshakes.unlocked": "handshake/unlocked",
    "inventories.agrees_with_nvml": "inventory/agrees-with-nvml",
    "inventories.calls_kubelet": "inventory/calls-kubelet",
    "inventories.card_given_out": "inventory/card-given-out",
    "inventories.card_oversized": "inventory/card-oversized",
    "inventories.card_unhealthy": "inventory/card-unhealthy",
    "inventories.list_too_large": "inventory/list-too-large",
    "inventories.registration_refused": "inventory/registration-refused",
    "inventories.serving": "inventory/serving",
    "inventories.shows_cards": "inventory/shows-cards",
    "inventories.signalled_unhealthy": "inventory/signalled-unhealthy",
    "inventories.sound_card_unhealthy": "inventory/sound-card-unhealthy",
    "pods.binds": "pod/binds",
    "pods.bound": "pod/bound",
    "pods.evicted": "pod/evicted",
    "pods.gone": "pod/gone",
    "pods.in_phase": "pod/in-phase",
    "shares.admitted_pods": "share/admitted-pods",
    "shares.bound_pods": "share/bound-pods",
    "shares.card_is_given": "share/card-is-given",
    "shares.changed_decision": "share/changed-decision",
    "shares.decided_pods": "share/decided-pods",
    "shares.flawed_decision": "share/flawed-decision",
    "shares.overcommitted": "share/overcommitted",
    "shares.undecided_bind": "share/undecided-bind",
    "work_progress.owes_nothing": "pod-steps/owes-nothing",
}
"""Version 1 named the kit's conditions after their files and functions. Users' own are still named so.

This is a record of a released format, so it never changes.
"""


def read_stored(path: Path) -> Iterator[Entry]:
    """Raises what `read_history` does."""
    entries = read_history(path)
    for header in itertools.islice(entries, 1):
        yield header
        entries = _from_version_1(entries) if header["schema"] == 1 else entries
        entries = _from_version_2(header, entries) if header["schema"] <= 2 else entries
    yield from entries


def _from_version_2(header: Entry, entries: Iterator[Entry]) -> Iterator[Entry]:
    """A settle ended by `time` also where nothing excused its probes. Nothing says who ran into a refusal."""
    match header:
        case {"areas": {"gang": {"strict-queue": True}}}:
            excuses = 1
        case _:
            excuses = 0
    for entry in entries:
        match entry:
            case {"type": "fault", "action": "on" | "off" as action}:
                excuses += 1 if action == "on" else -1
            case {"type": "settled", "by": "time"} if excuses <= 0:
                entry["by"] = "nobody"
        yield entry


def _from_version_1(entries: Iterator[Entry]) -> Iterator[Entry]:
    """A `never` could have a time limit of its own, after which a violation was inconclusive."""
    in_time: dict[int, Condition] = {}
    for entry in entries:
        if entry["type"] == "open":
            _rename(entry["condition"])
            match entry:
                case {
                    "within": float(limit) | int(limit),
                    "condition": {"name": name, "arguments": given, "text": text},
                }:
                    forbidden, early = Condition(name, given, text), before(entry["at"] + limit, "the time limit")
                    entry["condition"], in_time[entry["check"]] = vars(forbidden & early), early | ~forbidden
        elif entry["type"] == "close" and entry["check"] in in_time:
            extra = {"seq": entry["seq"], "at": entry["at"], "check": -1}
            yield extra | {"type": "open", "mode": "given", "condition": vars(in_time.pop(entry["check"]))}
            yield extra | {"type": "close"}
        yield entry


def _rename(condition: Any) -> None:
    """What is not shaped like a condition is left for the judge to refuse."""
    match condition:
        case {"name": name, "arguments": {"of": [*parts]}} if name in COMBINATIONS:
            for part in parts:
                _rename(part)
        case {"name": str(name)}:
            condition["name"] = NAMES_IN_VERSION_1.get(name, name)
