"""A scenario's volumes and claims."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence

from gpuconform.areas.common.pods import is_in_phase
from gpuconform.areas.gang import volume_rules
from gpuconform.engine.faulting import Fault
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition, all_of
from gpuconform_clusters.kinds import STORAGE_CLASS, VOLUME, VOLUME_CLAIM, Obj
from gpuconform_fixtures.objects import name_of, phase_of, uid_of
from gpuconform_fixtures.storage import CONTROLLERS, PROVISIONER, SIZE, Provisioner, Reminder, new_volume

_LOCAL = "local"


class Volumes:
    """Each claim waits for its first consumer. Kubernetes' own controller binds it, and is started on first use."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._serial = itertools.count(1)
        self._classes: set[str] = set()
        world.harness.run_controllers(CONTROLLERS)
        with world.if_allowed("to watch persistent volumes"):
            world.stage.record(VOLUME, VOLUME_CLAIM)
        self._provisioner = Provisioner(world.stage)
        world.cleanup.callback(self._provisioner.stop)
        world.traffic.append(Reminder(world.stage))
        world.progress_kinds.add(VOLUME_CLAIM.key)

    @property
    def is_any_taken(self) -> Condition:
        """A volume has a `claimRef`, or a claim has a selected node."""
        return volume_rules.any_is_taken()

    def are_bound(self, claims: Sequence[str], namespace: str = "") -> Condition:
        """Each of these claims has its volume."""
        return volume_rules.are_bound(namespace or self._world.namespace, list(claims))

    def add_local(self, node: Obj, count: int = 1, *, kind: str = _LOCAL) -> list[Obj]:
        """Free volumes that only this node reaches. Each `kind` is a storage class of its own."""
        stage, source = self._world.stage, {"local": {"path": "/gpuconform/never-mounted"}}
        names = (stage.name(f"volume{next(self._serial)}") for _ in range(count))
        volumes = [self._create(new_volume(name, self._class(kind), name_of(node), source)) for name in names]
        stage.wait_for(
            lambda: all(phase_of(stage.state.latest(uid_of(each)) or each) != "Pending" for each in volumes),
            "the volume controller make a new volume available",
        )
        return volumes

    def claims(self, count: int, *, name: str = "", kind: str = _LOCAL, namespace: str = "") -> list[str]:
        """The names of new claims for local volumes, for the keyword `claims` of a gang."""
        return [name_of(self._claim(name, namespace, self._class(kind), {})) for _ in range(count)]

    def bound_claims(self, volumes: Sequence[Obj]) -> list[str]:
        """The same, each bound to one of these already."""
        claims = [self._claim("", "", v["spec"]["storageClassName"], {"volumeName": name_of(v)}) for v in volumes]
        self._world.given(all_of(*(is_in_phase(each, "Bound") for each in claims)))
        return list(map(name_of, claims))

    def provisioned_claims(self, count: int, *, name: str = "", shared: bool = False, namespace: str = "") -> list[str]:
        """The same, for the stand-in provisioner. A volume is on the selected node, or if `shared`, reaches all."""
        with self._world.if_allowed("a CSINode"):
            self._provisioner.install()
        storage_class, modes = self._class("provisioned", PROVISIONER), ["ReadWriteMany" if shared else "ReadWriteOnce"]
        return [name_of(self._claim(name, namespace, storage_class, {"accessModes": modes})) for _ in range(count)]

    @contextlib.contextmanager
    def holding(self) -> Iterator[Fault]:
        """The provisioner makes nothing. The end of the block waits, up to the deadline, until it has had an order."""
        provisioner, earlier = self._provisioner, self._provisioner.orders
        with (
            provisioner.holding(),
            self._injected("the provisioner holds its orders", lambda: provisioner.orders - earlier) as fault,
        ):
            yield fault

    @contextlib.contextmanager
    def failing(self, claim: str) -> Iterator[Fault]:
        """The next order for this claim fails. The end of the block waits for that, up to the deadline."""
        provisioner, earlier = self._provisioner, self._provisioner.failures
        provisioner.fail_next_order(claim)
        with self._injected(f"an order for {claim} fails", lambda: provisioner.failures - earlier) as fault:
            yield fault

    @contextlib.contextmanager
    def _injected(self, what: str, count: Callable[[], int]) -> Iterator[Fault]:
        self._world.stage.journal.note("fault", action="on", fault=what)
        with self._world.injected(what, count) as fault:
            yield fault
        self._world.stage.journal.note("fault", action="off", fault=what)

    def _class(self, short: str, provisioner: str = "kubernetes.io/no-provisioner") -> str:
        name = self._world.stage.name(short)
        if name not in self._classes:
            self._classes.add(name)
            self._create(STORAGE_CLASS.new(name, provisioner=provisioner, volumeBindingMode="WaitForFirstConsumer"))
        return name

    def _claim(self, name: str, namespace: str, storage_class: str, more: Obj) -> Obj:
        spec = {"storageClassName": storage_class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": SIZE}}
        name = name or f"claim{next(self._serial)}"
        return self._create(VOLUME_CLAIM.new(name, namespace or self._world.namespace, spec=spec | more))

    def _create(self, obj: Obj) -> Obj:
        with self._world.if_allowed(f"a {obj['kind']}"):
            return self._world.stage.create(obj)
