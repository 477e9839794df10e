"""The part of the `gangs` fixture for what surrounds a real job: queues and their quotas, racks, and volumes."""

import functools
from collections.abc import Sequence
from typing import Any, NoReturn

from gpuconform.areas.common.probes import SchedulerProbes
from gpuconform.areas.gang import features
from gpuconform.areas.gang.dialect import GangDialect
from gpuconform.areas.gang.objects import GangObjects
from gpuconform.areas.gang.quotas import MAIN_QUEUE, Quota
from gpuconform.areas.gang.racks import Racks
from gpuconform.areas.gang.shape import Shape, short_name
from gpuconform.areas.gang.volumes import Volumes
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import name_of


class Jobs(Fixture):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.dialect = world.target.tables[GangDialect]
        self.objects = GangObjects(world, self.dialect)
        self._probes = world.fixture(SchedulerProbes)

    def claims(self, feature: str) -> bool:
        return self.world.target.tables.claims("gang", feature)

    def need(self, feature: str) -> None:
        if not self.claims(feature):
            self._lacks(feature)

    def add_room(self, gpus: Sequence[int], **more: Any) -> list[Obj]:
        raise NotImplementedError

    @functools.cached_property
    def volumes(self) -> Volumes:
        self._need_one_of(features.VOLUME_FEATURES, "volumes")
        return Volumes(self.world)

    def add_rack(self, rack: str, gpus: Sequence[int], *, block: str = "main", **more: Any) -> list[Obj]:
        """As `add_room`, for nodes in a rack. To add to a rack, name it again. The first comes before any pod."""
        labels = self._racks.labels(short_name(rack), short_name(block)) | more.pop("labels", {})
        nodes = self.add_room(gpus, labels=labels, **more)
        self._racks.add(map(name_of, nodes), rack, block)
        return nodes

    def add_queue(self, name: str) -> str:
        """A queue of the same weight as the one that everything else is in."""
        if not self.dialect.has_queues:
            self.world.not_run("It needs two queues, and the gang dialect has none.")
        self._count_every_gpu()
        for queue in (MAIN_QUEUE, name):
            self.objects.queues.use(queue, self.world.namespace)
        return name

    def set_quota(
        self,
        queue: str,
        guarantee: int,
        limit: int | None = None,
        *,
        reserved: bool = False,
        parent: str = "",
        is_parent: bool = False,
    ) -> str:
        """Makes or changes a queue, and returns its name. The usual queue is guaranteed the GPUs that are left.

        A `reserved` guarantee is not lent. A queue that `is_parent` takes no pods, and comes before those under it.
        """
        if guarantee < 0 or (limit is not None and limit < guarantee):
            raise ValueError(f"the guarantee of {queue!r} has to be between 0 and its limit")
        self._need_one_of(features.QUOTA_FEATURES, "queue-limit")
        for feature in ["reserved-quota"] * reserved + ["queue-hierarchy"] * is_parent:
            self.need(feature)
        self._count_every_gpu()
        self.objects.queues.set_quota(short_name(queue), Quota(guarantee, limit, reserved, parent, is_parent))
        return queue

    @functools.cached_property
    def _racks(self) -> Racks:
        self._need_one_of(features.TOPOLOGY_FEATURES, "topology")
        assert self.dialect.topology
        racks = Racks(self.world, self.dialect.topology)
        self._probes.label_nodes(racks.labels("probes-rack", "probes-block"))
        self.objects.queues.add_templates(self.dialect.topology.queue)
        return racks

    def _count_every_gpu(self) -> None:
        if self.world.nodes.room_elsewhere(self.world.gpu_resource):
            self.world.not_run(f"Queues share the whole cluster, and other nodes have {self.world.gpu_resource} too.")
        self._probes.ask_for_no_gpu()

    def _prepare_for(self, shape: Shape) -> None:
        """A target that claims a feature has a dialect that can spell it. Any other would be blamed in vain."""
        parts, has_minimums = shape.subgroups, any(role.minimum for role in shape.roles.values())
        uses = {
            "mixed-members": shape.roles and not has_minimums,
            "role-minimum": has_minimums,
            "subgroups": parts and (parts.needed < parts.count or not parts.within),
            "subgroup-topology": parts and parts.within,
        }
        for feature in filter(uses.get, uses):
            self.need(feature)
        if shape.within:
            self._need_one_of(features.TOPOLOGY_FEATURES - {"subgroup-topology"}, "topology")
        self.objects.queues.need_leaf(shape.queue)
        if shape.level:
            if self._racks.is_empty:
                raise ValueError(f"the gang requires one {shape.level}, but no `add_rack` came before")
            self._racks.await_known()

    def _need_one_of(self, some: set[str], usual: str) -> None:
        if not any(map(self.claims, some)):
            self._lacks(usual)

    def _lacks(self, feature: str) -> NoReturn:
        self.world.unsupported(f"The target does not claim the feature {feature}.")
