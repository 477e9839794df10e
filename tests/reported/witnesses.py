"""What a witness needs: the reference's scheduler and device plugin, driven with no cluster.

A witness plays a reported input and returns what came of it. It is run on the plain reference and then on the bug.
"""

import copy
import functools
import inspect
import itertools
import json
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import pynvml
import pytest

from gpuconform_reference.fields import format_time
from gpuconform_reference.plugin import cards, hami, units
from gpuconform_reference.plugin.handshake import Refusal
from gpuconform_reference.plugin.node import Node
from gpuconform_reference.scheduler import objects, rounds
from gpuconform_reference.scheduler.cards import SHARE_DIALECTS
from gpuconform_reference.scheduler.gang_dialects import GANG_DIALECTS
from gpuconform_reference.scheduler.settings import Settings
from gpuconform_reference.scheduler.snapshot import Memory, Snapshot
from gpuconform_reference.scheduler.writes import Bind, Delete
from mutants import HAMI
from reported import PLUGIN

GPU, MEMORY, NUMBER = "nvidia.com/gpu", "volcano.sh/gpu-memory", "volcano.sh/gpu-number"
GPUMEM, INDEX = "nvidia.com/gpumem", "volcano.sh/gpu-index"
REFUSED, CRASHED = "refused", "crashed"


class Witness(NamedTuple):
    play: Callable
    """Takes a `World`, or for a plugin's bug a `Machine`."""
    right: Any
    wrong: Any


class Witnesses(dict):
    """By the name of the bug, which is also the name of the decorated function."""

    def add(self, *, right, wrong):
        def register(play):
            assert right != wrong
            self[play.__name__] = Witness(play, right, wrong)
            return play

        return register


def outcome(bug, play, *, installed):
    earlier = set(threading.enumerate())
    with pytest.MonkeyPatch.context() as patch:
        stage = Machine(bug.target, patch) if bug.role == PLUGIN else World(bug.target)
        for replacement in bug.replacements if installed else ():
            replacement.install(patch.setattr)
        try:
            return play(stage)
        except SystemExit:
            return CRASHED
        finally:
            for thread in set(threading.enumerate()) - earlier:
                thread.join(120)
                assert not thread.is_alive(), "a thread outlives its witness"


def check(bug, witness):
    assert outcome(bug, witness.play, installed=False) == witness.right
    assert outcome(bug, witness.play, installed=True) == witness.wrong


def check_that_it_otherwise_works(bug):
    """A bug that broke everything would be caught for the wrong reason."""
    play = _serves_a_pod if bug.role == PLUGIN else _binds_and_evicts
    assert outcome(bug, play, installed=True) == outcome(bug, play, installed=False)


def check_that_they_launch(bugs):
    names = ",".join(each.name for bug in bugs for each in bug.replacements)
    command = [sys.executable, Path(__file__).parents[1] / "mutants" / "launch.py", names, "scheduler", "--help"]
    assert subprocess.run(command, capture_output=True).returncode == 0


def _binds_and_evicts(world):
    world.node("plain", {"example.com/unit": 2})
    world.card_node("shared", 16, 16)
    world.gang("gang", 2, asks={"example.com/unit": 1})
    world.pod("share", {GPU: 1, GPUMEM: 4} if world.hami else {MEMORY: 4})
    bound = world.bound()
    world.pod("urgent", {"example.com/unit": 2}, priority=10)
    return bound, world.evicted()


def _serves_a_pod(machine):
    machine.decided("ordinary", [1])
    machine.lock("ordinary")
    return machine.allocate(), machine.is_locked(), machine.health().failed


def merge(target, patch):
    """A JSON merge patch, in place."""
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            merge(target.setdefault(key, {}), value)
        else:
            target[key] = value


class World:
    """Plays the API server and the watches for the scheduler. An object is parsed when it comes and when it changes."""

    def __init__(self, target):
        self.hami = target == HAMI
        gangs, shares = ("coscheduling", "hami") if self.hami else ("volcano", "volcano")
        self.settings = Settings(gangs=GANG_DIALECTS[gangs](), shares=SHARE_DIALECTS[shares]())
        self.now, self.memory = 1e9, Memory()
        self.objects, self.pods, self.nodes, self.groups, self.queues = {}, {}, {}, {}, {}
        self._serial = itertools.count()

    def node(self, name, resources, annotations=None, **spec):
        totals = {"pods": 110, "cpu": 8, **resources}
        status = {"capacity": totals, "allocatable": totals}
        self._create("node", name, {"annotations": annotations or {}}, spec, status)

    def card_node(self, name, *sizes, slots=10):
        if self.hami:
            self.node(name, {GPU: slots * len(sizes)}, self.register(*sizes, slots=slots))
        else:
            self.node(name, {NUMBER: len(sizes), MEMORY: sum(sizes)})

    def register(self, *sizes, slots=10):
        common = {"count": slots, "devcore": 100, "health": True}
        entries = [{"id": f"GPU-{index}", "devmem": size, **common} for index, size in enumerate(sizes)]
        return {hami.REGISTER: json.dumps(entries)}

    def pod(self, name, *asks, on=None, group=None, metadata=None, **spec):
        """Each of `asks` is one container's requests."""
        metadata = {"namespace": "ns", **(metadata or {})}
        if group:
            merge(metadata, {"annotations": {"scheduling.k8s.io/group-name": group}})
            merge(metadata, {"labels": {"scheduling.x-k8s.io/pod-group": group}})
        containers = [{"resources": {"requests": each}} for each in asks or [{GPU: 1}]]
        spec |= {"schedulerName": self.settings.scheduler_name, "containers": containers}
        self._create("pod", name, metadata, spec | {"nodeName": on}, {"phase": "Running" if on else "Pending"})

    def gang(self, name, size, minimum=None, *, asks=None, queue=None, **spec):
        """Its members are called `<name>0` and so on."""
        if queue:
            self.queues.setdefault(queue, objects.Queue())
        self._create("group", name, {"namespace": "ns"}, {"minMember": minimum or size, "queue": queue}, {})
        for index in range(size):
            self.pod(f"{name}{index}", asks or {GPU: 1}, group=name, **spec)

    def change(self, name, **patch):
        kind, obj = self.objects[name]
        merge(obj, patch)
        obj["metadata"]["resourceVersion"] = str(next(self._serial))
        if kind == "group":
            self.groups[f"ns/{name}"] = objects.group(copy.deepcopy(obj), self.settings.gangs)
        else:
            getattr(self, f"{kind}s")[name] = getattr(objects, kind)(copy.deepcopy(obj), self.settings)

    def terminate(self, name):
        self.change(name, metadata={"deletionTimestamp": format_time(self.now)})

    def remove(self, name):
        kind, _ = self.objects.pop(name)
        del getattr(self, f"{kind}s")[f"ns/{name}" if kind == "group" else name]

    def writes(self, kind, **more):
        """One round, of which nothing lands."""
        self.now += 1
        pods, nodes = list(self.pods.values()), list(self.nodes.values())
        snapshot = Snapshot(self.now, pods, nodes, dict(self.groups), self.queues, **more)
        writes, self.memory = rounds.decide(snapshot, self.memory, self.settings)
        return [write for write in writes if isinstance(write, kind)]

    def bound(self, **more):
        """The names of the pods that one round binds. They start at once."""
        binds = self.writes(Bind, **more)
        for bind in binds:
            landed = {"metadata": {"annotations": bind.annotations}, "spec": {"nodeName": bind.node}}
            self.change(bind.pod.name, **landed, status={"phase": "Running"})
        return sorted(bind.pod.name for bind in binds)

    def evicted(self):
        """The names of the pods that one round deletes. They stay terminating."""
        names = sorted(pod.name for write in self.writes(Delete) for pod in write.pods)
        for name in names:
            self.terminate(name)
        return names

    def annotation(self, name, key):
        return self.pods[name].annotations.get(key)

    def _create(self, kind, name, metadata, spec, status):
        serial = next(self._serial)
        identity = {"name": name, "uid": f"{name}-{serial}", "creationTimestamp": format_time(1e9 + serial)}
        self.objects[name] = kind, {}
        self.change(name, metadata=identity | metadata, spec=spec, status=status)


class Machine:
    """Plays the API server and NVML for the device plugin of the node `here`, which has two cards."""

    def __init__(self, target, patch):
        self.hami = target == HAMI
        self.cards = [cards.Card(index, f"GPU-{index}", 16384, "Fake") for index in range(2)]
        self.dialect = hami.Hami(self.cards) if self.hami else units.Volcano(self.cards, 1024)
        self.resource = GPU if self.hami else MEMORY
        self.pods, self.node = {}, {"metadata": {"name": "here", "resourceVersion": "1", "annotations": {}}}
        self.plugin = Node(self, "here", self.dialect, SimpleNamespace(failed=frozenset(), listeners=[]))
        self.nvml = {
            "nvmlEventSetCreate": object,
            "nvmlDeviceGetCount": lambda: len(self.cards),
            "nvmlDeviceGetHandleByIndex": lambda index: bytes([index]),
            "nvmlDeviceGetHandleByUUID": lambda uuid: bytes(card.index for card in self.cards if card.uuid == uuid),
            "nvmlDeviceGetUUID": lambda handle: self.cards[handle[0]].uuid,
            "nvmlDeviceGetName": lambda handle: self.cards[handle[0]].name,
            "nvmlDeviceGetMemoryInfo": lambda handle: SimpleNamespace(total=self.cards[handle[0]].mib << 20),
            "nvmlDeviceRegisterEvents": lambda *_: None,
        }
        """NVML's functions by name. Any other is not supported."""
        for name in [name for name in vars(pynvml) if name.startswith(("nvmlDevice", "nvmlEventSet"))]:
            if inspect.isfunction(getattr(pynvml, name)):
                patch.setattr(pynvml, name, functools.partial(self._call_nvml, name))
        patch.setattr("os._exit", sys.exit)
        patch.setattr(cards.Health, "_watch", lambda _: None)

    def decided(self, name, indexes):
        """A bound pod with one container for each of these cards, which asks for one device."""
        if self.hami:
            devices = "".join(f"GPU-{index},NVIDIA,1024,0:;" for index in indexes)
            notes = {hami.ALLOCATED: devices, hami.TO_ALLOCATE: devices, hami.PHASE: "allocating"}
        else:
            notes = {INDEX: str(indexes[0]), "volcano.sh/predicate-time": str(len(self.pods) + 1)}
        containers = [{"name": f"c{n}", "resources": {"limits": {self.resource: "1"}}} for n in range(len(indexes))]
        metadata = {"namespace": "ns", "name": name, "uid": name, "annotations": notes}
        self.pods[name] = {"metadata": metadata, "spec": {"nodeName": "here", "containers": containers}, "status": {}}

    def lock(self, holder):
        value = format_time(1e9) + (f",ns,{holder}" if self.hami else "")
        self.node["metadata"]["annotations"][self.dialect.lock] = value

    def is_locked(self):
        """After a round of the plugin's upkeep."""
        self.plugin._update_node()
        return self.dialect.lock in self.node["metadata"]["annotations"]

    def allocate(self):
        try:
            return self.plugin.allocate(self.resource, 1)["NVIDIA_VISIBLE_DEVICES"]
        except Refusal:
            return REFUSED

    def health(self):
        """After one of the plugin's periodic scans."""
        health = cards.Health(self.cards)
        health.look_again()
        return health

    def get(self, path):
        if path.startswith("/api/v1/nodes/"):
            return copy.deepcopy(self.node)
        listed = [pod for pod in self.pods.values() if "nodeName" not in path or pod["spec"]["nodeName"] == "here"]
        return {"items": copy.deepcopy(listed)}

    def patch(self, path, body):
        merge(self.node if path.startswith("/api/v1/nodes/") else self.pods[path.rpartition("/")[2]], body)

    def _call_nvml(self, name, *arguments):
        if name not in self.nvml:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return self.nvml[name](*arguments)
