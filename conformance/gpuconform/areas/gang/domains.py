"""Racks and blocks as a history has them: by the labels of nodes."""

from collections.abc import Iterable

from gpuconform.areas.gang.conditions import PART_LABEL, live_members_of
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import labels_of, name_of, node_of

LEVELS = {"rack": "gpuconform.io/rack", "block": "gpuconform.io/block"}
"""The label of each, the narrowest first."""
WITHIN_LABEL = "gpuconform.io/within"
"""On a pod whose gang or subgroup requires one, for the reader of a history."""


def domain_of(view: View, node: str, level: str) -> str:
    """Empty for a node that is in none. A node never moves, so any version of it tells."""
    versions = view.node_views(node)
    return labels_of(versions[-1]).get(LEVELS[level], "") if versions else ""


def spread(view: View, pods: Iterable[Obj], level: str) -> Seen:
    """Whether those that are bound are in several domains. A node that is in none is one by itself."""
    bound = [pod for pod in pods if node_of(pod)]
    domains: dict[str, list[str]] = {}
    for pod in bound:
        domain = domain_of(view, node_of(pod), level) or f"{node_of(pod)}, which has no {level}"
        domains.setdefault(domain, []).append(name_of(pod))
    places = (f"{', '.join(names)} in {domain}" for domain, names in domains.items())
    text = f"the bound ones are {', and '.join(places)}" if bound else "none is bound"
    return seen(len(domains) > 1, text, *bound, *map(node_of, bound))


@condition(
    "the pods of {gang} are bound in more than one {level}",
    opposite="the bound pods of {gang} are in one {level}",
    name="gang/spans",
)
def spans(view: View, namespace: str, gang: str, level: str) -> Seen:
    return spread(view, live_members_of(view, namespace, gang), level)


@condition(
    "a subgroup of {gang} is bound in more than one {level}",
    opposite="the bound pods of each subgroup of {gang} are in one {level}",
    name="gang/subgroup-spans",
)
def subgroup_spans(view: View, namespace: str, gang: str, level: str) -> Seen:
    parts: dict[str, list[Obj]] = {}
    for pod in live_members_of(view, namespace, gang):
        parts.setdefault(labels_of(pod).get(PART_LABEL, ""), []).append(pod)
    return next(filter(None, (spread(view, pods, level) for pods in parts.values())), seen(False, "none is split"))
