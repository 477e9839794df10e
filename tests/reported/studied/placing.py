"""Reported bugs in following pods, nodes and groups, and in placing them."""

import sys

from gpuconform_reference.fields import dig
from gpuconform_reference.informer import Informer
from gpuconform_reference.scheduler import objects, rounds
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.gang_dialects import Spec
from mutants import HAMI, replaces
from reported import reported

_last_taken_in = {}


@reported("volcano-sh/volcano@bfedd131e")
@replaces(objects.node)
def misses_a_cordon(original, obj, *rest, **keywords):
    """A node that is cordoned, with no change to its taints, labels or allocatable, still gets pods."""
    uid, spec = obj["metadata"]["uid"], obj["spec"]
    compared = (dig(obj, "status", "allocatable"), spec.get("taints"), obj["metadata"].get("labels"))
    if uid not in _last_taken_in or _last_taken_in[uid][0] != compared:
        _last_taken_in[uid] = compared, spec.get("unschedulable", False)
    return original(obj | {"spec": spec | {"unschedulable": _last_taken_in[uid][1]}}, *rest, **keywords)


_first_specs = {}


@reported("koordinator-sh/koordinator@86ef8368", target=HAMI)
@replaces(objects.group)
def keeps_a_groups_first_spec(original, *arguments, **keywords):
    """A change to a PodGroup's minimum has no effect, so a gang that has been made small enough goes on waiting."""
    group = original(*arguments, **keywords)
    return group._replace(spec=_first_specs.setdefault(group.uid, group.spec))


_before = {"groups": set(), "pods": {}}
_gone_groups, _made_up_gangs = set(), set()


@reported("koordinator-sh/koordinator@a931cf2b", target=HAMI)
@replaces(rounds.decide)
def crashes_when_a_member_outlives_its_group(original, snapshot, *rest):
    """The scheduler crashes when a PodGroup is deleted, then a member is updated, and then a member is removed."""
    groups, pods = set(snapshot.groups), {pod.uid: pod for pod in snapshot.pods}
    for uid, old in _before["pods"].items():
        if uid not in pods and old.gang in _made_up_gangs:
            sys.exit(f"gang {old.gang} has no group to take {old.name} out of")
        if uid in pods and pods[uid].version != old.version and old.gang in _gone_groups:
            _made_up_gangs.add(old.gang)
    _gone_groups.update(_before["groups"])
    _gone_groups.difference_update(groups)
    _made_up_gangs.difference_update(groups)
    _before.update(groups=groups, pods=pods)
    return original(snapshot, *rest)


_node_uids, _first_homes = {}, {}


@replaces(objects.node)
def notes_each_nodes_uid(original, obj, *rest, **keywords):
    _node_uids[obj["metadata"]["name"]] = obj["metadata"]["uid"]
    return original(obj, *rest, **keywords)


@reported("kubernetes/kubernetes#93964", also=[notes_each_nodes_uid])
@replaces(Cluster._add_pod)
def forgets_the_pods_of_a_node_that_is_made_again(original, cluster, pod, *rest):
    """A node that is deleted and made again under its name counts as empty, though its pods are still there."""
    original(cluster, pod, *rest)
    if pod.node in cluster.ledger.nodes and (assignment := cluster.ledger.assignments.get(pod.uid)):
        home = _node_uids[pod.node]
        if _first_homes.setdefault(pod.uid, home) != home:
            cluster.ledger.put(pod.uid, assignment._replace(node=""))


@reported("kubernetes/kubernetes#91126")
@replaces(Informer._replace_all)
def keeps_a_pod_whose_name_was_taken_over_unseen(original, informer, listed):
    """A bound pod that is replaced by a bound one of its name while the watch is down keeps its room for ever."""
    left_over = {}
    for key, old in informer._objects.items():
        new = listed.get(key)
        if key.startswith("left over "):
            left_over[key] = old
        elif isinstance(new, objects.Pod) and new.uid != old.uid and old.node and new.node:
            left_over[f"left over {old.uid}"] = old._replace(ours=False, gang=old.uid, spec=Spec())
    return original(informer, listed | left_over)
