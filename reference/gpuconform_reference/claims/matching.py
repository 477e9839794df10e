"""Which nodes a class or a pod may use, going by labels, affinity and taints."""

import operator
from collections.abc import Mapping

from gpuconform_reference.claims.model import GpuClass, Json, Node, Pod

# These only mirror a cordon or the Ready condition, which have rules of their own.
MIRROR_TAINTS = frozenset(f"node.kubernetes.io/{name}" for name in ("unschedulable", "not-ready", "unreachable"))


def selects(selector: Mapping[str, str], node: Node) -> bool:
    return selector.items() <= node.labels.items()


def repels(node: Node, gpu_class: GpuClass) -> bool:
    return any(
        taint.get("effect") in ("NoSchedule", "NoExecute")
        and taint.get("key") not in MIRROR_TAINTS
        and not any(_tolerates(toleration, taint) for toleration in gpu_class.tolerations)
        for taint in node.taints
    )


def _tolerates(toleration: Json, taint: Json) -> bool:
    if any(toleration.get(part) and toleration[part] != taint.get(part) for part in ("key", "effect")):
        return False
    return toleration.get("operator") == "Exists" or bool(toleration.get("value", "") == taint.get("value", ""))


def can_run(pod: Pod, node: Node) -> bool:
    return selects(pod.selector, node) and (not pod.terms or any(_term_holds(term, node) for term in pod.terms))


def is_empty(term: Json) -> bool:
    return not term.get("matchExpressions") and not term.get("matchFields")


def _term_holds(term: Json, node: Node) -> bool:
    return (
        not is_empty(term)
        and all(_holds(rule, node.labels.get(rule["key"])) for rule in term.get("matchExpressions", ()))
        and all(_holds(rule, node.name) for rule in term.get("matchFields", ()))
    )


def _holds(rule: Json, value: str | None) -> bool:
    values = rule.get("values", ())
    match rule["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    compare = operator.gt if rule["operator"] == "Gt" else operator.lt
    try:
        return bool(compare(int(value or ""), int(values[0])))
    except (ValueError, IndexError):
        return False
