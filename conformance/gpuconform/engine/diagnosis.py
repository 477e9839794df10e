"""What to tell a user whose implementation did not serve the first probe."""

import re
from collections.abc import Iterator, Sequence

from gpuconform.engine.fixture import Fixture
from gpuconform.engine.registry import areas_of
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import POD, Obj
from gpuconform_clusters.node_roles import NODE_ROLES
from gpuconform_fixtures.objects import condition_of, name_of, node_of

_LOG_LINES = 15
_SIGNS = {
    "a missing CRD": re.compile(r"could not find the requested resource|no matches for kind|\b404\b.{0,3}Not Found"),
    "a refused request": re.compile(r"[Ff]orbidden|Unauthorized|denied (the )?request|\bis invalid\b"),
    "a failed connection": re.compile(r"connection refused|x509:|CERTIFICATE_VERIFY_FAILED|in-cluster config", re.I),
}


def why_unresponsive(world: World, fixture: type[Fixture], seen: str, refused: bool) -> str:
    role = fixture.role
    if refused:
        return f"The API server refused the first probe, so no scenario that needs the {role} was tried: {seen}"
    log = [f"{line.process}: {line.text}" for line in world.implementation.log(0)]
    with world.frozen():
        waiting = [pod for pod in world.state.all(POD) if not node_of(pod)] if role == "scheduler" else []
    found = list(dict.fromkeys(clues(waiting, log)))
    crds = [
        crd for area in areas_of(world.target) if area.name == fixture.area for crd in area.needs(world.target).crds
    ]
    own_kinds = {crd["metadata"]["name"] for crd in crds} if role != "scheduler" else set()
    for kind in sorted(own_kinds & world.stage.unrecorded):
        found.append(f"The kit does not see changes of {kind}. If the probe is one, call world.stage.record for it.")
    return "\n".join(
        [
            f"The {role} did not serve the first probe within {world.target.timing.first_contact:g} s, so no "
            f"scenario that needs it was tried. Seen: {seen}.",
            *(["Clues:", *(f"  - {clue}" for clue in found)] if found else []),
            "Likely causes:",
            *(f"  - {cause}" for cause in _causes(world, role)),
            *(["The end of the log:"] if log else ["Its log is empty."] * (role not in world.target.external)),
            *(f"    {line[:500]}" for line in log[-_LOG_LINES:]),
        ]
    )


def clues(waiting: Sequence[Obj], log: Sequence[str]) -> Iterator[str]:
    """What the probes and the whole log give away. The telling line is often long before the end."""
    for pod in waiting:
        if gates := [gate["name"] for gate in pod["spec"].get("schedulingGates", ())]:
            yield f"Pod {name_of(pod)} still has the scheduling gate {', '.join(gates)}."
        elif message := (condition_of(pod, "PodScheduled") or {}).get("message"):
            yield f"A scheduler saw pod {name_of(pod)}, so the name is right, and turned it down: {message[:500]}"
    for what, pattern in _SIGNS.items():
        if line := next(filter(pattern.search, log), None):
            yield f"The log tells of {what}: {line[:500]}"


def _causes(world: World, role: str) -> Iterator[str]:
    if role in world.target.external:
        yield "It is not running with the KUBECONFIG that `gpuconform up` printed, or it is at a breakpoint."
    if not world.target.roles:
        yield "Nothing runs it: the target has no [[process]] for this cluster, and simulated nodes run no containers."
    if role == "scheduler":
        yield f"It does not answer to scheduler-name = {world.target.file.scheduler_name!r}."
        yield "It does not honour node selectors and tolerations, which every pod of the kit has."
        yield "It skips pods that are in no group or ask for no GPU, as a probe does: see `lone-pods-need-group`."
    if role in NODE_ROLES:
        yield f"It takes another folder for the kubelet's: give it {NODE_ROLES[role].advice}."
    yield "It waits for a CRD that is missing: name yours under `manifests`."
    yield "The API server refused one of its requests, or it does not read KUBECONFIG: see its log."
    yield "It needs longer to start, or waits to be elected leader: raise [timing] startup."
