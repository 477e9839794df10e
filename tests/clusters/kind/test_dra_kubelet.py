"""What a kubelet does with DRA drivers. Each test runs on the stand-in, and with `-m kind` on a real one."""

import json
from pathlib import Path

import pytest
import yaml

from clusters.kind import scripted_driver
from clusters.kind.scripted_driver import BOTH, HIDDEN, MISTYPED, OLDER, REFUSED, UNKNOWN
from gpuconform.areas.dra.driver.fixture import Driver
from gpuconform.areas.dra.kinds import CLAIM, SLICE
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario
from gpuconform.engine.targets import load_target
from gpuconform.engine.world import NO_SCHEDULER
from gpuconform_clusters.kinds import NODE
from gpuconform_clusters.workloads import wait_until
from gpuconform_fixtures.objects import name_of, namespace_of, phase_of, uid_of
from gpuconform_fixtures.real import env_printer
from gpuconform_fixtures.real.kubelet import RealKubelet

SCRIPT = Path(scripted_driver.__file__)
TARGET = f"""
name = "scripted"

[dra]

[[process]]
role = "dra-driver"
command = ["{{python}}", "{SCRIPT}", "{{kubelet-dir}}", "{{cdi-dir}}"]

[kind]
pods = [{{ role = "dra-driver", namespace = "default", labels = {{ app = "drivers" }} }}]
install = [{{ manifests = ["drivers.yaml"] }}]
"""
DAEMON_SET = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: drivers, namespace: default}
spec:
  selector: {matchLabels: {app: drivers}}
  template:
    metadata: {labels: {app: drivers}}
    spec:
      containers:
        - name: drivers
          image: localhost/gpuconform-reference:dev
          securityContext: {runAsUser: 0}
          volumeMounts:
            - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: plugins, mountPath: /var/lib/kubelet/plugins}
      nodeSelector: {nvidia.com/gpu.present: "true"}
      volumes:
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        - {name: plugins, hostPath: {path: /var/lib/kubelet/plugins}}
"""


def comes(test, what):
    wait_until(lambda: "" if test() else "it has not", 120, f"Expected {what}")


class Node:
    """With the stand-in. Its `start` and `end` are what the stand-in's user calls for a pod."""

    def __init__(self, world):
        self.world, self.stage, self.claims = world, world.stage, {}
        world.stage.record(CLAIM, SLICE)
        self.name = self.set_up()
        comes(lambda: all("registered" in self.story(each) for each in (BOTH, OLDER)), "the drivers to register")

    def set_up(self):
        driver = self.world.fixture(Driver)
        driver.start()
        self._node = driver.node
        comes(lambda: all(map(self._node.manager.registry.find, (BOTH, OLDER))), "the stand-in to know them")
        return self._node.name

    def adapt(self, pod):
        return pod

    def start(self, pod, claims):
        """Returns whether it runs."""
        return not self._node.manager.prepare_pod(pod, claims)

    def end(self, pod):
        assert not self._node.manager.unprepare_pod(pod)

    def restart_kubelet(self):
        self._node.restart_kubelet()

    def calls(self, driver):
        lines = (json.loads(each.text) for each in self.world.implementation.log(0) if each.text.startswith('{"driver'))
        return [each for each in lines if each["driver"] == driver]

    def story(self, driver):
        return [each["call"] for each in self.calls(driver)]

    def expect_calls(self, driver, *expected):
        """Each is a verb, a version and names of claims."""
        wanted = [(verb, version, [self.named(name) for name in names]) for verb, version, *names in expected]

        def found():
            own = [e for e in self.calls(driver) if "claims" in e and e["claims"][0][0] == self.world.namespace]
            return [(each["call"], each["version"], each["claims"]) for each in own]

        comes(lambda: len(found()) >= len(wanted), f"the calls {expected}")
        assert found() == wanted

    def named(self, name):
        return [namespace_of(self.claims[name]), name, uid_of(self.claims[name])]

    def pod(self, name, **drivers):
        """Binds a pod with these claims, each for a device of a driver. Returns it, and whether it runs."""
        uses = [{"name": each, "resourceClaimName": each} for each in drivers]
        pod = self.world.pod(name, patch={"spec": NO_SCHEDULER | {"resourceClaims": uses}})
        pod["spec"]["containers"][0]["resources"]["claims"] = [{"name": each} for each in drivers]
        pod = self.stage.create(self.adapt(pod))
        claims = [self.reserve(each, driver, pod) for each, driver in drivers.items()]
        self.stage.bind(pod, self.name)
        return pod, self.start(pod, claims)

    def reserve(self, name, driver, pod):
        spec = {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": driver}}]}}
        claim = self.claims.get(name) or self.stage.create(CLAIM.new(name, self.world.namespace, spec=spec))
        entry = {"resource": "pods", "name": name_of(pod), "uid": uid_of(pod)}
        status = {
            "allocation": {"devices": {"results": [{"request": "r", "driver": driver, "pool": "p", "device": name}]}},
            "reservedFor": [*claim.get("status", {}).get("reservedFor", ()), entry],
        }
        self.claims[name] = self.stage.patch(claim, {"status": status}, "status")
        return self.claims[name]


class RealNode(Node):
    def set_up(self):
        cluster = self.stage.cluster
        env_printer.load(cluster)
        return name_of(self.stage.borrow(cluster.api.get(NODE, cluster.worker.name)))

    def adapt(self, pod):
        return env_printer.adapt(pod)

    def start(self, pod, claims):
        def runs():
            return phase_of(self.world.state.latest(uid_of(pod))) == "Running"

        def has_failed():
            events = self.stage.api.request("GET", f"/api/v1/namespaces/{namespace_of(pod)}/events")["items"]
            return any(each["reason"] == "FailedPrepareDynamicResources" for each in events)

        comes(lambda: runs() or has_failed(), "the pod to run, or not to")
        return runs()

    def end(self, pod):
        self.stage.delete(pod)
        comes(lambda: self.world.state.is_gone(uid_of(pod)), "the pod to go")

    def restart_kubelet(self):
        with RealKubelet(self.stage.cluster.worker).down(checkpoint=True):
            pass


@pytest.fixture(scope="module", params=["stand-in", pytest.param("kind", marks=pytest.mark.kind)])
def runner(request, tmp_path_factory):
    cluster = request.getfixturevalue("kind" if request.param == "kind" else "cluster")
    folder, daemon_set = tmp_path_factory.mktemp(request.param), yaml.safe_load(DAEMON_SET)
    command = ["python", "-c", SCRIPT.read_text(), "/var/lib/kubelet"]
    daemon_set["spec"]["template"]["spec"]["containers"][0]["command"] = command
    (folder / "drivers.yaml").write_text(yaml.safe_dump(daemon_set))
    (folder / "scripted.toml").write_text(TARGET)
    target = load_target(str(folder / "scripted.toml"), cluster.name)
    with ScenarioRunner(Options(out=folder, cluster=cluster.name), target, cluster, []) as started:
        yield started


@pytest.fixture
def node(runner, request):
    run = runner.begin(Scenario(requirements()["PREP-01"], request.function))
    try:
        yield (RealNode if runner.harness.cluster.name == "kind" else Node)(run.prepare())
    finally:
        run.end(None)


def test_each_socket_is_asked_and_told_what_came_of_it(node):
    for driver in (UNKNOWN, MISTYPED):
        comes(lambda driver=driver: node.story(driver).count("rejected") > 1, "a second try")
        assert set(node.story(driver)) == {"info", "rejected"}
    assert node.story(BOTH)[:2] == node.story(OLDER)[:2] == ["info", "registered"]
    assert node.story(HIDDEN) == []


def test_each_driver_gets_one_call_with_the_claims_that_are_due(node):
    """No pod has a new claim beside a prepared one, which the kubelet of 1.34.3 fails to prepare."""
    first, runs = node.pod("first", a=BOTH, b=BOTH, c=OLDER)
    second, runs_too = node.pod("second", b=BOTH)
    assert (runs, runs_too) == (True, True)
    node.end(first)
    node.end(second)
    node.expect_calls(BOTH, ("prepare", "v1", "a", "b"), ("unprepare", "v1", "a"), ("unprepare", "v1", "b"))
    node.expect_calls(OLDER, ("prepare", "v1beta1", "c"), ("unprepare", "v1beta1", "c"))


def test_a_claim_that_failed_keeps_its_pod_from_running_and_is_unprepared(node):
    pod, runs = node.pod("p", a=BOTH, **{REFUSED: BOTH})
    assert not runs
    node.end(pod)
    node.expect_calls(BOTH, ("prepare", "v1", "a", REFUSED), ("unprepare", "v1", "a", REFUSED))


def test_a_kubelet_that_starts_asks_again_and_deletes_its_nodes_slices(node):
    spec = {"driver": BOTH, "nodeName": node.name, "pool": {"name": "p", "generation": 1, "resourceSliceCount": 1}}
    published = node.stage.create(SLICE.new(node.stage.name("slice"), spec=spec))
    before = node.story(BOTH).count("registered")
    node.restart_kubelet()
    comes(lambda: node.story(BOTH).count("registered") > before, "a new registration")
    comes(lambda: node.world.state.is_gone(uid_of(published)), "the slice to go")
