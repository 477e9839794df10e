"""Claim controllers that miscount the pods that have no claim."""

from dataclasses import replace

from gpuconform_reference import resources
from gpuconform_reference.claims import reading
from gpuconform_reference.fields import FINISHED, dig
from mutants import mutant, replaces

LAST_SEEN = {}


def with_pods(objects, pods):
    return {**objects, "pods": list(pods)}


@mutant("CAP-07", neighbour="CAP-04", cases=("[sidecar]", "[init-container]"))
@replaces(resources.containers)
def takes_a_sidecar_for_a_plain_init_container(original, spec):
    return [("init" if role == "sidecar" else role, need) for role, need in original(spec)]


@mutant("CAP-07", neighbour="CAP-04")
@replaces(resources.containers)
def adds_up_all_containers(original, spec):
    return [("app", need) for _, need in original(spec)]


@mutant("CAP-07", neighbour="CAP-04", cases=("[init-container]",))
@replaces(resources.containers)
def starts_every_sidecar_before_the_init_containers(original, spec):
    return sorted(original(spec), key=lambda container: container[0] != "sidecar")


@mutant("CAP-07", neighbour="CAP-04", cases=("overhead",))
@replaces(reading._size)
def leaves_out_the_overhead(original, spec):
    return original({**spec, "overhead": None})


@mutant("CAP-08", neighbour="CAP-04")
@replaces(reading.snapshot)
def frees_the_units_of_a_terminating_pod(original, names, objects):
    snapshot = original(names, objects)
    return replace(snapshot, pods=tuple(pod for pod in snapshot.pods if not pod.deleting))


@mutant("CAP-08", neighbour="CAP-07")
@replaces(reading._pod)
def counts_only_running_pods(original, names, obj, affinities):
    pod = original(names, obj, affinities)
    return pod if dig(obj, "status", "phase") == "Running" else replace(pod, requests={})


@mutant("CAP-08", neighbour="CAP-04")
@replaces(reading.snapshot)
def takes_only_a_pod_that_succeeded_as_finished(original, names, objects):
    pods = ({**pod, "status": {}} if dig(pod, "status", "phase") == "Failed" else pod for pod in objects["pods"])
    return original(names, with_pods(objects, pods))


@mutant("CAP-08", neighbour="CAP-04")
@replaces(reading.snapshot)
def frees_units_only_when_it_sees_their_pod_finish(original, names, objects):
    LAST_SEEN.update({pod["metadata"]["uid"]: pod for pod in objects["pods"] if pod["spec"].get("nodeName")})
    unbound = (pod for pod in objects["pods"] if pod["metadata"]["uid"] not in LAST_SEEN)
    unfinished = (pod for pod in LAST_SEEN.values() if dig(pod, "status", "phase") not in FINISHED)
    return original(names, with_pods(objects, [*unbound, *unfinished]))


@mutant("CAP-08", neighbour="CAP-04")
@replaces(reading.snapshot)
def knows_pods_by_name_alone(original, names, objects):
    return original(names, with_pods(objects, {pod["metadata"]["name"]: pod for pod in objects["pods"]}.values()))
