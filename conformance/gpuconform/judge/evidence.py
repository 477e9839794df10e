"""Puts a history's entries into words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gpuconform.judge.area import AreaRules
from gpuconform_clusters.kinds import NODE, POD, Obj
from gpuconform_fixtures.nodes import USUAL_ROOM
from gpuconform_fixtures.objects import (
    USUAL_REQUESTS,
    annotations_of,
    is_probe,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    quantity,
    requests_of,
    spelt,
    uid_of,
)
from gpuconform_fixtures.state import Change, State

_USUAL_LABEL = re.compile(r"kubernetes\.io/|^gpuconform\.io/(run|pool|scenario)$")
_ORDINARY = ("cpu", "memory", "ephemeral-storage", "pods")
_STATUS_FIELDS = ("phase", "reason", "nodeName", "nominatedNodeName")
_NOT_SHOWN = (
    "header",
    "object",
    "write",
    "open",
    "close",
    "settling",
    "settled",
    "shake",
    "log",
    "end",
    "crash",
    "trouble",
    "disturbance",
    "skip",
    "caller",
)


def describe(state: State, areas: Sequence[AreaRules]) -> str:
    """The latest entry in a line, or nothing if it is not worth one."""
    entry, change = state.entry, state.change
    if change:
        namesake = state.get(POD, name_of(change.new), namespace_of(change.new))  # as a request to bind a probe has
        what = (
            ""
            if is_probe(change.new) or (namesake and is_probe(namesake))
            else ", ".join(_differences(change, state, areas))
        )
        return what and f"{change.new.get('kind', change.kind)} {name_of(change.new)} {what}"
    if entry["type"] == "fault":
        return f"fault {'has struck' if entry.get('step') else entry['action']}: {entry['fault']}"
    if entry["type"] == "request":
        target = "/".join(filter(None, (entry["resource"], entry["name"], entry["subresource"])))
        return f"fault: {entry['role']}'s {entry['method']} of {target} {entry['fault']}" if "fault" in entry else ""
    if entry["type"] in _NOT_SHOWN or is_probe(state.get(NODE, str(entry.get("node"))) or {"metadata": {}}):
        return ""
    details = {key: value for key, value in entry.items() if key not in ("seq", "at", "type", "text")}
    return f"{entry['type']}: {entry.get('text') or _pairs(details)}"


def requests(pod: Obj) -> dict[str, float]:
    """What a pod asks for, beside what every pod does."""
    return {key: value / 1000 for key, value in requests_of(pod).items() if value and key not in _ORDINARY}


def _differences(change: Change, state: State, areas: Sequence[AreaRules]) -> Iterator[str]:
    new, by_kit = change.new, " by the kit"
    if change.old is None:
        room = _room(new)
        if change.kind == POD.key:
            room |= {"priority": new["spec"]["priority"]} if new["spec"].get("priority") else {}
            room |= _unusual("selector", new["spec"].get("nodeSelector") or {})
        elif change.kind == NODE.key:
            room |= _unusual("label", labels_of(new))
        room |= _own_facts(new, areas)
        yield (
            "created" + (f" with {_pairs(room)}" if room else "") + (_containers(new) if change.kind == POD.key else "")
        )
    elif change.starts_deletion:
        who = by_kit if uid_of(new) in state.deleted_by_kit else " by the implementation"
        yield ("deleted" if change.deleted else "told to terminate") + who
    elif change.deleted and is_terminating(new):
        yield "is gone"
    if change.is_bind:
        yield f"bound to {node_of(new)}" + (by_kit if uid_of(new) in state.planted else "")
    if change.old:
        before, after = _facts(change.old, areas), _facts(new, areas)
        if changed := {key: after.get(key, "(removed)") for key in before | after if before.get(key) != after.get(key)}:
            yield _pairs(changed)


def _room(obj: Obj) -> dict[str, Any]:
    """What a pod asks for or a node offers, without what is the same for all of them."""
    if obj.get("kind") == POD.kind:
        asked = {key: spelt(value / 1000) for key, value in requests_of(obj).items() if value}
        return _other_than({"pods": "1", **USUAL_REQUESTS}, asked)
    offered = _other_than(USUAL_ROOM, (obj.get("status") or {}).get("allocatable", {}))
    return {f"allocatable {key}": value for key, value in offered.items()}


def _other_than(usual: Mapping[str, str], amounts: Mapping[str, str]) -> dict[str, str]:
    """The API server respells an amount, so texts cannot be compared."""
    return {key: each for key, each in amounts.items() if key not in usual or quantity(each) != quantity(usual[key])}


def _unusual(word: str, labels: Mapping[str, str]) -> dict[str, str]:
    return {f"{word} {key}": value for key, value in labels.items() if not _USUAL_LABEL.search(key)}


def _own_facts(obj: Obj, areas: Sequence[AreaRules]) -> dict[str, str]:
    return {key: value for area in areas for key, value in area.facts(obj).items() if value}


def _containers(pod: Obj) -> str:
    """What each asks for, where there are several."""
    spec, told = pod["spec"], []
    for group in ("initContainers", "containers"):
        for each in spec.get(group, ()):
            role = "app" if group == "containers" else "sidecar" if each.get("restartPolicy") == "Always" else "init"
            limits = each.get("resources", {}).get("limits", {})
            told.append(f"{role} {_pairs({k: v for k, v in limits.items() if k not in _ORDINARY}) or 'with no device'}")
    return f" (containers: {'; '.join(told[:8])})" if told[1:] else ""


def _facts(obj: Obj, areas: Sequence[AreaRules]) -> dict[str, Any]:
    """The fields that scheduling is about."""
    spec, status = obj.get("spec") or {}, obj.get("status") or {}
    status_fields = (*_STATUS_FIELDS, *(key for area in areas for key in area.status_fields))
    facts = {
        **_own_facts(obj, areas),
        "taken for claim": spec.get("claimRef", {}).get("name"),
        **annotations_of(obj),
        **{key: status.get(key) for key in status_fields},
        **_unusual("label", labels_of(obj)),
        **_room(obj),
        "cordoned": spec.get("unschedulable"),
        "taints": [taint["key"] for taint in spec.get("taints", ())],
        "gates": [gate["name"] for gate in spec.get("schedulingGates", ())],
    }
    for each in status.get("conditions") or ():
        if obj.get("kind") != "Pod" and "type" in each:
            facts[each["type"]] = f"{each.get('status')}/{each.get('reason', '')}"
    return {key: value for key, value in facts.items() if value not in (None, [])}


def _pairs(values: Mapping[str, Any]) -> str:
    return shortened(", ".join(f"{key}={shortened(str(value), 80)}" for key, value in values.items()), 400)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: max(length - 1, 0)] + "…"
