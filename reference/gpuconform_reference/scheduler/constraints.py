"""Which nodes a pod may use at all: its selector, its required node affinity, and the node's taints and cordon."""

from collections.abc import Mapping

from gpuconform_reference.kube import Obj
from gpuconform_reference.scheduler.objects import Node


def objection(constraints: Obj, name: str, node: Node) -> str:
    """Why the pod may not use the node, or nothing."""
    if not constraints.get("nodeSelector", {}).items() <= node.labels.items():
        return "the node selector does not match"
    required = constraints.get("affinity", {}).get("nodeAffinity", {})
    required = required.get("requiredDuringSchedulingIgnoredDuringExecution")
    if required and not any(_term_matches(term, name, node) for term in required["nodeSelectorTerms"]):
        return "the node affinity does not match"
    for taint in node.taints:
        if not any(_tolerates(toleration, taint) for toleration in constraints.get("tolerations", ())):
            return f"the taint {taint['key']} is not tolerated"
    return ""


def _term_matches(term: Obj, name: str, node: Node) -> bool:
    results = [_holds(rule, node.labels) for rule in term.get("matchExpressions", ())]
    results += [_holds(rule, {"metadata.name": name}) for rule in term.get("matchFields", ())]
    return bool(results) and all(results)


def _holds(rule: Obj, facts: Mapping[str, str]) -> bool:
    operator, value, values = str(rule["operator"]), facts.get(rule["key"]), rule.get("values", ())
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    try:
        difference = int(value or "") - int(values[0])
    except (ValueError, IndexError):
        return False
    return difference > 0 if operator == "Gt" else difference < 0


def _tolerates(toleration: Obj, taint: Obj) -> bool:
    return (
        toleration.get("effect", "") in ("", taint["effect"])
        and toleration.get("key", "") in ("", taint["key"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )
