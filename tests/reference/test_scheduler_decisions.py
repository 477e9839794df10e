"""The reference scheduler's decisions, with no cluster: objects go in, and writes come out."""

import copy
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuconform_reference.fields import format_time
from gpuconform_reference.resources import parse
from gpuconform_reference.scheduler import fitting, objects, rounds, storage
from gpuconform_reference.scheduler.cards import SHARE_DIALECTS
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.gang_dialects import GANG_DIALECTS, Pfnet
from gpuconform_reference.scheduler.settings import Settings
from gpuconform_reference.scheduler.snapshot import Memory, Snapshot
from gpuconform_reference.scheduler.transaction import Transaction
from gpuconform_reference.scheduler.writes import Bind, Delete, Event, Patch

GPU, MEMORY, NUMBER = "nvidia.com/gpu", "volcano.sh/gpu-memory", "volcano.sh/gpu-number"


class Bench:
    """Plays the watch: it shows the scheduler objects, and shows it a bind only when asked to."""

    def __init__(self, gangs="volcano", **options):
        self.settings = Settings(gangs=GANG_DIALECTS[gangs](), shares=SHARE_DIALECTS["volcano"](), **options)
        self.now, self.memory = 1e9, Memory()
        self.pods, self.nodes, self.groups, self.queues = {}, [], {}, {}
        self.serial = itertools.count()

    def node(self, name, resources, annotations=None, labels=None, **spec):
        totals = {"pods": 110, "cpu": 8, **resources}
        metadata = {"name": name, "resourceVersion": "1", "annotations": annotations or {}, "labels": labels or {}}
        obj = {"metadata": metadata, "spec": spec, "status": {"capacity": totals, "allocatable": totals}}
        self.nodes.append(objects.node(obj, self.settings))

    def pod(self, name, resources=None, annotations=None, **spec):
        metadata = {"namespace": "ns", "name": name, "uid": name, "annotations": annotations or {}}
        metadata |= {"resourceVersion": "1", "creationTimestamp": format_time(1e9 + next(self.serial))}
        containers = [{"resources": {"requests": resources or {GPU: 1}}}]
        spec = {"schedulerName": self.settings.scheduler_name, "containers": containers, **spec}
        self.pods[name] = {"metadata": metadata, "spec": spec}

    def gang(self, name, size, quorum=None, queue=None, **spec):
        """Returns the annotations that make a pod a member."""
        if self.settings.gangs.exact:
            annotations = {f"{Pfnet.prefix}-name": name, f"{Pfnet.prefix}-size": str(quorum or size)}
        else:
            annotations = {"scheduling.k8s.io/group-name": name}
            group = {"metadata": {"namespace": "ns", "name": name, "uid": name}}
            group["spec"] = {"minMember": quorum or size, "queue": queue}
            self.groups[f"ns/{name}"] = objects.group(group, self.settings.gangs)
        for index in range(size):
            self.pod(f"{name}{index}", annotations=dict(annotations), **spec)
        return annotations

    def land(self, binds):
        for bind in binds:
            self.pods[bind.pod.name]["spec"]["nodeName"] = bind.node
            self.pods[bind.pod.name]["metadata"]["annotations"] |= bind.annotations

    def snapshot(self, **more):
        pods = [objects.pod(copy.deepcopy(obj), self.settings) for obj in self.pods.values()]
        return Snapshot(self.now, pods, self.nodes, self.groups, self.queues, **more)

    def decide(self, kind, after=0.01, **more):
        self.now += after
        writes, self.memory = rounds.decide(self.snapshot(**more), self.memory, self.settings)
        return [write for write in writes if isinstance(write, kind)]

    def deleted(self, after=0.01, **more):
        return sorted(pod.name for write in self.decide(Delete, after, **more) for pod in write.pods)

    def reports(self, kind):
        self.decide(Bind)
        return self.decide(kind, after=0.5)


def books(cluster):
    ledger = cluster.ledger
    used = {queue: amounts for queue, amounts in ledger.used.items() if amounts}
    return copy.deepcopy(([vars(info) for info in ledger.nodes.values()], ledger.assignments, used, cluster.writes))


requests = st.one_of(
    st.builds(lambda n: {GPU: n}, st.integers(1, 3)),
    st.builds(lambda n: {MEMORY: n, "cpu": "300m"}, st.integers(1, 13)),
    st.builds(lambda n: {NUMBER: n}, st.integers(1, 2)),
)


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(
    st.lists(st.integers(1, 4), min_size=1, max_size=3),
    st.lists(requests, max_size=8),
    st.lists(st.tuples(st.sampled_from(["evict", "pipeline", "allocate"]), requests, st.integers(0, 7)), max_size=10),
)
def test_discard_restores_the_state_exactly_cards_included(nodes, running, steps):
    bench = Bench()
    for index, cards in enumerate(nodes):
        bench.node(f"n{index}", {GPU: cards, NUMBER: cards, MEMORY: 13 * cards})
    for index, asked in enumerate(running):
        bench.pod(f"running{index}", asked)
    bench.land(bench.decide(Bind))
    for index, (_, asked, _) in enumerate(steps):
        bench.pod(f"new{index}", asked)
    cluster = Cluster(bench.snapshot(), bench.memory, bench.settings)
    pods = cluster.snapshot.pods[len(running) :]
    before, victims = books(cluster), list(cluster.ledger.assignments.values())
    placeable = [fitting.find(cluster, pod, later=False) is not None for pod in pods]

    transaction, stepped = Transaction(cluster), False
    for pod, (step, _, pick) in zip(pods, steps, strict=True):
        if step == "evict" and victims:
            transaction.evict(victims[pick % len(victims)])
            stepped = True
        elif step != "evict" and (placement := fitting.find(cluster, pod, later=step == "pipeline")):
            getattr(transaction, step)(pod, placement)
            stepped = True
    assert (books(cluster) != before) == stepped
    transaction.discard()

    assert books(cluster) == before
    assert [fitting.find(cluster, pod, later=False) is not None for pod in pods] == placeable


def test_placing_many_pods_visits_each_full_node_once(monkeypatch):
    bench, visits, fit = Bench(), [], fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda *args: visits.append(1) or fit(*args))
    for index in range(100):
        bench.node(f"n{index}", {GPU: 4})
    for index in range(400):
        bench.pod(f"p{index}")
    assert len(bench.decide(Bind)) == 400
    assert len(visits) <= 400 + 100


def test_room_is_not_given_twice_while_the_watch_lags():
    bench = Bench()
    bench.node("n", {GPU: 1})
    bench.pod("first")
    assert len(bench.decide(Bind)) == 1
    bench.pod("second")
    assert bench.decide(Bind) == []


def test_a_gang_found_half_bound_is_finished_before_a_more_urgent_pod():
    bench = Bench()
    bench.node("n", {GPU: 2})
    bench.gang("g", 2)
    bench.pods["g0"]["spec"]["nodeName"] = "n"
    bench.pod("urgent", priority=9, preemptionPolicy="Never")
    assert [bind.pod.name for bind in bench.decide(Bind)] == ["g1"]


def test_rollback_takes_a_failure_after_the_grace_not_only_time():
    bench = Bench(rollback_grace=5)
    bench.node("n", {GPU: 2})
    bench.gang("g", 2)
    bound, refused = bench.decide(Bind)
    bench.land([bound])
    assert bench.deleted(failed=[refused]) == []
    assert bench.deleted(after=60) == []
    assert bench.deleted(failed=[refused]) == [bound.pod.name]


def test_a_running_gang_whose_replacement_has_no_room_is_not_rolled_back():
    bench = Bench(rollback_grace=5)
    bench.node("n", {GPU: 2})
    bench.gang("g", 2)
    bench.land(bench.decide(Bind))
    bench.decide(Bind)
    del bench.pods["g0"]
    bench.pod("big", {GPU: 2}, {"scheduling.k8s.io/group-name": "g"})
    assert [bench.deleted(after=60) for _ in range(3)] == [[], [], []]


@pytest.mark.parametrize("failed_member", ["stays", "is deleted"])
def test_a_running_gang_with_no_group_object_is_not_rolled_back_after_a_restart(failed_member):
    bench = Bench("pfnet", rollback_grace=5)
    bench.node("n", {GPU: 2})
    member = bench.gang("g", 2, nodeName="n")
    if failed_member == "stays":
        bench.pods["g0"]["status"] = {"phase": "Failed"}
    else:
        for patch in bench.decide(Patch):
            bench.pods[patch.body["metadata"]["uid"]]["metadata"] |= {
                "annotations": member | patch.body["metadata"]["annotations"]
            }
        del bench.pods["g0"]
    bench.pod("big", {GPU: 2}, member)
    bench.memory = Memory()
    assert [bench.deleted(after=60) for _ in range(3)] == [[], [], []]


def test_a_gang_that_is_found_half_bound_and_cannot_be_finished_is_rolled_back():
    bench = Bench("pfnet", rollback_grace=5)
    bench.node("n", {GPU: 1})
    bench.gang("g", 2)
    bench.pods["g0"]["spec"]["nodeName"] = "n"
    assert [bench.deleted(after=60) for _ in range(3)] == [[], [], ["g0"]]


def test_a_cascade_spares_the_replacement_that_arrives_with_the_deletion():
    bench = Bench("pfnet")
    bench.node("n", {GPU: 3})
    member = bench.gang("g", 2, nodeName="n")
    bench.decide(Bind)
    deleted = objects.pod(bench.pods.pop("g0"), bench.settings)
    bench.pod("replacement", annotations=member)
    assert bench.deleted(deleted=[deleted]) == ["g1"]


def test_a_round_changes_nothing_that_it_is_given():
    bench = Bench()
    bench.node("n", {GPU: 2})
    bench.pod("low", nodeName="n")
    bench.gang("g", 2, priority=9)
    for _ in range(2):
        given = bench.snapshot(), bench.memory
        before = copy.deepcopy(given)
        result = rounds.decide(*given, bench.settings)
        assert (given, rounds.decide(*given, bench.settings)) == (before, result)
        bench.memory = result[1]


def test_a_pod_whose_binding_is_on_its_way_is_a_victim_only_once_it_is_bound():
    bench = Bench()
    bench.node("n", {GPU: 1})
    bench.pod("low")
    binds = bench.decide(Bind)
    bench.pod("urgent", priority=9)
    assert bench.deleted() == []
    bench.land(binds)
    assert bench.deleted() == ["low"]


def test_an_interrupted_removal_is_finished_after_a_restart():
    bench = Bench()
    bench.node("n", {GPU: 3})
    bench.gang("g", 3, nodeName="n")
    bench.pods["g2"]["metadata"]["annotations"][objects.DELETING] = "gone g1 g2"
    assert bench.deleted() == ["g1", "g2"]


def test_a_victim_that_does_not_help_is_spared():
    bench = Bench()
    bench.node("n", {GPU: 4})
    bench.pod("small", priority=1, nodeName="n")
    bench.pod("large", {GPU: 3}, priority=2, nodeName="n")
    bench.pod("urgent", {GPU: 3}, priority=9)
    assert bench.deleted() == ["large"]
    assert bench.deleted() == []


def test_reclaimed_room_does_not_go_back_to_a_more_urgent_pod_of_the_old_queue():
    bench = Bench()
    bench.node("n", {GPU: 2})
    bench.queues = dict.fromkeys("ab", objects.Queue())
    bench.gang("a", 2, quorum=1, queue="a", priority=9, nodeName="n")
    bench.gang("b", 1, queue="b")
    [victim] = bench.deleted()
    bench.gang("again", 1, queue="a", priority=9)
    del bench.pods[victim]
    assert [bind.pod.name for bind in bench.decide(Bind)] == ["b0"]


def test_one_handshake_is_open_on_a_node_at_a_time():
    bench = Bench(node_lock=False)
    bench.node("n", {NUMBER: 2, MEMORY: 32})
    bench.gang("g", 2, resources={MEMORY: 10})
    [first] = bench.decide(Bind)
    bench.land([first])
    assert bench.decide(Bind) == []
    bench.pods[first.pod.name]["metadata"]["annotations"]["volcano.sh/gpu-assigned"] = "true"
    [second] = bench.decide(Bind)
    assert {bind.annotations["volcano.sh/gpu-index"] for bind in (first, second)} == {"0", "1"}


def test_a_lock_of_ours_whose_pod_never_bound_is_removed():
    bench, stamp = Bench(), "2001-09-09T01:46:40Z"
    annotations = {"gpu": stamp, "reference.gpuconform.dev/lock-owner": f"gone 1 {stamp}"}
    bench.node("n", {NUMBER: 1, MEMORY: 16}, annotations)
    assert [patch.body["metadata"]["annotations"] for patch in bench.decide(Patch)] == [dict.fromkeys(annotations)]


def test_held_room_stays_with_the_same_members_from_round_to_round():
    bench = Bench()
    bench.node("n", {GPU: 2})
    bench.pod("leaving", {GPU: 2}, nodeName="n")
    bench.pods["leaving"]["metadata"]["deletionTimestamp"] = "now"
    bench.gang("g", 3, quorum=2)
    for _ in range(3):
        bench.decide(Bind)
        assert bench.memory.gangs["ns/g"].nominations == {"g0": "n", "g1": "n"}


def test_an_exact_gang_gives_up_held_room_at_its_timeout_and_tries_again():
    bench = Bench("pfnet")
    bench.node("n", {GPU: 2})
    bench.pod("old", nodeName="n")
    bench.pods["old"]["metadata"]["deletionTimestamp"] = "now"
    bench.gang("g", 2)
    assert {event.reason for event in bench.reports(Event)} == {"GangWaitForReady"}
    bench.now += 30
    assert {event.reason for event in bench.reports(Event)} == {"GangSchedulingTimedOut"}
    del bench.pods["old"]
    assert len(bench.decide(Bind, after=1)) == 2


def affinity(operator, *values):
    term = {"matchExpressions": [{"key": "rack", "operator": operator, "values": values}]}
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    }


TAINTED = {"taints": [{"key": "k", "value": "v", "effect": "NoSchedule"}]}
SIDECAR = {"restartPolicy": "Always", "resources": {"requests": {GPU: 2}}}


@pytest.mark.parametrize(
    ("pod", "node", "why"),
    [
        ({"nodeSelector": {"rack": "7"}}, {}, None),
        ({"nodeSelector": {"rack": "8"}}, {}, "node selector"),
        (affinity("In", "7"), {}, None),
        (affinity("NotIn", "7"), {}, "node affinity"),
        (affinity("Gt", "6"), {}, None),
        (affinity("Lt", "7"), {}, "node affinity"),
        (affinity("DoesNotExist"), {}, "node affinity"),
        ({}, TAINTED, "taint k"),
        ({"tolerations": [{"key": "k", "value": "other"}]}, TAINTED, "taint k"),
        ({"tolerations": [{"operator": "Exists"}]}, TAINTED, None),
        ({}, {"unschedulable": True}, "unschedulable"),
        ({"initContainers": [{"resources": {"requests": {GPU: 2}}}]}, {}, None),
        ({"initContainers": [{"resources": {"requests": {GPU: 3}}}]}, {}, GPU),
        ({"initContainers": [SIDECAR]}, {}, GPU),
    ],
)
def test_a_pod_binds_or_says_why_not(pod, node, why):
    bench = Bench()
    bench.node("n", {GPU: 2}, labels={"rack": "7"}, **node)
    bench.pod("p", **pod)
    assert len(bench.decide(Bind)) == (why is None)
    conditions = [patch.body["status"]["conditions"][0] for patch in bench.reports(Patch)]
    assert [why in condition["message"] for condition in conditions] == ([True] if why else [])


def test_a_gated_member_does_not_count():
    bench = Bench()
    bench.node("n", {GPU: 2})
    bench.gang("g", 1, quorum=2)
    bench.pod("gated", annotations={"scheduling.k8s.io/group-name": "g"}, schedulingGates=[{"name": "x"}])
    assert bench.decide(Bind) == []


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [
        ("1", 1000),
        ("250m", 250),
        ("1u", 1),
        ("1.5Ki", 1536000),
        ("2e3", 2000000),
        ("1E", 10**21),
        ("1e9999999", (2**63 - 1) * 1000),
    ],
)
def test_quantities(quantity, expected):
    assert parse({"x": quantity}) == {"x": expected}


def local_storage(claims, volumes, version="1"):
    """The fields of a snapshot. Each volume is given as its name and its node."""
    spec = {"storageClassName": "local", "accessModes": ["ReadWriteOnce"]}

    def volume(name, node):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        own = spec | {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
        metadata = {"name": name, "resourceVersion": version}
        return storage.volume({"metadata": metadata, "spec": own, "status": {"phase": "Available"}})

    def claim(name):
        metadata = {"namespace": "ns", "name": name, "uid": name, "resourceVersion": "1"}
        return storage.claim({"metadata": metadata, "spec": spec})

    return {
        "claims": {f"ns/{name}": claim(name) for name in claims},
        "volumes": {name: volume(name, node) for name, node in volumes.items()},
        "storage_classes": {"local": storage.StorageClass(waits=True, provisions=False)},
    }


def taken(writes):
    return {w.path.rpartition("/")[2]: w.body["spec"]["claimRef"]["name"] for w in writes if "persistentv" in w.path}


def mounting(claim):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]


def test_volume_that_a_failed_gang_assumed_goes_to_the_next_pod_in_the_same_round():
    bench = Bench()
    bench.node("n1", {GPU: 1})
    bench.gang("g", 2, volumes=mounting("first"))
    bench.pod("later", volumes=mounting("second"))
    assert taken(bench.decide(Patch, **local_storage(["first", "second"], {"v": "n1"}))) == {"v": "second"}


def test_claim_gets_no_second_volume_while_the_watch_lags():
    bench = Bench()
    bench.node("n1", {GPU: 1})
    bench.pod("p", volumes=mounting("c"))
    assert taken(bench.decide(Patch, **local_storage("c", {"b": "n1"}))) == {"b": "c"}
    more = {"a": "n1", "b": "n1"}
    assert taken(bench.decide(Patch, **local_storage("c", more))) == {"b": "c"}
    assert taken(bench.decide(Patch, **local_storage("c", more, version="2"))) == {"a": "c"}
    assert bench.decide(Bind, **local_storage("c", more, version="2")) == []


def test_quota_of_a_victim_is_not_used_before_the_watch_shows_its_deletion():
    bench = Bench()
    bench.node("n1", {GPU: 2})
    bench.queues = {"a": objects.queue({"spec": {"capability": {GPU: 1}}})}
    bench.gang("low", 1, queue="a")
    bench.land(bench.decide(Bind))
    bench.gang("high", 1, queue="a", priority=9)
    assert bench.deleted() == ["low0"]
    assert bench.decide(Bind) == []
    bench.pods["low0"]["metadata"]["deletionTimestamp"] = "now"
    assert [bind.pod.name for bind in bench.decide(Bind)] == ["high0"]
