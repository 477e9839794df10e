"""The stock kube-scheduler is a second opinion on the kit's model: a made-up pod fits for both, or for neither."""

import collections
import random

from attempts import attempt
from gpuconform import is_bound
from gpuconform.areas.gang.room import plain_room
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario
from gpuconform.engine.targets import load_target
from gpuconform_clusters.kinds import NODE, RUNTIME_CLASS
from gpuconform_fixtures.objects import condition_of, name_of, node_of, uid_of
from gpuconform_fixtures.placement import REQUIRED, may_be_scheduled

TRIALS = 160
GPU, KEYS, VALUES = "nvidia.com/gpu", ("a.io/x", "a.io/y"), ("1", "5", "text")
EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")


def some(lot, most, make):
    return [make() for _ in range(lot.randint(0, most))]


def sized(world, lot, sandbox):
    """A node, and a pod that may be too large for it."""

    def container(name, **more):
        limits = {GPU: lot.randint(0, 3), "cpu": f"{lot.randint(1, 9) * 110}m", "memory": lot.choice(["1G", "1Gi"])}
        made = world.container(name, limits) | more
        made["resources"] |= {"requests": {"cpu": "100m"}} if lot.random() < 0.2 else {}
        return made

    kinds = some(lot, 3, lambda: lot.choice([{}, {"restartPolicy": "Always"}]))
    spec = {
        "initContainers": [container(f"init{index}", **kind) for index, kind in enumerate(kinds)],
        "containers": [container(f"app{index}") for index in range(lot.randint(1, 2))],
    }
    spec |= {"runtimeClassName": sandbox} if lot.random() < 0.3 else {}
    spec |= {"resources": {"requests": {"cpu": "5"}}} if lot.random() < 0.2 else {}
    room = {GPU: lot.randint(2, 7), "cpu": lot.choice(["1500m", "2500m", "5", "5300m"]), "memory": "4200M"}
    return {"resources": room}, spec, None


def constrained(world, lot, sandbox):
    def rule():
        operator = lot.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
        values = {"In": lot.sample(VALUES, 2), "NotIn": lot.sample(VALUES, 1), "Gt": ["1"], "Lt": ["5"]}
        return {"key": lot.choice(KEYS), "operator": operator, "values": values.get(operator, [])}

    terms = [{"matchExpressions": some(lot, 2, rule)} for _ in range(lot.randint(1, 3))]
    labels = {key: lot.choice(VALUES) for key in KEYS if lot.random() < 0.7}
    return {"labels": labels}, {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}, None


def tainted(world, lot, sandbox):
    def toleration():
        how = lot.choice([{"operator": "Exists"}, {"value": lot.choice(VALUES[:2])}])
        return {"key": lot.choice(KEYS), **how, "effect": lot.choice(["", *EFFECTS[:2]])}

    taints = [{"key": key, "value": lot.choice(VALUES[:2]), "effect": lot.choice(EFFECTS)} for key in KEYS]
    tolerations = [world.nodes.toleration, *some(lot, 4, toleration)]
    node = {"taints": taints, "patch": {"spec": {"unschedulable": lot.random() < 0.1}}}
    return node, {"tolerations": tolerations}, None


def with_ports(world, lot, sandbox):
    def spec():
        port = {"containerPort": 80, "hostPort": 8000, "protocol": lot.choice(["TCP", "TCP", "UDP"])}
        port |= {"hostIP": lot.choice(["0.0.0.0", "127.0.0.1", "127.0.0.2"])}
        listening = world.container("listens") | {"ports": [port]}
        sidecar = listening | {"restartPolicy": "Always"}
        return lot.choice(
            [{"containers": [listening]}] * 4 + [{"initContainers": [each]} for each in (sidecar, listening)]
        )

    return {}, spec(), spec()


def test_a_pod_fits_for_the_kit_exactly_when_it_does_for_kube_scheduler(cluster, tmp_path):
    lot, opinions = random.Random(0), []

    def compare(world, gangs):
        sandbox, trials = world.stage.name("sandbox"), []
        world.stage.create(RUNTIME_CLASS.new(sandbox, handler="none", overhead={"podFixed": {"cpu": "300m"}}))
        for index, kind in zip(range(TRIALS), [sized, sized, constrained, tainted, with_ports] * TRIALS, strict=False):
            shape, spec, holder = kind(world, lot, sandbox)
            node = world.nodes.add(**shape)
            if holder:
                world.plant(world.pod(f"holder{index}", patch={"spec": holder}), node)
            spec |= {"nodeSelector": {"kubernetes.io/hostname": name_of(node)}}
            trials.append((kind.__name__, name_of(node), world.pod(f"pod{index}", patch={"spec": spec})))
        world.settle()
        for kind, node, unsent in trials:
            holders, pod = world.state.pods_on(node), world.submit(unsent)
            world.stage.wait_for(lambda pod=pod: condition_of(world.state.latest(uid_of(pod)), "PodScheduled"), "a try")
            with world.frozen():
                has_room = plain_room(world.state, pod, lambda other, pod=pod: uid_of(other) == uid_of(pod)) > 0
                fits = has_room and may_be_scheduled(world.state.get(NODE, node), pod, holders)
                opinions.append((kind, fits, bool(node_of(world.state.latest(uid_of(pod)))), pod["spec"]))
        world.eventually(is_bound(world.submit(world.pod("last"))))

    with ScenarioRunner(Options(out=tmp_path), load_target("kube-scheduler"), cluster, {"gangs"}) as runner:
        tried = attempt(runner, Scenario(requirements()["GANG-01"], compare))
    assert (tried.verdict, tried.findings) == ("passed", []), tried.message
    assert [each for each in opinions if each[1] != each[2]] == []
    outcomes = collections.Counter(each[:2] for each in opinions)
    assert (len(outcomes), min(outcomes.values()) >= 5) == (8, True), outcomes
