"""The claim controller's pure function, driven through random worlds in which any write may be the last of its pass."""

from collections import Counter
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from gpuconform_reference.claims import writes
from gpuconform_reference.claims.gates import template_name
from gpuconform_reference.claims.model import Claim, GpuClass, Graces, Node, Phase, Pod, Snapshot, Template, Vm, Vmi
from gpuconform_reference.claims.plan import plan

GRACES = Graces(lost=300, attach=120, rejection=600)
RESOURCES = {"move": "example.com/move", "stay": "example.com/stay"}


class Cluster:
    """The objects that writes change, and the rules that no write may break."""

    def __init__(self, sizes, vms):
        self.now, self.timers, self.serial = 10_000.0, {}, 0
        self.classes = {n: GpuClass(name=n, uid=n, resource=r, stays=n == "stay") for n, r in RESOURCES.items()}
        self.nodes, self.claims, self.vms, self.vmis, self.pods = {}, {}, {}, {}, {}
        for size in sizes:
            self.add_node(size)
        for orders, shares in vms:
            shared = list(self.claims)[-1:] if shares else []
            names = [self.order(*order) for order in orders]
            name = self.name("vm")
            self.vms[name] = Vm(name=name, references=(*shared, *names), restarts=True)

    def name(self, kind):
        self.serial += 1
        return f"{kind}{self.serial}"

    def add_node(self, size):
        name = self.name("n")
        self.nodes[name] = Node(name=name, allocatable=dict.fromkeys(RESOURCES.values(), size))

    def order(self, class_name, count):
        name = self.name("c")
        self.claims[name] = Claim(name=name, uid=name, created=self.serial, class_name=class_name, count=count)
        return name

    def start(self, vm, templates):
        if vm.name in self.vmis or any(self.claims[name].attached_to for name in vm.references):
            return
        uid = self.name("u")
        for name in vm.references:
            self.claims[name] = replace(self.claims[name], attached_to=vm.name)
        references = vm.references + (Template("move", 1),) * templates
        self.vmis[vm.name] = Vmi(name=vm.name, uid=uid, vm=vm.name, references=references, active_pods=frozenset([uid]))
        self.pods[vm.name] = Pod(name=vm.name, uid=uid, owners=frozenset([uid]), gated=True)

    def happen(self, event, index, amount):
        def pick(objects):
            return list(objects.values())[index % len(objects)]

        changes = {
            "cordon": {"cordoned": bool(amount % 2)},
            "outage": {"ready": False, "ready_changed": self.now},
            "recover": {"ready": True, "ready_changed": self.now},
            "resize": {"allocatable": dict.fromkeys(RESOURCES.values(), amount)},
        }
        if event in changes and self.nodes:
            self.nodes[pick(self.nodes).name] = replace(pick(self.nodes), **changes[event])
        elif event == "delete" and self.nodes:
            del self.nodes[pick(self.nodes).name]
        elif event == "add":
            self.add_node(amount)
        elif event == "order":
            self.order("move", amount or 1)
        elif event == "start":
            self.start(pick(self.vms), amount % 2)
        elif event == "schedule" and self.pods and not pick(self.pods).gated:
            name = pick(self.pods).name
            self.vmis[name] = replace(self.vmis[name], unscheduled=False)
        elif event == "stop" and self.vmis:
            self.remove_vmi(pick(self.vmis).name)
        elif event == "wait":
            self.now += 200
        elif event == "restart":
            self.timers = {}

    def remove_vmi(self, name):
        del self.vmis[name]
        self.pods.pop(name, None)

    def one_pass(self, landing=None):
        kinds = ("claims", "classes", "nodes", "vms", "vmis", "pods")
        snapshot = Snapshot(**{kind: tuple(getattr(self, kind).values()) for kind in kinds})
        decided = plan(snapshot, graces=GRACES, timers=self.timers, now=self.now)
        self.timers = decided.timers
        for write in decided.writes[:landing]:
            self.apply(write)
        return decided

    def rest(self):
        for _ in range(12):
            decided = self.one_pass()
            if not decided.writes and decided.wake_at is None:
                return
            self.now = self.now if decided.writes else decided.wake_at
        raise AssertionError(f"the writes never stop: {decided.writes}")

    def apply(self, write):
        match write:
            case writes.SetStatus(claim):
                before = self.claims[claim.name]
                self.claims[claim.name] = replace(claim, protected=before.protected)
                self.check_write(before, claim)
            case writes.SetFinalizer(subject, present):
                objects = self.claims if isinstance(subject, Claim) else self.classes
                objects[subject.name] = replace(objects[subject.name], protected=present)
            case writes.SetClassStatus(subject, status):
                self.classes[subject.name] = replace(self.classes[subject.name], status=status)
            case writes.CreateClaim(name, template, owner):
                self.claims[name] = Claim(name=name, uid=name, class_name=template.class_name, template_of=owner.uid)
            case writes.Release(pod, node):
                mine = [claim for claim in self.claims.values() if claim.attached_to == pod.name]
                assert [claim.held and claim.node for claim in mine] == [node] * len(self.vmis[pod.name].references)
                self.pods[pod.name] = replace(pod, gated=False, pinned_to=node)
            case writes.Delete(Vmi() as vmi):
                assert vmi.unscheduled
                self.remove_vmi(vmi.name)
            case writes.Delete(Claim() as claim):
                assert claim.template_of
                del self.claims[claim.name]

    def check_write(self, before, after):
        assert after.placed or not before.placed
        if after.held and not (before.held and before.node == after.node):
            assert self.held()[after.node, after.class_name] <= self.size(after.node)
        if before.node != after.node and before.attached_to in self.pods:
            assert self.pods[before.attached_to].gated
        if before.lost and after.held and not after.attached_to:
            members = next(each for each in self.sets() if after.name in {claim.name for claim in each})
            assert any(claim.lost for claim in members) or len({claim.node for claim in members}) == 1

    def size(self, node):
        return self.nodes[node].allocatable[RESOURCES["move"]]

    def held(self):
        units = Counter()
        for claim in self.claims.values():
            units[claim.node, claim.class_name] += claim.count * claim.held
        return units

    def sets(self):
        free = {n for n, c in self.claims.items() if c.placed and not c.attached_to and not c.template_of}
        groups = [{name} for name in sorted(free)]
        for vm in self.vms.values():
            joined = [group for group in groups if group & set(vm.references)]
            groups = [group for group in groups if group not in joined] + [set().union(*joined)]
        return [[self.claims[name] for name in sorted(group)] for group in groups if group]

    def fits_somewhere(self, claims):
        needed = {name: sum(claim.count for claim in claims if claim.class_name == name) for name in RESOURCES}
        usable = [node.name for node in self.nodes.values() if node.ready and not node.cordoned]
        held = self.held()
        return any(all(not n or held[node, c] + n <= self.size(node) for c, n in needed.items()) for node in usable)


ORDERS = st.tuples(st.sampled_from(["move", "move", "stay"]), st.sampled_from([1, 1, 2]))
VMS = st.lists(st.tuples(st.lists(ORDERS, min_size=1, max_size=3), st.booleans()), min_size=1, max_size=4)
SIZES = st.lists(st.integers(0, 5), min_size=1, max_size=4)
KINDS = "cordon outage recover resize delete add order start schedule stop wait restart".split()  # noqa: SIM905
EVENTS = st.tuples(st.sampled_from(KINDS), st.integers(0, 3), st.integers(0, 6))
LANDINGS = st.lists(st.none() | st.integers(0, 4), max_size=2)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(SIZES, VMS, st.lists(st.tuples(EVENTS, LANDINGS), min_size=4, max_size=14))
def test_no_node_is_overfull_and_sets_end_whole_wherever_passes_stop(sizes, vms, steps):
    cluster = Cluster(sizes, vms)
    cluster.rest()
    for event, landings in steps:
        cluster.happen(*event)
        for landing in landings:
            cluster.one_pass(landing)
    cluster.rest()

    for members in cluster.sets():
        assert len({claim.lost for claim in members}) == 1
        if members[0].lost:
            assert not cluster.fits_somewhere(members)
        for claim in members:
            assert claim.lost or cluster.nodes[claim.node].ready
            assert claim.lost or cluster.held()[claim.node, claim.class_name] <= cluster.size(claim.node)
    for claim in cluster.claims.values():
        assert claim.placed or claim.attached_to or not cluster.fits_somewhere([claim])


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.integers(2, 4), st.sampled_from(["delete", "outage", "resize", "cordon"]), st.integers(0, 4), st.booleans())
def test_a_move_that_stops_half_way_ends_on_one_node(size, trouble, landing, node_recovers):
    cluster = Cluster([size], [([("move", 1)] * size, False)])
    cluster.rest()
    healthy = dict(cluster.nodes)
    cluster.add_node(size)
    cluster.happen(trouble, 0, size - 1 if trouble == "resize" else 1)
    cluster.one_pass(0)
    cluster.now += GRACES.lost
    cluster.one_pass(landing)
    cluster.timers = {}
    if node_recovers:
        cluster.nodes.update(healthy)
    cluster.rest()

    ((phase, node, waiting),) = {(claim.phase, claim.node, claim.waiting) for claim in cluster.claims.values()}
    assert (phase, waiting) == (Phase.BOUND, "")
    assert node_recovers or node not in healthy


def test_the_controller_wakes_when_a_grace_runs_out():
    cluster = Cluster([1], [([("move", 1)], False)])
    cluster.rest()
    cluster.happen("outage", 0, 0)
    assert cluster.one_pass().wake_at == cluster.now + GRACES.lost


def test_long_template_names_are_cut_and_stay_distinct():
    first, second = (template_name("v" * 252 + last, 0) for last in "ab")
    assert len(first) == len(second) == 253
    assert first != second
    assert template_name("vm", 2) == "vm-gpu-2"
