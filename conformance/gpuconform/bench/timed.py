"""How a workload is timed.

The pods are created while the scheduler is stopped, so that creating them is not what is measured. The time is from the
scheduler's start to the last bind, less what a start takes on the same nodes with a single pod waiting.
"""

import itertools
import math
import statistics
import sys

import orjson

from gpuconform.areas.common.pods import binds
from gpuconform.areas.common.probes import SchedulerProbes
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.bench import binder, meters
from gpuconform.bench.model import Figures
from gpuconform.bench.workloads import Size, Workload
from gpuconform.engine.world import World
from gpuconform_clusters.children import Child
from gpuconform_clusters.kinds import POD
from gpuconform_clusters.pki import write_private
from gpuconform_clusters.processes import Processes
from gpuconform_fixtures.objects import name_of
from gpuconform_fixtures.stage import KitError

_IDLE_STARTS = 3
_PACED_GANGS = 100
_PACED_SIZE = 4
_PACE = 0.05


def time_scheduler(world: World, workload: Workload, size: Size) -> Figures:
    processes, journal = world.implementation, world.stage.journal
    assert isinstance(processes, Processes)
    clock = meters.Clock(world)
    backlog = workload.prepare(world, size)
    idle_seconds, idle_cpu = map(
        statistics.median, zip(*(_idle_start(world) for _ in range(_IDLE_STARTS)), strict=True)
    )
    with world.stopped("scheduler"):
        earlier, count = len(clock.bound), backlog()
        world.stage.drain()
        cpu_before, start = meters.cpu_seconds(processes), journal.now()
    world.eventually(binds(earlier + count), extra=world.timing.startup)
    cpu = _cpu_since(processes, cpu_before)
    times = list(clock.bound.values())[earlier:]
    # With a handful of pods, the start's own jitter is more than the work. The binds alone are a lower bound.
    seconds = max(times[-1] - start - idle_seconds, times[-1] - times[0], 1e-3)
    figures = _figures(count, seconds, clock)
    figures.cpu_seconds, figures.peak_mib = round(max(cpu - idle_cpu, 0), 2), round(meters.peak_mib(processes), 1)
    if workload.name == "gangs":
        waits = sorted(_paced_gangs(world, clock, min(_PACED_GANGS, math.ceil(size.pods / _PACED_SIZE))))
        figures.gang_median_seconds = round(statistics.median(waits), 4)
        figures.gang_p99_seconds = round(waits[math.ceil(0.99 * len(waits)) - 1], 4)
    return figures


def time_limit(world: World, size: Size) -> Figures:
    """The client has nothing to learn or decide, so its time is from the first bind to the last."""
    clock, cluster = meters.Clock(world), world.stage.cluster
    world.kubelet.runs_pods = False
    nodes = [name_of(node) for node in world.add_nodes(gpus=[size.gpus_each] * size.nodes)]
    pods = [f"pod-{n}" for n in range(size.pods)]
    for name in pods:
        world.stage.create(world.pod(name, {world.gpu_resource: 1}), wait=False)
    world.stage.drain()
    plan = {
        "address": cluster.api.server.removeprefix("https://"),
        "ca": str(cluster.ca),
        "token": orjson.loads(cluster.kubeconfig.read_bytes())["users"][0]["user"]["token"],
        "pods": POD.path(namespace=world.namespace),
        "binds": list(zip(pods, itertools.cycle(nodes))),
    }
    path = write_private(cluster.workspace.folder / "binds.json", orjson.dumps(plan))
    client = Child(cluster.workspace, "limit", [sys.executable, "-I", binder.__file__, str(path)], cwd=path.parent)
    world.cleanup.callback(client.stop)
    if client.wait(world.timing.cap):
        raise KitError(f"The client that only binds failed. {client.tail()}")
    world.eventually(binds(size.pods))
    times = list(clock.bound.values())
    return _figures(size.pods, max(times[-1] - times[0], 1e-3), clock)


def _figures(count: int, seconds: float, clock: meters.Clock) -> Figures:
    return Figures(
        pods=count,
        seconds=round(seconds, 3),
        pods_per_second=round(count / seconds, 1),
        recorder_cpu_seconds=round(clock.recording, 2),
        judge_cpu_seconds=round(clock.judging, 2),
    )


def _idle_start(world: World) -> tuple[float, float]:
    """The seconds and the CPU seconds from a start to the bind of one pod."""
    processes = world.implementation
    assert isinstance(processes, Processes)
    with world.stopped("scheduler"):
        served = world.fixture(SchedulerProbes).send()
        cpu_before, start = meters.cpu_seconds(processes), world.stage.journal.now()
    world.given(served, extra=world.timing.startup)
    return world.stage.journal.now() - start, _cpu_since(processes, cpu_before)


def _cpu_since(processes: Processes, before: dict[int, float]) -> float:
    return sum(spent - before.get(pid, 0) for pid, spent in meters.cpu_seconds(processes).items())


def _paced_gangs(world: World, clock: meters.Clock, count: int) -> list[float]:
    """On a scheduler that is running and has caught up: from the creation of a gang's last member to its last bind."""
    gangs, journal = world.fixture(Gangs), world.stage.journal
    gangs.add_room([_PACED_SIZE] * count)
    gangs.let_it_try()
    expected, submitted = len(clock.bound) + count * _PACED_SIZE, []
    for _ in range(count):
        gang = gangs.submit(size=_PACED_SIZE, wait=False)
        submitted.append((world.stage.last_write, [name_of(pod) for pod in gang.members]))
        world.sleep(_PACE - (journal.now() - world.stage.last_write))
    gangs.eventually(binds(expected))
    return [max(clock.bound[name] for name in names) - sent for sent, names in submitted]
