"""The reference scheduler's decisions, with no cluster: objects go in, and writes come out."""

import copy
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuconform_reference.scheduler import amounts, fitting, objects, reporting, rounds, styles
from gpuconform_reference.scheduler.cards import DIALECTS
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.settings import Settings
from gpuconform_reference.scheduler.transaction import Transaction
from gpuconform_reference.scheduler.writes import Announce, Bind, Delete, Explain, Unlock

GPU, MEMORY, NUMBER = "nvidia.com/gpu", "volcano.sh/gpu-memory", "volcano.sh/gpu-number"


class Bench:
    """Plays the watch: it shows the scheduler objects, and shows it a bind only when asked to."""

    def __init__(self, gangs="volcano", **options):
        self.settings = Settings(gangs=styles.STYLES[gangs](), shares=DIALECTS["volcano"](), **options)
        self.cluster = Cluster(self.settings)
        self.cluster.now = 1e9
        self.pods = {}
        self.serial = itertools.count()

    def node(self, name, resources, annotations=None, labels=None, **spec):
        totals = {"pods": 110, "cpu": 8, **resources}
        metadata = {"annotations": annotations or {}, "labels": labels or {}}
        obj = {"metadata": metadata, "spec": spec, "status": {"capacity": totals, "allocatable": totals}}
        self.cluster.set_node(name, *objects.node(obj, {}, self.settings))

    def pod(self, name, resources=None, annotations=None, **spec):
        metadata = {"namespace": "ns", "name": name, "uid": name, "annotations": annotations or {}}
        metadata |= {"resourceVersion": "1", "creationTimestamp": f"{next(self.serial):06}"}
        containers = [{"resources": {"requests": resources or {GPU: 1}}}]
        spec = {"schedulerName": self.settings.scheduler_name, "containers": containers, **spec}
        self.pods[name] = {"metadata": metadata, "spec": spec}
        self.show(name)

    def gang(self, name, size, quorum=None, queue=None, **spec):
        if self.settings.gangs.exact:
            annotations = {f"{styles.Pfnet.prefix}-name": name, f"{styles.Pfnet.prefix}-size": str(quorum or size)}
        else:
            annotations = {"scheduling.k8s.io/group-name": name}
            group = {"metadata": {"namespace": "ns", "name": name, "uid": name}}
            group["spec"] = {"minMember": quorum or size, "queue": queue}
            self.cluster.set_group(f"ns/{name}", objects.group(group, self.settings.gangs))
        for index in range(size):
            self.pod(f"{name}{index}", annotations=dict(annotations), **spec)

    def show(self, name):
        self.cluster.set_pod(name, objects.pod(self.pods[name], self.settings))

    def land(self, binds):
        for bind in binds:
            self.pods[bind.pod.name]["spec"]["nodeName"] = bind.node
            self.pods[bind.pod.name]["metadata"]["annotations"] |= bind.annotations
            self.show(bind.pod.name)

    def decide(self, kind, after=0.01):
        self.cluster.now += after
        rounds.tick(self.cluster)
        return [write for write in rounds.decide(self.cluster) if isinstance(write, kind)]

    def deleted(self, after=0.01):
        return sorted(pod.name for write in self.decide(Delete, after) for pod in write.pods)

    def reports(self, kind):
        self.decide(Bind)
        self.cluster.now += 1
        return [report for report in reporting.reports(self.cluster, 99) if isinstance(report, kind)]


def books(cluster):
    ledger = cluster.ledger
    return copy.deepcopy((ledger.hosts, ledger.seats, dict(ledger.used), dict(ledger.priorities), cluster.doomed))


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
    cluster = bench.cluster
    for index, cards in enumerate(nodes):
        bench.node(f"n{index}", {GPU: cards, NUMBER: cards, MEMORY: 13 * cards})
    for index, resources in enumerate(running):
        bench.pod(f"running{index}", resources)
    bench.land(bench.decide(Bind))
    for index, (_, resources, _) in enumerate(steps):
        bench.pod(f"new{index}", resources)
    pods = [cluster.pods[f"new{index}"] for index in range(len(steps))]
    before, victims = books(cluster), list(cluster.ledger.seats.values())
    placeable = [fitting.find(cluster, pod, later=False) is not None for pod in pods]

    transaction, stepped = Transaction(cluster), False
    for pod, (step, _, pick) in zip(pods, steps, strict=True):
        if step == "evict" and victims:
            transaction.evict(victims[pick % len(victims)])
            stepped = True
        elif step != "evict" and (spot := fitting.find(cluster, pod, later=step == "pipeline")):
            getattr(transaction, step)(pod, spot)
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
        bench.land(bench.decide(Bind))
    assert len(bench.cluster.ledger.seats) == 400
    assert len(visits) <= 400 + 100


def test_room_is_not_given_twice_while_the_watch_lags():
    bench = Bench()
    bench.node("n", {GPU: 1})
    bench.pod("first")
    assert len(bench.decide(Bind)) == 1
    bench.show("first")
    bench.pod("second")
    assert bench.decide(Bind) == []


def test_a_gang_found_half_bound_is_finished_before_a_more_urgent_pod():
    bench = Bench()
    bench.node("n", {GPU: 2})
    bench.gang("g", 2)
    bench.pods["g0"]["spec"]["nodeName"] = "n"
    bench.show("g0")
    bench.pod("urgent", priority=9, preemptionPolicy="Never")
    assert [bind.pod.name for bind in bench.decide(Bind)] == ["g1"]


def test_rollback_takes_a_failure_after_the_grace_not_only_time():
    bench = Bench(rollback_grace=5)
    bench.node("n", {GPU: 2})
    bench.gang("g", 2)
    bound, refused = bench.decide(Bind)
    bench.land([bound])
    bench.cluster.unseat(refused.pod.uid)
    assert bench.deleted(after=60) == []
    bench.cluster.unseat(refused.pod.uid)
    assert bench.deleted() == [bound.pod.name]


def test_a_running_gang_whose_replacement_has_no_room_is_not_rolled_back():
    bench = Bench(rollback_grace=5)
    bench.node("n", {GPU: 2})
    bench.gang("g", 2)
    bench.land(bench.decide(Bind))
    bench.decide(Bind)
    bench.cluster.set_pod("g0", None)
    bench.pod("big", {GPU: 2}, {"scheduling.k8s.io/group-name": "g"})
    assert [bench.deleted(after=60) for _ in range(3)] == [[], [], []]


def test_an_interrupted_removal_is_finished_after_a_restart():
    bench = Bench()
    bench.node("n", {GPU: 3})
    bench.gang("g", 3, nodeName="n")
    bench.pods["g2"]["metadata"]["annotations"][objects.DISBANDING] = "gone g1 g2"
    bench.show("g2")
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
    for queue in "ab":
        bench.cluster.set_queue(queue, objects.queue({}))
    bench.gang("a", 2, quorum=1, queue="a", priority=9, nodeName="n")
    bench.gang("b", 1, queue="b")
    [victim] = bench.deleted()
    bench.gang("again", 1, queue="a", priority=9)
    bench.cluster.set_pod(victim, None)
    assert [bind.pod.name for bind in bench.decide(Bind)] == ["b0"]


def test_one_handshake_is_open_on_a_node_at_a_time():
    bench = Bench(node_lock=False)
    bench.node("n", {NUMBER: 2, MEMORY: 32})
    bench.gang("g", 2, resources={MEMORY: 10})
    [first] = bench.decide(Bind)
    bench.land([first])
    assert bench.decide(Bind) == []
    bench.pods[first.pod.name]["metadata"]["annotations"]["volcano.sh/gpu-assigned"] = "true"
    bench.show(first.pod.name)
    [second] = bench.decide(Bind)
    assert {bind.annotations["volcano.sh/gpu-index"] for bind in (first, second)} == {"0", "1"}


def test_a_lock_of_ours_whose_pod_never_bound_is_removed():
    bench, stamp = Bench(), "2001-09-09T01:46:40Z"
    annotations = {"gpu": stamp, "reference.gpuconform.dev/lock-owner": f"gone 1 {stamp}"}
    bench.node("n", {NUMBER: 1, MEMORY: 16}, annotations)
    assert [unlock.node for unlock in bench.decide(Unlock)] == ["n"]


def test_held_room_stays_with_the_same_members_when_their_reports_come_back():
    bench = Bench()
    bench.node("n", {GPU: 2})
    bench.pod("leaving", {GPU: 2}, nodeName="n")
    bench.pods["leaving"]["metadata"]["deletionTimestamp"] = "now"
    bench.show("leaving")
    bench.gang("g", 3, quorum=2)
    for name in ("g2", "g0", "g1", "g0"):
        bench.show(name)
        bench.decide(Bind)
        assert bench.cluster.gangs["ns/g"].nominations == {"g0": "n", "g1": "n"}


def test_an_exact_gang_gives_up_held_room_at_its_timeout_and_tries_again():
    bench = Bench("pfnet")
    bench.node("n", {GPU: 2})
    bench.pod("old", nodeName="n")
    bench.pods["old"]["metadata"]["deletionTimestamp"] = "now"
    bench.show("old")
    bench.gang("g", 2)
    assert {event.reason for event in bench.reports(Announce)} == {"GangWaitForReady"}
    bench.cluster.now += 30
    assert {event.reason for event in bench.reports(Announce)} == {"GangSchedulingTimedOut"}
    bench.cluster.set_pod("old", None)
    assert len(bench.decide(Bind)) == 2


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
    assert [why in report.message for report in bench.reports(Explain)] == ([True] if why else [])


def test_a_gated_member_does_not_count():
    bench = Bench()
    bench.node("n", {GPU: 2})
    bench.gang("g", 1, quorum=2)
    bench.pod("gated", annotations={"scheduling.k8s.io/group-name": "g"}, schedulingGates=[{"name": "x"}])
    assert bench.decide(Bind) == []


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [("1", 1000), ("250m", 250), ("1u", 1), ("1.5Ki", 1536000), ("2e3", 2000000), ("1E", 10**21), ("x", 0)],
)
def test_quantities(quantity, expected):
    assert amounts.thousandths(quantity) == expected
