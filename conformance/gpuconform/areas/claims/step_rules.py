"""Rules for any mix of claims, VMs and node troubles, in one class that moves on a cordon.

They judge only histories of steps. A `vm` entry says what a VM names and how it stands, a `rest` entry how the sets
stood when all was quiet, and a `shake` entry that the kit is about to change a node or who belongs to which set.
"""

from collections.abc import Iterator, Sequence

from gpuconform.areas.claims import start_conditions
from gpuconform.areas.claims.conditions import dialect_of, held_on, status_of, vmi_of
from gpuconform.areas.claims.dialect import ClaimsDialect
from gpuconform.judge.conditions import Seen, condition, invariant, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.objects import (
    SCENARIO_KEY,
    allocatable_of,
    condition_of,
    is_probe,
    is_terminating,
    name_of,
    phase_of,
    requests_of,
    uid_of,
)
from gpuconform_fixtures.state import Change

EXPECTED = {
    "SET-01": "every set is all Lost or all held",
    "SET-02": "a Lost set that fits a node is held",
    "SET-04": "a set that was on one node, and fits one, is not left split",
    "SET-12": "a set whose move was interrupted, and that fits a node, is not left split",
    "ORD-01": "an order that fits is bound",
    "NODE-02": "a node that is down or deleted holds no unattached claim",
    "NODE-03": "a node that is short of units holds no unattached claim beyond them",
    "NODE-04": "a set on a cordoned node that fits elsewhere is moved",
    "ATT-01": "a held claim is Attached while its VMI lives, and no longer",
    "ATT-03": "an attached claim on a node that is down or deleted is Lost",
    "GATE-01": "a released pod is pinned to the node that holds its claims",
    "GATE-02": "a start set that fits a node is released",
    "GATE-05": "a template claim goes when its VMI has ended",
}
Owed = tuple[str, str, Sequence[Obj | str]]


def claims_of(view: View) -> dict[str, Obj]:
    return {name_of(each): each for each in view.all(dialect_of(view).claim_kind) if not is_probe(each)}


def vms_of(view: View) -> dict[str, Entry]:
    return {entry["name"]: entry for entry in view.notes("vm")}


def _made_from_templates(view: View) -> set[str]:
    return {name for vm in vms_of(view).values() for name in vm["templates"]}


def sets_of(view: View) -> list[list[Obj]]:
    made = _made_from_templates(view)
    members = {
        name: claim
        for name, claim in claims_of(view).items()
        if (held_on(claim) or _is_lost(claim)) and not (vmi_of(claim) or is_terminating(claim) or name in made)
    }
    together = {name: frozenset([name]) for name in members}
    for vm in vms_of(view).values():
        merged = frozenset[str]().union(*(together[name] for name in vm["claims"] if name in members))
        together |= dict.fromkeys(merged, merged)
    return [[members[name] for name in sorted(names)] for names in dict.fromkeys(together.values())]


def orders_of(view: View) -> list[Obj]:
    """The users' claims that have never been placed."""
    made = _made_from_templates(view)
    return [
        claim
        for name, claim in claims_of(view).items()
        if phase_of(claim) in ("", "Pending") and not (vmi_of(claim) or is_terminating(claim) or name in made)
    ]


def sets_at_rest(view: View) -> list[Obj]:
    """For a `rest` entry. A set is calm if nothing gives it a reason to move."""
    return [
        {
            "claims": [name_of(each) for each in members],
            "together": len({held_on(each) for each in members}) == 1,
            "calm": all(_is_usable(view, held_on(each)) and not condition_of(each, "Waiting") for each in members),
        }
        for members in sets_of(view)
    ]


def free_units(view: View, node: str) -> int:
    """A launcher pod counts only for what its VMI's claims do not cover."""
    here = [claim for claim in claims_of(view).values() if held_on(claim) == node]
    used, launchers = units(here), {vm.get("pod"): name for name, vm in vms_of(view).items()}
    for pod in view.pods_on(node):
        covered = units([claim for claim in here if vmi_of(claim) == launchers.get(uid_of(pod))])
        used += max(requests_of(pod)[_resource(view)] // 1000 - covered, 0)
    return _size(view, view.get(NODE, node) or {}) - used


def _resource(view: View) -> str:
    return str(view.notes("steps")[0]["resource"])


def _size(view: View, node: Obj) -> int:
    return int(allocatable_of(node).get(_resource(view), 0))


def units(claims: Sequence[Obj]) -> int:
    return sum(claim["spec"]["count"] for claim in claims)


def _is_lost(claim: Obj) -> bool:
    return phase_of(claim) == "Lost"


def _is_up(node: Obj | None) -> bool:
    return (condition_of(node or {}, "Ready") or {}).get("status") == "True"


def _is_tainted(node: Obj) -> bool:
    """Not by the taints with which a node controller repeats a node's state. They outlast it by seconds."""
    echoes = (f"node.kubernetes.io/{state}" for state in ("not-ready", "unreachable", "unschedulable"))
    return bool({taint["key"] for taint in node["spec"].get("taints") or ()} - {SCENARIO_KEY, *echoes})


def _is_open(node: Obj) -> bool:
    return _is_up(node) and not node["spec"].get("unschedulable") and not _is_tainted(node)


def _is_usable(view: View, name: str) -> bool:
    node = view.get(NODE, name)
    return node is not None and not is_probe(node) and _is_open(node) and free_units(view, name) >= 0


def _fitting_node(view: View, claims: Sequence[Obj], more: int = 0) -> str:
    if any(status_of(claim).get("rejectedNodes") for claim in claims):
        return ""
    for name in map(name_of, view.all(NODE)):
        needed = more + units([claim for claim in claims if held_on(claim) != name])
        if _is_usable(view, name) and needed <= free_units(view, name):
            return name
    return ""


def _told(claims: Sequence[Obj]) -> str:
    return ", ".join(
        f"claim {name_of(each)} is {phase_of(each) or 'without a phase'}" + (held_on(each) and f" on {held_on(each)}")
        for each in claims
    )


# Progress


@condition("{what}", name="claim-steps/owes-nothing")
def owes_nothing(view: View, rule: str, what: str) -> Seen:
    if view.memo.get("owed at") != view.entry["seq"]:
        view.memo["owed at"], view.memo["owed"] = view.entry["seq"], list(owed(view))
    for requirement, text, about in view.memo["owed"]:
        if requirement == rule:
            return seen(False, text, *about)
    return seen(True, "nothing is owed")


def owed(view: View) -> Iterator[Owed]:
    for members in sets_of(view):
        if rule := _owed_to_set(view, members):
            node = _fitting_node(view, members)
            yield rule, _told(members) + (node and f", and {node} has room for the set"), members
    for claim in orders_of(view):
        if node := _fitting_node(view, [claim]):
            yield "ORD-01", f"{_told([claim])}, and {node} has room for it", [claim]
    for vm in vms_of(view).values():
        yield from _owed_to_vm(view, vm)


def _owed_to_set(view: View, members: list[Obj]) -> str:
    if any(map(_is_lost, members)):
        if not all(map(_is_lost, members)):
            return "SET-01"
        return "SET-02" if _fitting_node(view, members) else ""
    names = {held_on(each) for each in members}
    nodes = [node for name in names if (node := view.get(NODE, name))]
    if len(nodes) < len(names) or not all(map(_is_up, nodes)):
        return "NODE-02"
    held = [claim for claim in claims_of(view).values() if not is_terminating(claim)]
    if any(units([each for each in held if held_on(each) == name_of(node)]) > _size(view, node) for node in nodes):
        return "NODE-03"
    if any(map(_is_tainted, nodes)) or not _fitting_node(view, members):
        return ""
    if any(node["spec"].get("unschedulable") for node in nodes):
        return "NODE-04"
    if len(nodes) > 1 and _as_at_rest(view, members).get("together"):
        return "SET-12" if view.notes("fault") else "SET-04"
    return ""


def _owed_to_vm(view: View, vm: Entry) -> Iterator[Owed]:
    name, known = vm["name"], claims_of(view)
    named = [known[each] for each in vm["claims"] if each in known]
    made = [known[each] for each in vm["templates"] if each in known]
    if vm["state"] == "defined" or view.is_evicted(vm["vmi"]):
        return
    own = [claim for claim in named if vmi_of(claim) == name]
    if vm["state"] == "stopped":
        if own:
            yield "ATT-01", f"VMI {name} has ended, and {_told(own)} for it", own
        if made:
            yield "GATE-05", f"VMI {name} has ended, and {_told(made)}", made
        return
    if unattached := [claim for claim in own if phase_of(claim) == "Bound"]:
        yield "ATT-01", f"VMI {name} lives, and {_told(unattached)}", unattached
    if vm["state"] == "running":
        if stranded := [each for each in own + made if held_on(each) and not _is_up(view.get(NODE, held_on(each)))]:
            yield "ATT-03", _told(stranded), stranded
    elif len(own) == len(vm["claims"]) and not any(map(is_terminating, own)):
        yield from _owed_to_start(
            view, vm, own + made, sum(n for key, n in vm["templates"].items() if key not in known)
        )


def _owed_to_start(view: View, vm: Entry, claims: list[Obj], unmade: int) -> Iterator[Owed]:
    pod = view.latest(vm["pod"])
    if pod is None or view.is_gone(vm["pod"]) or is_terminating(pod):
        return
    who = vm["pod"], name_of(pod)
    if not start_conditions.released(*who)(view):
        if node := _fitting_node(view, claims, unmade):
            yield "GATE-02", f"pod {name_of(pod)} is gated, though {node} has room for its start set", [pod, *claims]
    elif (node := pinned_node(view, pod)) and _is_usable(view, node):
        is_gathered = not unmade and all(held_on(claim) == node for claim in claims)
        if not is_gathered:
            yield "GATE-01", f"pod {name_of(pod)} is released onto {node}, and {_told(claims)}", [pod, *claims]


def pinned_node(view: View, pod: Obj) -> str:
    """Where a pod is released onto, if that node exists."""
    names = map(name_of, view.all(NODE))
    return next((name for name in names if start_conditions.released_on(uid_of(pod), name_of(pod), name)(view)), "")


# Safety


def _changed_since_rest(view: View, *kinds: str) -> bool:
    rests = view.notes("rest")
    return not rests or any(each["seq"] > rests[-1]["seq"] and each["what"] in kinds for each in view.notes("shake"))


def _as_at_rest(view: View, members: Sequence[Obj]) -> Obj:
    """How a set stood at the last rest, if it has had the same members since."""
    if _changed_since_rest(view, "sets"):
        return {}
    names = [name_of(each) for each in members]
    return next((each for each in view.notes("rest")[-1]["sets"] if each["claims"] == names), {})


def _is_move(view: View, change: Change) -> bool:
    """A claim of the steps has come to a node, or has lost one."""
    dialect = view.tables.get(ClaimsDialect)
    if not (dialect and view.notes("steps") and change.kind == dialect.claim_kind.key) or change.deleted:
        return False
    return not is_probe(change.new) and held_on(change.new) != held_on(change.old)


def _moved_set(view: View, change: Change) -> list[Obj]:
    """The set of a claim that has moved, if the controller is sure to know its members."""
    if not _is_move(view, change):
        return []
    members = next((each for each in sets_of(view) if change.new in each), [])
    return members if members and _as_at_rest(view, members) else []


@invariant("CAP-03")
def placement_is_on_a_usable_node(view: View, change: Change) -> Seen | None:
    if not _is_move(view, change) or not (node := held_on(change.new)):
        return None
    returns = vmi_of(change.new) and status_of(change.old).get("nodeName") == node
    if returns or not (versions := view.node_views(node)) or any(map(_is_open, versions)):
        return None
    return seen(True, f"claim {name_of(change.new)} was placed on {node}, which is not usable", change.new, node)


@invariant("SET-03")
def last_lost_member_completes_its_set(view: View, change: Change) -> Seen | None:
    members = _moved_set(view, change)
    nodes = {held_on(each) for each in members}
    if len(nodes) > 1 and "" not in nodes and _is_lost(change.old or {}):
        return seen(True, f"with its last Lost member held, a set is split: {_told(members)}", *members)
    return None


@invariant("SET-07")
def lost_set_is_rebound_only_where_it_fits(view: View, change: Change) -> Seen | None:
    members = _moved_set(view, change)
    node, others = held_on(change.new), [each for each in members if each is not change.new]
    if not (others and node and all(map(_is_lost, [change.old or {}, *others])) and view.node_views(node)):
        return None
    staying = [each for each in claims_of(view).values() if held_on(each) == node and not is_terminating(each)]
    if units(staying + others) <= max(_size(view, each) for each in view.node_views(node)):
        return None
    return seen(True, f"{_told(members)}, though the whole set does not fit {node}", node, *members)


@invariant("SET-09")
def calm_set_stays(view: View, change: Change) -> Seen | None:
    members = _moved_set(view, change)
    if not members or _changed_since_rest(view, "nodes") or not _as_at_rest(view, members)["calm"]:
        return None
    return seen(True, f"a held set had no reason to leave {held_on(change.old)}, and now {_told(members)}", *members)


@invariant("ATT-02")
def running_vm_keeps_its_claims(view: View, change: Change) -> Seen | None:
    dialect, old = view.tables.get(ClaimsDialect), change.old
    if not (dialect and old and change.kind == dialect.claim_kind.key) or change.deleted:
        return None
    vm = vms_of(view).get(vmi_of(old))
    before, after = ((vmi_of(each), status_of(each).get("nodeName")) for each in (old, change.new))
    if vm and vm["state"] == "running" and before != after and not view.is_evicted(vm["vmi"]):
        text = f"VMI {before[0]} runs on {before[1]}, and its claim {name_of(old)} is now for {after[0] or 'no VMI'}"
        return seen(True, f"{text} on {after[1]}", old)
    return None
