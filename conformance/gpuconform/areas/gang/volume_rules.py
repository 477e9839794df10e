"""Conditions on a scenario's volumes, and the rule that a pod is bound where its volumes are."""

from collections.abc import Iterator

from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import POD, VOLUME, VOLUME_CLAIM, Obj
from gpuconform_fixtures.objects import name_of, namespace_of, node_of, uid_of
from gpuconform_fixtures.state import Change
from gpuconform_fixtures.storage import node_of_volume, selected_node


def claims_of(view: View, pod: Obj) -> Iterator[Obj]:
    """Those that exist."""
    sources = filter(None, (each.get("persistentVolumeClaim") for each in pod["spec"].get("volumes", ())))
    return filter(None, (view.get(VOLUME_CLAIM, each["claimName"], namespace_of(pod)) for each in sources))


def volume_of(view: View, claim: Obj) -> Obj | None:
    return view.get(VOLUME, claim["spec"].get("volumeName", ""))


@condition("a volume is taken or ordered", opposite="no volume is taken or ordered", name="volumes/any-is-taken")
def any_is_taken(view: View) -> Seen:
    for volume in view.all(VOLUME):
        if claim := volume["spec"].get("claimRef"):
            return seen(True, f"volume {name_of(volume)} was taken for claim {claim['name']}", volume, claim["name"])
    for claim in filter(selected_node, view.all(VOLUME_CLAIM)):
        return seen(True, f"a volume on {selected_node(claim)} was ordered for claim {name_of(claim)}", claim)
    return seen(False, "none is")


@condition("the claims are bound", opposite="a claim is not bound", name="volumes/are-bound")
def are_bound(view: View, namespace: str, claims: list[str]) -> Seen:
    found = {name: view.get(VOLUME_CLAIM, name, namespace) for name in claims}
    unbound = [name for name, claim in found.items() if not (claim and volume_of(view, claim))]
    return seen(not unbound, f"claim {unbound[0]} has no volume" if unbound else "each claim has its volume", *claims)


def no_pod_is_away_from_its_volume(view: View, change: Change) -> Seen | None:
    """The pod, its claim and the volume come on three watches, so whichever comes last shows it."""
    if not (change.is_bind or change.kind in (VOLUME.key, VOLUME_CLAIM.key)):
        return None
    if not (view.tables.claims("gang", "volumes") and view.all(VOLUME)):
        return None
    for pod in [change.new] if change.is_bind else view.all(POD):
        for claim in claims_of(view, pod) if node_of(pod) and uid_of(pod) not in view.planted else ():
            if (volume := volume_of(view, claim)) and node_of_volume(volume) not in ("", node_of(pod)):
                text = (
                    f"pod {name_of(pod)} was bound to {node_of(pod)}, though only {node_of_volume(volume)} reaches "
                    f"the volume of its claim {name_of(claim)}"
                )
                return seen(True, text, pod, claim, volume, node_of(pod))
    return None
