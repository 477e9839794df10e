"""A GPU node with the scripted plugin, driven in the same way whether its kubelet is the stand-in or kind's."""

import json
from pathlib import Path

import yaml

from clusters.kind import scripted_plugin
from clusters.kind.scripted_plugin import CARD, CORE, DEVICES, ORDERS
from gpuconform.areas.share.cards import GIB
from gpuconform.areas.share.plugin import handshakes
from gpuconform.areas.share.plugin.fixture import Plugin
from gpuconform.areas.share.plugin.nodes import WantedCards
from gpuconform.engine.targets import load_target
from gpuconform_clusters.workloads import wait_until
from gpuconform_fixtures import nvml
from gpuconform_fixtures.objects import name_of, phase_of, uid_of

MINORS = (3, 2)
_SCRIPT = Path(scripted_plugin.__file__)
_SOCKETS = "/var/lib/kubelet/device-plugins"
_TARGET = f"""
name = "scripted"

[share]
dialect = "aliyun"
override.resources.memory = "{CARD}"

[[process]]
role = "device-plugin"
command = ["{{python}}", "{_SCRIPT}", "{{kubelet-dir}}"]

[kind]
pods = [{{ role = "device-plugin", namespace = "default", labels = {{ app = "scripted" }} }}]
install = [{{ manifests = ["plugin.yaml"] }}]
"""
_DAEMON_SET = f"""
apiVersion: apps/v1
kind: DaemonSet
metadata: {{name: scripted, namespace: default}}
spec:
  selector: {{matchLabels: {{app: scripted}}}}
  template:
    metadata: {{labels: {{app: scripted}}}}
    spec:
      containers:
        - name: plugin
          image: localhost/gpuconform-reference:dev
          securityContext: {{runAsUser: 0}}
          volumeMounts: [{{name: sockets, mountPath: {_SOCKETS}}}]
      nodeSelector: {{nvidia.com/gpu.present: "true"}}
      volumes: [{{name: sockets, hostPath: {{path: {_SOCKETS}}}}}]
"""


def scripted_target(folder, cluster):
    daemon_set = yaml.safe_load(_DAEMON_SET)
    daemon_set["spec"]["template"]["spec"]["containers"][0]["command"] = ["python", "-c", _SCRIPT.read_text(), _SOCKETS]
    (folder / "plugin.yaml").write_text(yaml.safe_dump(daemon_set))
    (folder / "scripted.toml").write_text(_TARGET)
    return load_target(str(folder / "scripted.toml"), cluster.name)


class ScriptedNode:
    """What it tells comes from the history, as a scenario's checks would get it."""

    def __init__(self, world):
        self.world, self.stage = world, world.stage
        plugin = world.fixture(Plugin)
        plugin.start(WantedCards([16 * GIB] * 2, MINORS))
        self.gpu, self.name = plugin.node, plugin.name
        world.cleanup.callback(self.order)
        self.await_devices()

    def order(self, **orders):
        cluster, data = self.stage.cluster, json.dumps(orders).encode()
        if self.gpu.simulated:
            new = cluster.workspace.folder / self.name / "nvml" / "new"
            new.write_bytes(data)
            new.replace(new.with_name(ORDERS))
        else:
            cluster.worker.write(f"{nvml.DEFAULT_FOLDER}/{ORDERS}", data)

    def comes_to(self, read, expected):
        """What `read` gives, as soon as that is what is expected."""
        found = []

        def problem():
            found.append(read())
            return "" if found[-1] == expected else f"it is {found[-1]}"

        wait_until(problem, 90, f"Expected {expected}")
        return found[-1]

    def latest(self, obj):
        with self.world.frozen():
            return self.world.state.latest(uid_of(obj))

    def amounts(self, resource):
        """Its capacity and allocatable."""
        status = self.latest(self.gpu.obj)["status"]
        return tuple(status[part].get(resource) and int(status[part][resource]) for part in ("capacity", "allocatable"))

    def shows(self, resource, *amounts):
        return self.comes_to(lambda: self.amounts(resource), amounts) == amounts

    def await_devices(self):
        assert all(self.shows(resource, DEVICES, DEVICES) for resource in (CARD, CORE))

    def patch_status(self, **status):
        self.stage.patch(self.gpu.obj, {"status": status}, "status")

    def create(self, name, *containers, **metadata):
        """A container is its limits, or a pair of `init` or `sidecar` and those."""
        spec = {"schedulerName": "nobody", "containers": []}
        for n, each in enumerate(containers):
            kind, limits = each if isinstance(each, tuple) else ("app", each)
            container = self.world.container(f"c{n}", limits) | (
                {"restartPolicy": "Always"} if kind == "sidecar" else {}
            )
            spec.setdefault("containers" if kind == "app" else "initContainers", []).append(container)
        return self.stage.create(self.gpu.adapt(self.world.pod(name, patch={"metadata": metadata, "spec": spec})))

    def bind(self, pod):
        self.stage.bind(pod, self.name)
        return pod

    def start(self, name, *containers, **metadata):
        """Returns the pod when it runs or has been rejected."""
        pod = self.bind(self.create(name, *containers, **metadata))
        self.fate(pod)
        return pod

    def fate(self, pod):
        """The reason for which it failed, or else its phase after Pending."""
        self.comes_to(lambda: phase_of(self.latest(pod)) != "Pending", True)
        return self.latest(pod)["status"].get("reason") or phase_of(self.latest(pod))

    def remove(self, pod, **options):
        self.stage.delete(pod, **options)
        self.await_end(pod)

    def await_end(self, pod):
        self.comes_to(lambda: self.world.state.is_gone(uid_of(pod)), True)

    def follow(self, pod):
        """A list that grows by each new step of the pod's deletion."""
        steps = []

        def on_entry(_):
            change = self.world.state.change
            if change and uid_of(change.new) == uid_of(pod) and "deletionTimestamp" in change.new["metadata"]:
                has_ended = phase_of(change.new) in ("Succeeded", "Failed")
                step = "gone" if change.deleted else "ended" if has_ended else "terminating"
                steps.extend({step} - {*steps[-1:]})

        self.stage.journal.listeners.append(on_entry)
        return steps

    def calls(self):
        """Those that the plugin has had for its first resource."""
        lines = self.world.implementation.log(self.stage.journal.started)
        return [json.loads(line.text) for line in lines if line.text.startswith('{"call"')]

    def grant(self, pod):
        """The answer for the pod's first container, as the checks read it."""
        self.comes_to(lambda: self.world.holds(handshakes.answered(uid_of(pod), name_of(pod))), True)
        with self.world.frozen():
            return next(handshakes._answers(self.world.state, uid_of(pod)))
