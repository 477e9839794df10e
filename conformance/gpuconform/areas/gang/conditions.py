"""Conditions on gangs. Members are known by the kit's own label, whatever the dialect, so placeholders never count."""

from collections.abc import Callable
from typing import Literal

from gpuconform.areas.common.pods import whereabouts
from gpuconform.areas.gang.dialect import GangDialect, Sign
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import EVENT, POD, Obj
from gpuconform_fixtures.objects import (
    has_fields,
    is_finished,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    uid_of,
)

GANG_LABEL = "gpuconform.io/gang"
PART_LABEL = "gpuconform.io/part"
"""Names a member's role or subgroup."""


@condition("{gang} has an admitted member", opposite="no member of {gang} is admitted", name="gang/has-admitted-member")
def has_admitted_member(view: View, namespace: str, gang: str, quorum: int = 0) -> Seen:
    """A member counts even if it was deleted afterwards."""
    members = members_of(view, namespace, gang, gone=True)
    for pod in members:
        if is_admitted(view, pod):
            needs = f". The gang has a quorum of {quorum}, and {_census(members_of(view, namespace, gang))}"
            others = {namespace_of(each) for each in view.all(POD) if labels_of(each).get(GANG_LABEL) == gang}
            needs += "".join(f". Another gang of that name is in {each}" for each in sorted(others - {namespace}))
            return seen(True, f"pod {name_of(pod)} of {gang} {_standing(view, pod)}{needs * bool(quorum)}", *members)
    return seen(False, f"no member of {gang} is admitted", *members)


@condition(
    "{count} or more of the pods of {gang} are admitted",
    opposite="fewer than {count} of the pods of {gang} are admitted",
    name="gang/has-admitted",
)
def has_admitted(view: View, namespace: str, gang: str, count: int) -> Seen:
    return _tally(view, namespace, gang, count, "admitted", lambda pod: is_admitted(view, pod))


@condition(
    "{count} or more of the pods of {gang} are bound",
    opposite="fewer than {count} of the pods of {gang} are bound",
    name="gang/has-bound",
)
def has_bound(view: View, namespace: str, gang: str, count: int) -> Seen:
    return _tally(view, namespace, gang, count, "bound", node_of)


@condition(
    "{count} or more of the {part} pods of {gang} are admitted",
    opposite="fewer than {count} of the {part} pods of {gang} are admitted",
    name="gang/part-has-admitted",
)
def part_has_admitted(view: View, namespace: str, gang: str, part: str, count: int) -> Seen:
    members = [pod for pod in live_members_of(view, namespace, gang) if labels_of(pod).get(PART_LABEL) == part]
    admitted = [pod for pod in members if is_admitted(view, pod)]
    text = f"{len(admitted)} of its {len(members)} live {part} pods are admitted{_names(admitted)}"
    return seen(len(admitted) >= count, text, *members)


@condition(
    "{count} or more subgroups of {gang} have an admitted member",
    opposite="fewer than {count} subgroups of {gang} have an admitted member",
    name="gang/has-begun-subgroups",
)
def has_begun_subgroups(view: View, namespace: str, gang: str, count: int) -> Seen:
    admitted = [pod for pod in live_members_of(view, namespace, gang) if is_admitted(view, pod)]
    parts = {labels_of(pod).get(PART_LABEL) for pod in admitted}
    return seen(len(parts) >= count, f"{len(parts)} of them have one{_names(admitted)}", *admitted)


@condition(
    "{count} or more of the pods of {gang} are evicted",
    opposite="fewer than {count} of the pods of {gang} are evicted",
    name="gang/has-evicted",
)
def has_evicted(view: View, namespace: str, gang: str, count: int) -> Seen:
    members = members_of(view, namespace, gang, gone=True)
    evicted = [pod for pod in members if view.is_evicted(uid_of(pod))]
    text = f"the implementation deleted {len(evicted)} of the {len(members)} pods of {gang}{_names(evicted)}"
    return seen(len(evicted) >= count, text, *members)


@condition(
    "a member of {gang} has a nominated node",
    opposite="no member of {gang} has a nominated node",
    name="gang/has-nominated-member",
)
def has_nominated_member(view: View, namespace: str, gang: str) -> Seen:
    members = members_of(view, namespace, gang)
    named = [pod for pod in members if pod.get("status", {}).get("nominatedNodeName")]
    return seen(named, f"{len(named)} of the {len(members)} pods of {gang} have a nominatedNodeName", *members)


@condition(
    "{gang} shows that it is {standing}", opposite="{gang} does not show that it is {standing}", name="gang/shows"
)
def shows(view: View, namespace: str, gang: str, standing: Literal["waiting", "admitted"]) -> Seen:
    signs: tuple[Sign, ...] = getattr(_dialect(view).signs, standing)
    members = members_of(view, namespace, gang)
    for sign in signs:
        if any(has_fields(obj, sign.has) for obj in _bearers(view, sign, namespace, gang, members)):
            return seen(True, f"{gang} shows that it is {standing}: its {sign.on} has {sign.has}", gang, *members)
    wanted = ", nor ".join(f"any {sign.on} with {sign.has}" for sign in signs)
    return seen(False, f"{gang} does not have {wanted}", gang, *members)


def _dialect(view: View) -> GangDialect:
    return view.tables.get(GangDialect) or GangDialect()


def members_of(view: View, namespace: str, gang: str, *, gone: bool = False) -> list[Obj]:
    pods = view.all(POD) + view.gone(POD) if gone else view.all(POD)
    return [pod for pod in pods if labels_of(pod).get(GANG_LABEL) == gang and namespace_of(pod) == namespace]


def live_members_of(view: View, namespace: str, gang: str) -> list[Obj]:
    return [pod for pod in members_of(view, namespace, gang) if not is_terminating(pod) and not is_finished(pod)]


def is_admitted(view: View, pod: Obj) -> bool:
    if gate := _dialect(view).gate:
        return all(each["name"] != gate for each in pod["spec"].get("schedulingGates", ()))
    return bool(node_of(pod))


def _standing(view: View, pod: Obj) -> str:
    if (gate := _dialect(view).gate) and not node_of(pod):
        if not is_admitted(view, pod):
            return f"still has the gate {gate}"
        return f"is free of the gate {gate}, and {whereabouts(view, pod)}"
    return whereabouts(view, pod)


def _tally(view: View, namespace: str, gang: str, count: int, word: str, counts: Callable[[Obj], object]) -> Seen:
    members = live_members_of(view, namespace, gang)
    counted, others = [pod for pod in members if counts(pod)], [pod for pod in members if not counts(pod)]
    text = f"{len(counted)} of the {len(members)} live pods of {gang} are {word}{_names(counted)}"
    if others and len(counted) < count:
        text += f", and pod {name_of(others[0])} {_standing(view, others[0])}"
    return seen(len(counted) >= count, text, *members)


def _census(members: list[Obj]) -> str:
    counts = {
        "terminating": sum(map(is_terminating, members)),
        "finished": sum(map(is_finished, members)),
        "gated": sum(bool(pod["spec"].get("schedulingGates")) for pod in members),
    }
    return f"{len(members)} member(s) exist" + "".join(f", {n} of them {word}" for word, n in counts.items() if n)


def _names(pods: list[Obj]) -> str:
    return f" ({', '.join(map(name_of, pods[:8]))}{', ...' * (len(pods) > 8)})" if pods else ""


def _bearers(view: View, sign: Sign, namespace: str, gang: str, members: list[Obj]) -> list[Obj]:
    if sign.on == "member":
        return members
    if sign.on == "event":
        names = {gang, *map(name_of, members)}
        events = [event for event in view.all(EVENT) if namespace_of(event) == namespace]
        return [event for event in events if event.get("involvedObject", {}).get("name") in names]
    kind = _dialect(view).group if sign.on == "group" else _dialect(view).companion
    obj = view.get(kind.of, gang, namespace if kind.namespaced else "") if kind else None
    return [obj] if obj else []
