"""A scenario's queues, in the dialect's objects. Those with no quota share equally the GPUs that are not guaranteed."""

from collections.abc import Iterator

from gpuconform.areas.common.templates import fill
from gpuconform.areas.gang.dialect import GangDialect
from gpuconform.areas.gang.kept import KeptObjects
from gpuconform.areas.gang.quotas import MAIN_QUEUE, Quota, note_quota
from gpuconform.areas.gang.spellings import QueueTemplate, Quotas
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.objects import allocatable_of, one_of


class Queues:
    def __init__(self, world: World, dialect: GangDialect) -> None:
        self.spelling: Quotas | None = None
        """The dialect's, from when the first quota is set."""
        self._world = world
        self._dialect = dialect
        self._is_divided = dialect.has_quotas
        self._kept = KeptObjects(world)
        self._templates = dict(dialect.queue)
        self._namespaces: dict[str, set[str]] = {}
        self._homes: dict[str, str] = {}
        self._stated: dict[str, Quota] = {}
        self._quotas: dict[str, Quota] = {}

    def use(self, queue: str, namespace: str) -> Obj:
        """Makes sure that pods of the namespace can use the queue. Returns what templates may say of it."""
        self._namespaces.setdefault(queue, set()).add(namespace)
        self.update()
        return self._values(queue, namespace)

    def need_leaf(self, queue: str) -> None:
        """Once there are quotas, a misspelt queue would escape them unseen."""
        if self.spelling:
            one_of(queue, *(name for name, quota in self._quotas.items() if not quota.is_parent))

    def namespace_of(self, queue: str) -> str:
        """Where its pods are, unless a scenario says otherwise."""
        return self._homes.get(queue, self._world.namespace)

    def add_templates(self, templates: dict[str, QueueTemplate]) -> None:
        self._templates |= templates

    def set_quota(self, queue: str, quota: Quota) -> None:
        self.spelling = spelling = self._dialect.quotas
        assert spelling
        if quota.parent and not self._stated.get(quota.parent, Quota()).is_parent:
            raise ValueError(f"{quota.parent!r} has to get its quota first, with is_parent=True")
        self.add_templates(spelling.queue)
        if spelling.own_namespace and queue not in (MAIN_QUEUE, *self._homes):
            self._homes[queue] = self._world.stage.add_namespace(f"ns-{queue}")
        self._stated[queue], self._is_divided = quota, True
        self._namespaces.setdefault(MAIN_QUEUE, {self._world.namespace})
        self.use(queue, self.namespace_of(queue))

    def update(self) -> None:
        """Creates the objects that are missing, and keeps quotas in step with the nodes."""
        for queue, quota in self._divide():
            if self.spelling and quota != self._quotas.get(queue):
                note_quota(self._world.stage.journal, queue, quota)
            self._quotas[queue] = quota
            templates = self.spelling.parent if self.spelling and quota.is_parent else self._templates
            for values in (self._values(queue, namespace) for namespace in self._namespaces[queue]):
                for template in templates.values():
                    self._kept.keep(template, template.render(fill(template.name, values), values))
        if self.spelling and (listing := self.spelling.listing):
            values = {"scenario": self._world.stage.id, "namespace": self._world.namespace}
            values |= {"namespace": fill(listing.namespace, values)}
            self._kept.keep(listing, listing.render(fill(listing.name, values), values | self._entries("")))

    def _divide(self) -> Iterator[tuple[str, Quota]]:
        others = [queue for queue in self._namespaces if queue not in self._stated]
        left = max(self._gpus() - sum(each.guarantee for each in self._stated.values() if not each.parent), 0)
        for queue in self._namespaces:
            if queue in self._stated:
                yield queue, self._stated[queue]
            else:
                share, odd = divmod(left, len(others))
                yield queue, Quota(guarantee=share + (others.index(queue) < odd))

    def _gpus(self) -> int:
        if not self._is_divided:
            return 0  # counting them for every pod would slow a large benchmark
        with self._world.frozen():
            nodes = self._world.state.all(NODE)
        return int(sum(allocatable_of(node).get(self._world.gpu_resource, 0) for node in nodes))

    def _values(self, queue: str, namespace: str) -> Obj:
        stage, quota = self._world.stage, self._quotas[queue]
        values = {
            "scenario": stage.id,
            "namespace": namespace,
            "queue": stage.name(queue),
            "resource": self._world.gpu_resource,
            "quota": quota.guarantee,
        }
        if not self.spelling:
            return values
        return values | {
            "path": self._path(queue),
            "parent": stage.name(quota.parent) if quota.parent else fill(self.spelling.root, values),
            "guarantee": quota.guarantee,
            "limit": self.spelling.no_limit if quota.limit is None else quota.limit,
            "borrowable": None if quota.limit is None else quota.limit - quota.guarantee,
            "reserved": quota.guarantee if quota.reserved else None,
            "lendable": 0 if quota.reserved else None,
            "lends": not quota.reserved,
        }

    def _path(self, queue: str) -> str:
        parent, name = self._quotas[queue].parent, self._world.stage.name(queue)
        return f"{self._path(parent)}.{name}" if parent else name

    def _entries(self, parent: str) -> Obj:
        assert self.spelling
        children = (queue for queue, quota in self._quotas.items() if quota.parent == parent)
        values = (self._values(each, self.namespace_of(each)) | self._entries(each) for each in children)
        return {"entries": [fill(self.spelling.entry, each) for each in values] or None}
