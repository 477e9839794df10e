"""The reference's allocator for ResourceClaims, with no cluster."""

import copy
import itertools
import random
import subprocess
import sys
from collections import Counter

import pytest

from gpuconform_reference.fields import dig, format_time
from gpuconform_reference.scheduler import objects, rounds
from gpuconform_reference.scheduler.devices import objects as devices
from gpuconform_reference.scheduler.devices import selectors
from gpuconform_reference.scheduler.devices.objects import FINALIZER
from gpuconform_reference.scheduler.gang_dialects import Pfnet
from gpuconform_reference.scheduler.settings import Settings
from gpuconform_reference.scheduler.snapshot import Memory, Snapshot
from gpuconform_reference.scheduler.writes import Bind, Patch

SETTINGS = Settings(gangs=Pfnet(), dra=True)
ROOT = "acme.com/root"


def device(name, *, root=None, memory=None, policy=None, counters=(), **more):
    found = {"name": name, "attributes": {"name": {"string": name}} | ({"root": {"int": root}} if root else {}), **more}
    if memory:
        found["capacity"] = {"memory": {"value": memory, "requestPolicy": policy}}
    if counters:
        found["consumesCounters"] = [counter_set(counters, "counterSet")]
    return found


def counter_set(counters, key="name"):
    return {key: "card", "counters": {name: {"value": "1"} for name in counters}}


def ask(count=1, *, among=None, cel=None, memory=None, **more):
    cel = f'device.attributes["acme.com"].name in {list(among)}' if among is not None else cel
    return {
        "deviceClassName": "gpu",
        **({"count": count} if count else {"allocationMode": "All"}),
        "selectors": [{"cel": {"expression": cel}}] if cel else [],
        "capacity": {"requests": {"memory": memory} if memory else {}},
        **more,
    }


class Bench:
    """Plays the API server, and a claim watch that can be held."""

    def __init__(self, **nodes):
        self.now, self.memory, self.held = 1e9, Memory(), None
        self.nodes, self.slices, self.claims, self.pods, self.classes = {}, {}, {}, {}, {"gpu": {"spec": {}}}
        for name, published in nodes.items():
            self.publish(name, [device(each) if isinstance(each, str) else each for each in published])

    def publish(self, node, published, name="", generation=1, count=1, **more):
        status = {"allocatable": {"pods": 110}}
        self.nodes.setdefault(node, {"metadata": {"name": node, "resourceVersion": "1"}, "spec": {}, "status": status})
        pool = {"name": node, "generation": generation, "resourceSliceCount": count}
        spec = {"driver": "acme.com", "nodeName": node, "pool": pool, "devices": published, **more}
        self.slices[name or node] = {"metadata": {"name": name or node}, "spec": spec}

    def claim(self, name, *asks, **more):
        """A list of asks is a list of alternatives."""
        requests = [
            {"name": f"r{index}", "firstAvailable": [one | {"name": f"a{n}"} for n, one in enumerate(each)]}
            if isinstance(each, list)
            else {"name": f"r{index}", "exactly": each}
            for index, each in enumerate(asks or [ask()])
        ]
        metadata = {"namespace": "ns", "name": name, "uid": name, "resourceVersion": "1"}
        self.claims[name] = {"metadata": metadata, "spec": {"devices": {"requests": requests, **more}}, "status": {}}
        return name

    def pod(self, name, *claims, gang=0):
        annotations = {f"{Pfnet.prefix}-name": "gang", f"{Pfnet.prefix}-size": str(gang)} if gang else {}
        metadata = {"namespace": "ns", "name": name, "uid": name, "resourceVersion": "1", "annotations": annotations}
        metadata["creationTimestamp"] = format_time(1e9 + len(self.pods))
        named = [{"name": each, "resourceClaimName": each} for each in claims or [self.claim(name)]]
        spec = {"schedulerName": SETTINGS.scheduler_name, "containers": [{}], "resourceClaims": named}
        self.pods[name] = {"metadata": metadata, "spec": spec}

    def decide(self, failed=()):
        self.now += 0.1
        pods, claims = copy.deepcopy((self.pods, self.held or self.claims))
        snapshot = Snapshot(
            self.now,
            [objects.pod(each, SETTINGS) for each in pods.values()],
            [objects.node(each, SETTINGS) for each in self.nodes.values()],
            resource_claims={f"ns/{name}": devices.resource_claim(each) for name, each in claims.items()},
            slices={name: devices.resource_slice(each) for name, each in self.slices.items()},
            device_classes={name: devices.device_class(each) for name, each in self.classes.items()},
            failed=failed,
        )
        writes, self.memory = rounds.decide(snapshot, self.memory, SETTINGS)
        return [
            each for each in writes if isinstance(each, Bind) or (isinstance(each, Patch) and "claims/" in each.path)
        ]

    def land(self, write):
        if isinstance(write, Bind):
            self.pods[write.pod.name]["spec"]["nodeName"] = write.node
            return
        claim = self.claims[write.path.split("/")[7]]
        if (version := claim["metadata"]["resourceVersion"]) == write.body["metadata"]["resourceVersion"]:
            claim["metadata"] |= write.body["metadata"] | {"resourceVersion": str(int(version) + 1)}
            claim["status"] |= write.body.get("status", {})

    def run(self, most=100):
        """Until nothing is left to write, or so many writes have landed. Returns where the pods are bound."""
        while most and (writes := self.decide()[:most]):
            most -= len(writes)
            for write in writes:
                self.land(write)
        return {name: pod["spec"]["nodeName"] for name, pod in self.pods.items() if "nodeName" in pod["spec"]}

    def results(self, claim):
        return dig(self.claims[claim], "status", "allocation", "devices", "results") or []

    def given(self, *asks, **more):
        """The devices that a new pod with one such claim gets."""
        name = f"p{len(self.pods)}"
        self.pod(name, self.claim(name, *asks, **more))
        assert (name in self.run()) == bool(self.results(name))
        return [each["device"] for each in self.results(name)]


def test_finalizer_comes_first_then_the_status_then_the_binding():
    bench = Bench(n="a")
    bench.pod("p")
    for expected in ("metadata", "status"):
        (write,) = bench.decide()
        assert list(write.body)[-1] == expected
        bench.land(write)
    claim = bench.claims["p"]
    assert claim["metadata"]["finalizers"] == [FINALIZER]
    assert claim["status"]["reservedFor"] == [{"resource": "pods", "name": "p", "uid": "p"}]
    on_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}
    assert claim["status"]["allocation"]["nodeSelector"] == {"nodeSelectorTerms": [on_node]}
    assert [type(each) for each in bench.decide()] == [Bind]


@pytest.mark.parametrize("landed", range(1, 10))
def test_gang_is_admitted_whole_after_a_kill_at_any_write(landed):
    bench = Bench(m="ab", n="cd")
    for name in "pq":
        bench.pod(name, bench.claim(f"{name}1"), bench.claim(f"{name}2"), gang=2)
    bench.run(landed)
    bench.memory = Memory()
    bench.pods = dict(reversed(bench.pods.items()))
    bound = bench.run()
    assert sorted(bound.values()) == ["m", "n"]
    assert sorted(each["device"] for name in bench.claims for each in bench.results(name)) == list("abcd")
    assert all(each["pool"] == bound[name[0]] for name in bench.claims for each in bench.results(name))


def test_gang_that_does_not_fit_writes_nothing_and_holds_nothing():
    bench = Bench(m="a", n="b")
    for name in "pqr":
        bench.pod(name, gang=3)
    assert bench.decide() == []
    assert bench.given()


@pytest.mark.parametrize("lands", ["at once", "late", "never"])
def test_allocation_that_is_sent_keeps_its_device_until_the_watch_tells(lands):
    bench = Bench(n="a")
    bench.pod("first")
    bench.claim("second")
    bench.run(1)
    (status,) = bench.decide()
    bench.held = copy.deepcopy(bench.claims)
    if lands == "at once":
        bench.land(status)
    bench.pods["first"]["spec"]["nodeSelector"] = {"fits": "nowhere"}
    bench.pod("second", "second")
    (fence,) = bench.decide(failed=[status])
    assert bench.decide() == [fence]
    for write in {"at once": [fence], "late": [status, fence], "never": [fence, status]}[lands]:
        bench.land(write)
    bench.held = None
    assert bench.run() == {"second": "n"}
    assert bench.results("first") == []


def test_pod_is_not_bound_while_the_release_of_its_claim_may_land():
    bench = Bench(n="a")
    bench.pod("p")
    bench.run(2)
    bench.nodes["n"]["spec"]["unschedulable"] = True
    (release,) = bench.decide()
    bench.nodes["n"]["spec"]["unschedulable"] = False
    assert bench.decide() == [release]
    assert bench.run() == {"p": "n"}
    assert bench.results("p")


def test_allocation_is_not_sent_again_once_its_device_is_withdrawn():
    bench = Bench(n="a")
    bench.pod("p")
    bench.run(1)
    bench.decide()
    bench.publish("n", [device("b")], generation=2)
    bench.run()
    assert [each["device"] for each in bench.results("p")] == ["b"]


def test_claim_that_is_always_refused_gives_others_a_turn():
    bench, refused = Bench(n="a"), []
    bench.pod("refused")
    bench.pod("rival")
    for _ in range(30):
        writes = bench.decide(refused)
        refused = [each for each in writes if isinstance(each, Patch) and each.path.endswith("refused/status")]
        for write in (each for each in writes if each not in refused):
            bench.land(write)
    assert bench.run() == {"rival": "n"}


def test_allocation_of_somebody_else_keeps_its_device():
    bench = Bench(n="ab")
    results = [{"request": "r0", "driver": "acme.com", "pool": "n", "device": "a"}]
    bench.claims[bench.claim("planted")]["status"] = {"allocation": {"devices": {"results": results}}}
    bench.claims["planted"]["metadata"]["finalizers"] = [FINALIZER]
    assert [bench.given(), bench.given()] == [["b"], []]
    assert bench.results("planted") == results


def test_shared_claim_is_allocated_once_and_takes_its_pods_along():
    bench = Bench(m="a", n="b")
    bench.claim("shared")
    for name in "pqr":
        bench.pod(name, "shared")
    bench.run()
    bench.pod("s", "shared")
    assert bench.run() == dict.fromkeys("pqrs", bench.results("shared")[0]["pool"])
    assert [each["uid"] for each in bench.claims["shared"]["status"]["reservedFor"]] == list("pqrs")


def test_claim_from_a_template_has_to_be_named_in_the_status_and_owned_by_the_pod():
    bench = Bench(n="a")
    bench.pod("p")
    bench.pods["p"]["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "template"}]
    assert bench.run() == {}
    bench.pods["p"]["status"] = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "p"}]}
    assert bench.run() == {}
    bench.claims["p"]["metadata"]["ownerReferences"] = [{"uid": "p"}]
    assert bench.run() == {"p": "n"}


def test_only_a_complete_and_newest_generation_counts():
    bench = Bench(n="ab")
    bench.publish("n", [device("c")], "new-1", generation=2, count=2)
    assert bench.given(ask(0)) == []
    bench.publish("n", [device("d")], "new-2", generation=2, count=2)
    bench.run()
    assert [each["device"] for each in bench.results("p0")] == ["c", "d"]


def test_devices_that_several_nodes_reach_give_the_claim_their_selector():
    bench, term = Bench(m="", n=""), {"matchExpressions": [{"key": "rack", "operator": "Exists"}]}
    bench.nodes["n"]["metadata"]["labels"] = {"rack": "1"}
    bench.publish("m", [device("a"), device("b")], nodeName="", nodeSelector={"nodeSelectorTerms": [term]})
    assert bench.given(ask(2)) == ["a", "b"]
    assert bench.run() == {"p0": "n"}
    assert bench.claims["p0"]["status"]["allocation"]["nodeSelector"] == {"nodeSelectorTerms": [term]}


def test_config_of_the_class_comes_first_and_that_of_an_alternative_not_taken_is_left_out():
    bench = Bench(n="a")
    bench.classes["gpu"] = {"spec": {"config": [{"opaque": "class"}]}}
    own = [{"opaque": name, "requests": [name]} for name in ("r0/a0", "r0/a1", "r0")] + [{"opaque": "all"}]
    bench.given([ask(2), ask(1)], config=own)
    inherited = {"opaque": "class", "requests": ["r0/a1"], "source": "FromClass"}
    copied = bench.claims["p0"]["status"]["allocation"]["devices"]["config"]
    assert copied == [inherited, *(each | {"source": "FromClaim"} for each in own[1:])]


def test_admin_access_neither_needs_nor_takes_a_device():
    bench = Bench(n="ab")
    given = [bench.given(each) for each in (ask(), ask(2, adminAccess=True), ask(), ask())]
    assert given == [["a"], ["a", "b"], ["b"], []]


def test_tainted_device_needs_a_toleration_which_the_result_repeats():
    bench = Bench(n=[device("a", taints=[{"key": "hot", "effect": "NoExecute"}])])
    tolerations = [{"key": "hot", "operator": "Exists"}]
    assert [bench.given(), bench.given(ask(tolerations=tolerations))] == [[], ["a"]]
    assert bench.results("p1")[0]["tolerations"] == tolerations


RANGE = {"default": "8Gi", "validRange": {"min": "3Gi", "step": "4Gi", "max": "11Gi"}}
VALUES = {"default": "2Gi", "validValues": ["2Gi", "6Gi"]}


@pytest.mark.parametrize(
    ("policy", "asked", "taken"),
    [
        *((None, *each) for each in ((None, "16Gi"), ("1500m", "1500m"), ("17Gi", None))),
        *((RANGE, *each) for each in ((None, "8Gi"), ("1", "3Gi"), ("4Gi", "7Gi"), ("11Gi", "11Gi"), ("12Gi", None))),
        *((VALUES, *each) for each in (("3Gi", "6Gi"), ("7Gi", None))),
    ],
)
def test_share_is_rounded_up_by_the_policy(policy, asked, taken):
    bench = Bench(n=[device("a", memory="16Gi", policy=policy, allowMultipleAllocations=True)])
    bench.given(ask(memory=asked))
    assert [each["consumedCapacity"]["memory"] for each in bench.results("p0")] == ([taken] if taken else [])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('device.driver == "acme.com" && device.attributes["acme.com"].root == 1', True),
        ('device.capacity["acme.com"].memory.compareTo(quantity("40Gi")) >= 0', False),
        ('device.capacity["acme.com"].memory == quantity("16384Mi")', True),
        ('device.attributes["other.com"].firmware.isGreaterThan(semver("1.9.0"))', True),
        ('device.attributes["other.com"].firmware.isLessThan(semver("1.10.0"))', True),
        ('has(device.attributes["unknown.com"].root) || "root" in device.attributes["unknown.com"]', False),
        ('device.attributes["acme.com"].unknown == 1', None),
        ('device.capacity["acme.com"].memory.compareTo(quantity("lots")) >= 0', None),
        ('device.attributes["acme.com"].root', None),
        ("device.", None),
    ],
)
def test_selector_holds_or_not_or_is_an_error(expression, expected):
    published = device("a", root=1, memory="16Gi")
    published["attributes"]["other.com/firmware"] = {"version": "1.10.0-rc.1"}
    (parsed,) = devices.resource_slice(Bench(n=[published]).slices["n"]).devices
    if expected is None:
        with pytest.raises(selectors.Unallocatable):
            selectors.holds(expression, parsed)
    else:
        assert selectors.holds(expression, parsed) is expected


def test_scheduler_starts_without_loading_the_cel_library():
    script = "import sys, gpuconform_reference.scheduler.main; print('celpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_error_in_a_selector_does_not_lead_to_the_next_alternative():
    assert Bench(n="a").given([ask(cel='device.attributes["acme.com"].unknown'), ask()]) == []


def test_search_with_no_solution_is_given_up_and_others_are_served():
    bench = Bench(n=[f"d{index}" for index in range(31)])
    assert bench.given(ask(16), ask(16)) == []
    del bench.pods["p0"]
    assert len(bench.given(ask(16), ask(15))) == 31


def is_legal(published, picks, constraints):
    """The oracle. A pick is the number of its claim, its ask, and the name of its device."""
    by_name = {each["name"]: each for each in published}
    in_use = [by_name[name] for name in {name for _, _, name in picks}]
    counters = Counter(name for each in in_use for one in each.get("consumesCounters", ()) for name in one["counters"])
    for each in in_use:
        shares = [int(asked["capacity"]["requests"].get("memory", 4)) for _, asked, n in picks if n == each["name"]]
        if sum(shares) > 4 or (len(shares) > 1 and not each["allowMultipleAllocations"]):
            return False
    for claim, kind in enumerate(constraints):
        roots = [dig(by_name[name], "attributes", "root", "int") for number, _, name in picks if number == claim]
        if kind and (None in roots or len(set(roots)) > 1 if kind == "match" else len({*roots} - {None}) < len(roots)):
            return False
    return max(counters.values(), default=0) <= 1


def solutions(published, wanted, before, constraints):
    """Every legal choice, by brute force, and the alternatives that it takes. The best come first."""
    options = [
        [
            (f"r{index}/a{rank}", [(claim, ask(**each), name) for name in names])
            for rank, each in enumerate(alternatives)
            for names in itertools.combinations(each["among"], each["count"] or max(len(each["among"]), 1))
        ]
        for claim, requests in enumerate(wanted)
        for index, alternatives in enumerate(requests)
    ]
    for choice in itertools.product(*options):
        picks = [pick for _, some in choice for pick in some]
        if is_legal(published, before + picks, constraints):
            yield [(request, name) for request, some in choice for _, _, name in some]


def test_allocator_finds_a_solution_whenever_brute_force_does():
    rng, outcomes = random.Random(0), Counter()

    def random_ask():
        among = sorted(rng.sample("abcde", rng.choice([1, 2, 4, 5, 5])))
        return {"count": rng.choice([1, 1, 1, 2, 0]), "among": among, "memory": rng.choice([None, "1", "2", "3"])}

    for _ in range(100):
        published = [
            device(
                name,
                root=rng.choice([None, 1, 1, 2]),
                memory="4",
                counters=rng.sample("wxyz", rng.choice([0, 0, 1, 2])),
                allowMultipleAllocations=rng.random() < 0.5,
            )
            for name in "abcde"
        ]
        bench, first = Bench(), ask(among=rng.choice("abcde"), memory="2")
        bench.publish("n", published, sharedCounters=[counter_set("wxyz")])
        before = [(None, first, name) for name in bench.given(first)]
        shape = rng.choice([[1], [2], [1, 1], [2, 1]])
        wanted = [[[random_ask() for _ in range(rng.randint(1, 2))] for _ in range(size)] for size in shape]
        constraints = [rng.choice([None, None, "match", "distinct"]) for _ in shape]
        for number, (requests, kind) in enumerate(zip(wanted, constraints, strict=True)):
            asks = ([ask(**each) for each in alternatives] for alternatives in requests)
            bench.claim(f"c{number}", *asks, constraints=[{f"{kind}Attribute": ROOT}] if kind else [])
        names = [f"c{number}" for number in range(len(shape))]
        bench.pod("p", *names)

        legal = list(solutions(published, wanted, before, constraints))
        assert ("p" in bench.run()) == bool(legal)
        found = [(each["request"], each["device"]) for name in names for each in bench.results(name)]
        assert (found in legal and found[0][0] == legal[0][0][0]) if legal else not found
        outcomes[bool(legal)] += 1
    assert min(outcomes[True], outcomes[False]) > 20
