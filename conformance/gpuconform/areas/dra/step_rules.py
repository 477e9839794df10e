"""What a scheduler owes, once it is at rest, to the pods of a list of steps. Their claims ask for exact counts."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from gpuconform.areas.dra import selectors
from gpuconform.areas.dra.conditions import misplaced, unbacked
from gpuconform.areas.dra.invariants import Versions, overdrawn
from gpuconform.areas.dra.kinds import CLAIM
from gpuconform.areas.dra.reading import (
    DeviceId,
    Published,
    allocation_of,
    asked_in,
    claims_of,
    class_named,
    device_names,
    existing_claims,
    holders,
    published_on,
)
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, POD, Obj
from gpuconform_fixtures.objects import is_finished, is_probe, is_terminating, name_of, node_of, uid_of
from gpuconform_fixtures.placement import may_be_scheduled, selects

_FITS = "no pod waits whose claims fit a node"
EXPECTED = {
    "DRA-04": "each pod is on the node of its devices",
    "DRA-05": "the claims of each bound pod are allocated, protected and reserved for it",
    "DRA-20": "no claim is allocated but for a bound pod",
}
BEFORE_A_FAULT, AFTER_A_FAULT = {"DRA-07": _FITS, **EXPECTED}, {"DRA-18": _FITS, **EXPECTED}


@condition("{what}", name="dra-steps/owes-nothing")
def owes_nothing(view: View, rule: str, what: str) -> Seen:
    return next(_OWED[rule](view), Seen(True, "nothing is owed"))


def _pods(view: View, *, bound: bool) -> list[Obj]:
    live = (pod for pod in view.all(POD) if not (is_probe(pod) or is_finished(pod)))
    return [pod for pod in live if bool(node_of(pod)) == bound]


def _left_waiting(view: View) -> Iterator[Seen]:
    for pod in _pods(view, bound=False):
        for node in view.all(NODE) if all(claims_of(view, pod).values()) and not is_terminating(pod) else ():
            if may_be_scheduled(node, pod) and fits(view, existing_claims(view, pod), node):
                yield seen(False, f"pod {name_of(pod)} waits, and its claims fit {name_of(node)}", pod, node)


def _of_bound_pods(flaws: Callable[[View, Obj], Iterator[str]]) -> Callable[[View], Iterator[Seen]]:
    return lambda view: (
        seen(False, flaw, pod, *existing_claims(view, pod))
        for pod in _pods(view, bound=True)
        for flaw in flaws(view, pod)
    )


def _stranded(view: View) -> Iterator[Seen]:
    in_use = {uid_of(claim) for pod in _pods(view, bound=True) for claim in existing_claims(view, pod)}
    for claim in view.all(CLAIM):
        if allocation_of(claim) and not is_probe(claim) and uid_of(claim) not in in_use:
            yield seen(False, f"claim {name_of(claim)} has {device_names(claim)}, and no bound pod uses it", claim)


_OWED = {
    "DRA-07": _left_waiting,
    "DRA-18": _left_waiting,
    "DRA-04": _of_bound_pods(misplaced),
    "DRA-05": _of_bound_pods(unbacked),
    "DRA-20": _stranded,
}


def fits(view: View, claims: Sequence[Obj], node: Obj) -> bool:
    """Those that are allocated allow the node, and there is a way to serve the others from its free devices."""
    allocations = [allocation for claim in claims if (allocation := allocation_of(claim))]
    if not all(selects(each["nodeSelector"], node) for each in allocations if each.get("nodeSelector")):
        return False
    devices = published_on(view, name_of(node))
    wanted = [
        (asked["count"], [each.id for each in devices if _is_selected(view, asked, each)])
        for claim in claims
        if not allocation_of(claim)
        for asked in asked_in(claim).values()
    ]
    return _can_serve(wanted, dict.fromkeys(holders(view)), {each.id: [each] for each in devices})


def _is_selected(view: View, asked: Obj, device: Published) -> bool:
    of_class = class_named(view, asked["deviceClassName"])
    chosen = [*(of_class or {}).get("selectors", ()), *asked.get("selectors", ())]
    return of_class is not None and all(selectors.holds(each, device.id.driver, device.device) for each in chosen)


def _can_serve(wanted: Sequence[tuple[int, list[DeviceId]]], held: dict[DeviceId, None], published: Versions) -> bool:
    if not wanted:
        return True
    (count, candidates), *others = wanted
    for chosen in itertools.combinations([each for each in candidates if each not in held], count):
        more = held | dict.fromkeys(chosen)
        if not any(overdrawn(each, more, published) for each in chosen) and _can_serve(others, more, published):
            return True
    return False
