"""Schedulers that misread a pod or a node: its size, its constraints or its state."""

from gpuconform_reference import affinity, resources
from gpuconform_reference.fields import parse_time
from gpuconform_reference.informer import Informer
from gpuconform_reference.scheduler import admission, fitting, objects
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.shell import Scheduler
from mutants import HAMI, leaks, mutant, replaces
from mutants.gangs import GPU, admit_unless_parked, commit_short_quorum

FIRST_VERSIONS, GRACE_ENDS = {}, {}


def without(obj, *path):
    head, *rest = path
    return obj | {head: without(obj.get(head, {}), *rest)} if rest else {k: v for k, v in obj.items() if k != head}


def counting(pod, counts):
    return pod._replace(requests={name: amount for name, amount in pod.requests.items() if counts(name)})


@mutant("GANG-29", neighbour="GANG-01", cases=("[sidecar", "between-sidecars"))
@replaces(resources.peak)
def takes_a_sidecar_for_an_init_container(original, needs):
    """As in kubernetes#131379."""
    return original(("init" if role == "sidecar" else role, need) for role, need in needs)


@mutant("GANG-29", neighbour="GANG-01", cases=("two-containers",))
@replaces(resources.containers)
def reads_only_the_first_app_container(original, spec):
    return original(spec | {"containers": spec["containers"][:1]})


@mutant("GANG-29", neighbour="GANG-01", cases=("init-containers", "between-sidecars"))
@replaces(resources.peak)
def adds_up_init_containers(original, needs):
    return original(("app", need) for _, need in needs)


@mutant("SHARE-25", neighbour="SHARE-24", cases=("earlier_sidecar",))
@mutant("GANG-29", neighbour="GANG-01", cases=("between-sidecars",))
@replaces(resources.peak)
def adds_sidecars_only_to_the_app_containers(original, needs):
    return original(sorted(needs, key=lambda each: each[0] != "init"))


@mutant("GANG-29", neighbour="GANG-01", cases=("overhead",))
@replaces(objects.pod)
def leaves_out_the_overhead(original, obj, settings):
    return original(without(obj, "spec", "overhead"), settings)


@mutant("GANG-29", neighbour="GANG-01", cases=("pod-level",))
@replaces(objects.pod)
def predates_requests_of_a_whole_pod(original, obj, settings):
    return original(without(obj, "spec", "resources"), settings)


@mutant("GANG-29", neighbour="GANG-01", cases=("below-its-limit",))
@replaces(resources.containers)
def reads_limits_for_requests(original, spec):
    containers = [each | {"resources": {"requests": each["resources"].get("limits")}} for each in spec["containers"]]
    return original(spec | {"containers": containers})


@mutant("GANG-30", neighbour="GANG-07")
@replaces(objects.node)
def reads_capacity_for_allocatable(original, obj, settings):
    return original(obj | {"status": obj["status"] | {"allocatable": obj["status"]["capacity"]}}, settings)


@mutant("GANG-30", neighbour="GANG-07", cases=("ephemeral-storage", "pods", "another-device"))
@replaces(objects.pod)
def counts_only_cpu_memory_and_gpus(original, obj, settings):
    return counting(original(obj, settings), lambda name: name in ("cpu", "memory") or "gpu" in name.split("/")[-1])


@mutant("GANG-30", neighbour="GANG-07", cases=("memory", "ephemeral-storage"))
@replaces(resources.parse)
def reads_g_as_gi(original, quantities):
    return original({name: text + "i" * text.endswith("G") for name, text in (quantities or {}).items()})


@mutant("GANG-31", neighbour="GANG-13", cases=("affinity",))
@replaces(affinity.allows)
def takes_any_rule_of_a_term_for_enough(original, terms, node, labels):
    return original([{key: [rule]} for term in terms for key in term for rule in term[key]], node, labels)


@mutant("GANG-31", neighbour="GANG-13", cases=("other-effect", "other-value"))
@replaces(affinity._tolerates)
def matches_a_toleration_by_its_key_alone(original, toleration, taint):
    return toleration.get("key") == taint["key"]


@mutant("GANG-31", neighbour="GANG-13", cases=("host_port",))
@replaces(objects._host_ports)
def knows_no_host_ports(original, spec):
    return {}


@mutant("GANG-32", neighbour="GANG-13")
@replaces(affinity.untolerated)
def takes_every_taint_for_a_bar(original, taints, tolerations):
    return original([each | {"effect": each["effect"].removeprefix("Prefer")} for each in taints], tolerations)


@mutant("GANG-32", neighbour="GANG-13")
@replaces(affinity.allows)
def wants_every_term_to_match(original, terms, node, labels):
    return all(original([term], node, labels) for term in terms)


@mutant("GANG-33", neighbour="GANG-11")
@replaces(objects.pod)
def knows_no_scheduling_gates(original, obj, settings):
    """As in volcano#3555."""
    return original(obj, settings)._replace(gated=False)


@mutant("GANG-34", neighbour="GANG-01")
@replaces(objects.pod)
def looks_at_the_gates_only_when_a_pod_is_added(original, obj, settings):
    pod = original(obj, settings)
    return pod._replace(gated=FIRST_VERSIONS.setdefault(pod.uid, pod).gated)


@mutant("GANG-35", neighbour="GANG-22")
@replaces(Cluster.placed)
def counts_a_bound_member_until_it_is_gone(original, self, gang):
    """As in volcano#2609."""
    assignments = (self.ledger.assignments.get(pod.uid) for pod in gang.members)
    return [each for each in assignments if each and not each.tentative]


@mutant("GANG-36", neighbour="GANG-11", target=HAMI)
@replaces(Cluster.quorum)
def counts_failed_members_like_those_that_succeeded(original, self, gang):
    return original(self, gang) - sum(pod.phase == "Failed" for pod in gang.members)


@mutant("GANG-37", neighbour="GANG-01", cases=("never-starts", "phase-unknown"))
@replaces(objects.pod)
def counts_only_running_pods(original, obj, settings):
    pod = original(obj, settings)
    return pod._replace(requests={}) if pod.node and pod.phase != "Running" else pod


@mutant("GANG-37", neighbour="GANG-07", cases=("created-on-its-node",))
@replaces(objects.pod)
def charges_a_pod_when_it_gains_its_node(original, obj, settings):
    pod = original(obj, settings)
    return pod._replace(requests={}) if FIRST_VERSIONS.setdefault(pod.uid, pod).node else pod


@replaces(objects.pod)
def notes_the_end_of_each_grace(original, obj, settings):
    GRACE_ENDS[obj["metadata"]["uid"]] = parse_time(obj["metadata"].get("deletionTimestamp"))
    return original(obj, settings)


@mutant("GANG-37", neighbour="GANG-01", also=[notes_the_end_of_each_grace], cases=("past-its-grace",))
@replaces(Cluster._add_pod)
def takes_a_pod_for_gone_when_its_grace_is_over(original, self, pod, memory):
    if not 0 < GRACE_ENDS[pod.uid] <= self.now:
        original(self, pod, memory)


@mutant("SHARE-49", neighbour="SHARE-08")
@mutant("GANG-37", neighbour="GANG-07", cases=("namesake",))
@replaces(Informer._store)
def keeps_pods_by_their_name_alone(original, self, key, new):
    original(self, key.rpartition("/")[2] if self._path.endswith("/pods") else key, new)


@mutant("GANG-37", neighbour="GANG-07", cases=("resized",))
@replaces(objects.pod)
def takes_a_pods_size_for_immutable(original, obj, settings):
    pod = original(obj, settings)
    return pod._replace(requests=FIRST_VERSIONS.setdefault(pod.uid, pod).requests)


@mutant("GANG-38", neighbour="GANG-07", also=[leaks.keeps_leaks])
@replaces(Scheduler._note_deletion)
def frees_room_at_the_terminal_phase_and_again_at_the_deletion(original, self, old, new):
    original(self, old, new)
    if old.finished and new is None:
        leaks.LEAKED[old.uid] = old.node, {name: -amount for name, amount in old.requests.items()}


@mutant("GANG-38", neighbour="GANG-07", also=[leaks.keeps_leaks], cases=("rejected",))
@replaces(Scheduler._note_deletion)
def frees_room_only_when_a_running_pod_ends(original, self, old, new):
    original(self, old, new)
    if old.node and old.phase == "Pending" and new and new.finished:
        leaks.LEAKED[old.uid] = old.node, old.requests


@mutant("GANG-44", neighbour="GANG-13", cases=("fits_nowhere",))
@replaces(admission._attempt)
def tries_the_first_member_for_all(original, cluster, gang, pods, needed):
    first = min(pods, key=lambda pod: pod.name)

    def is_like_the_first(rest):
        return any(fitting.find(cluster, first, later=False) for _ in rest)

    return commit_short_quorum(original, cluster, gang, pods, needed, seems_to_fit=is_like_the_first)


@mutant("GANG-44", neighbour="GANG-13", cases=("asks_for_nothing",))
@replaces(admission.admit)
def backfills_pods_that_ask_for_nothing(original, cluster, gang):
    state = original(cluster, gang)
    for pod in cluster.pending(gang):
        if pod.requests.keys() == {"pods"}:
            admission._attempt(cluster, gang, [pod], 1)
    return state


@mutant("GANG-45", neighbour="GANG-02")
@replaces(fitting.find)
def skips_pods_of_a_size_that_has_found_no_node(original, cluster, pod, *, later):
    failed, size = vars(cluster).setdefault("failed_sizes", []), (later, pod.requests)
    placement = None if size in failed else original(cluster, pod, later=later)
    failed += [size] * (placement is None and GPU in pod.requests)
    return placement


@mutant("GANG-46", neighbour="GANG-03")
@replaces(admission.admit)
def no_update_of_a_node_wakes_a_gpu_pod(original, cluster, gang):
    def something_came_or_went(before, after):
        def known(each):
            return each.ledger.nodes.keys(), {pod.uid for pod in each.snapshot.pods if GPU in pod.requests}

        return known(before) != known(after) or GPU not in gang.members[0].requests

    return admit_unless_parked(original, cluster, gang, wakes=something_came_or_went)


@mutant("SHARE-53", neighbour="SHARE-04")
@replaces(objects.pod)
def checks_only_the_cards_of_a_pod_with_a_share(original, obj, settings):
    pod = original(obj, settings)
    return counting(pod, lambda name: "/" in name) if pod.ask else pod


@mutant("GANG-48", neighbour="GANG-30")
@replaces(fitting.fit)
def needs_some_of_each_resource_that_is_named(original, cluster, pod, node, free):
    lacking = [name for _, requests in pod.containers for name in requests if free(name) <= 0]
    return f"no {lacking[0]} is free" if lacking else original(cluster, pod, node, free)


FIRST_TOLERATIONS = {}


@mutant("GANG-47", neighbour="GANG-32", cases=("taint",))
@replaces(objects.pod)
def takes_a_pods_tolerations_for_fixed(original, obj, settings):
    pod = original(obj, settings)
    return pod._replace(tolerations=FIRST_TOLERATIONS.setdefault(pod.uid, pod.tolerations))
