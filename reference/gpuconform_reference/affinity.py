"""Kubernetes' rules for node selectors, required node affinity and taints."""

from collections.abc import Iterable, Mapping, Sequence

from gpuconform_reference.fields import Obj, list_at

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def required_terms(pod: Obj) -> list[Obj]:
    return list_at(pod, "spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")


def selects(selector: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    return selector.items() <= labels.items()


def allows(terms: Sequence[Obj], node: str, labels: Mapping[str, str]) -> bool:
    """Whether a node meets all the rules of one term. With no terms, every node does."""
    return not terms or any(
        not is_empty(term)
        and all(_holds(rule, labels.get(rule["key"])) for rule in term.get("matchExpressions", ()))
        and all(_holds(rule, node) for rule in term.get("matchFields", ()))
        for term in terms
    )


def is_empty(term: Obj) -> bool:
    return not term.get("matchExpressions") and not term.get("matchFields")


def _holds(rule: Obj, value: str | None) -> bool:
    operator, values = str(rule["operator"]), rule.get("values", ())
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    try:
        difference = int(value or "") - int(values[0])
    except (ValueError, IndexError):
        return False
    return difference > 0 if operator == "Gt" else difference < 0


def untolerated(taints: Iterable[Obj], tolerations: Sequence[Obj]) -> list[str]:
    """The keys of the taints that keep a pod off a node."""
    hard = (taint for taint in taints if taint["effect"] != "PreferNoSchedule")
    return [taint["key"] for taint in hard if not any(_tolerates(each, taint) for each in tolerations)]


def _tolerates(toleration: Obj, taint: Obj) -> bool:
    if any(toleration.get(part) and toleration[part] != taint[part] for part in ("key", "effect")):
        return False
    return toleration.get("operator") == "Exists" or bool(toleration.get("value", "") == taint.get("value", ""))
